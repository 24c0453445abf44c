import pytest

from wiser_ext import Document, Span
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.taggers.training.stages import Stages

SPANS = [Span(start, start + 1, "Drug") for start in range(4)]


@pytest.mark.parametrize(("voted", "is_few"), [(0, True), (1, True), (2, False), (4, False)])
def test_votes_are_few_if_they_find_under_half_of_the_entities(voted, is_few):
    tokens = list("abcd")
    example = Example(tokens, SPANS, voted=Document("1", tokens, predicted_spans=SPANS[:voted]))
    assert Stages.share_out({"train": [example]}, [], [], 0).has_few_votes() == is_few
