import itertools
from collections import Counter

import numpy as np
import pytest

from wiser_ext.documents.document import Document
from wiser_ext.learner.doubts import doubts_in, likely_spans
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.chain import Chain
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import CheckedRange, Verdict


@pytest.mark.parametrize("seed", range(3))
def test_the_likely_spans_are_those_that_enumeration_gives(seed):
    tag_set = TagSet(["X", "Y"], "BIO")
    random = np.random.default_rng(seed)
    offsets = [0, 4, 7]
    scores = random.normal(size=(7, 5))
    scores[np.ix_(offsets[:-1], ~tag_set.allowed_starts)] = -np.inf
    transitions = np.where(tag_set.allowed_transitions, random.normal(size=(5, 5)), -np.inf)
    chain = Chain(scores, transitions[None], np.zeros(7, np.int64), np.array(offsets))
    expected = Counter()
    for first, last in itertools.pairwise(offsets):
        paths = list(map(np.array, itertools.product(range(5), repeat=last - first)))
        weights = np.exp(
            [
                scores[np.arange(first, last), path].sum() + transitions[path[:-1], path[1:]].sum()
                for path in paths
            ]
        )
        for path, chance in zip(paths, weights / weights.sum(), strict=True):
            for start, end, label in tag_set.decode(path):
                expected[first + start, first + end, label] += chance
    spans = likely_spans(*chain.picked_marginals(tag_set.continuing_pairs), tag_set, 0.03)
    chances = {span[:3]: span[3] for span in spans}
    assert chances == pytest.approx({span: chance for span, chance in expected.items() if chance >= 0.03})
    assert any(end - start > 1 for start, end, _ in chances)


def test_a_new_name_is_in_doubt_until_it_is_answered():
    names = {"Anna": "PER", "Oslo": "LOC", "Emil": "PER", "Lima": "LOC"}
    answers = [
        Document("", ["we", "like", name, "today"], spans=[Span(2, 3, label)])
        for name, label in names.items()
    ]
    learner = Learner.fit(list(map(Evidence, answers)), [])
    answered = Verdict((Span(2, 3, "PER"),), (CheckedRange(2, 3, None),))
    words = ["we", "like", "Jordan", "today"]
    sentences = [Evidence(Document("", words, verdict=verdict)) for verdict in (None, answered)]
    before, after = doubts_in(sentences, learner)
    (doubt,) = (doubt for doubt in before if doubt.start == 2)
    assert {Span(2, 3, "PER"), Span(2, 3, "LOC")} <= {reading.span for reading in doubt.readings}
    assert all(doubt.start != 2 for doubt in after)
