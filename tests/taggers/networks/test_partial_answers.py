import numpy as np
import pytest
import torch
from partial_answers import agrees
from support import all_paths

from wiser_ext import Model, Span
from wiser_ext.core.config.recipe import check
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import SingleIdIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import CheckedRange, Verdict
from wiser_ext.taggers.networks.batch import Batch

VERDICTS = [
    Verdict((Span(0, 2, "X"),), (CheckedRange(0, 4, frozenset("X")),)),
    Verdict((Span(1, 2, "Y"),), (CheckedRange(1, 2, None),)),
    Verdict((), (CheckedRange(0, 1, frozenset("X")), CheckedRange(2, 4, frozenset("Y")))),
]


def is_well_formed(path, tag_set):
    return np.array_equal(tag_set.encode(tag_set.decode(path), len(path)), path)


@pytest.mark.parametrize("scheme", ["BIO", "BILUO"])
@pytest.mark.parametrize("verdict", VERDICTS)
def test_the_allowed_tags_leave_just_the_taggings_that_agree(verdict, scheme):
    tag_set = TagSet(["X", "Y"], scheme)
    allowed = verdict.allowed_tags(tag_set, 4)
    for path in all_paths(4, len(tag_set)):
        if is_well_formed(path, tag_set):
            assert allowed[range(4), path].all() == agrees(tag_set.decode(path), verdict)


@pytest.mark.parametrize("kind", ["wiser_crf_tagger", "softmax_tagger"])
@pytest.mark.parametrize("verdict", VERDICTS)
def test_a_tagger_sums_over_what_is_left_open(kind, verdict, monkeypatch):
    torch.manual_seed(0)
    embedders = {"token_embedders": {"tokens": {"type": "embedding", "embedding_dim": 2}}}
    vocab = Vocabulary({"labels": ["O", "I-X", "I-Y"]})
    model = check(Model, {"type": kind, "text_field_embedder": embedders}).build(vocab=vocab)
    logits = torch.randn(1, 4, 5, requires_grad=True)
    monkeypatch.setattr(model.tag_projection_layer, "forward", lambda _: logits)

    def loss_of(example):
        return model(Batch.collate([example], {"tokens": SingleIdIndexer()}, vocab)).loss

    tag_set, words = model.tag_set, list("abcd")
    allowed = verdict.allowed_tags(tag_set, 4)
    paths = [path for path in all_paths(4, 5) if allowed[range(4), path].all()]
    if kind == "softmax_tagger":
        log_probabilities = [logits[0].log_softmax(dim=1)[range(4), path].sum() for path in paths]
    else:
        well_formed = (path for path in paths if is_well_formed(path, tag_set))
        log_probabilities = [-loss_of(Example(words, tag_set.decode(path))) for path in well_formed]
    weights = [logits, *(value for name, value in model.named_parameters() if name.startswith("crf."))]
    expected = torch.autograd.grad(-torch.stack(log_probabilities).logsumexp(dim=0), weights)
    partial = loss_of(Example(words, list(verdict.spans), verdict=verdict))
    torch.testing.assert_close(torch.autograd.grad(partial, weights), expected, atol=1e-5, rtol=0)
