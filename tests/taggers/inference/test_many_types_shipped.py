"""With 100 types, an array of tokens x tags x tags would take gigabytes. No step makes one."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from clinic import LINES, correct, new_clinic

import wiser_ext
from wiser_ext import load_tagger, read_documents
from wiser_ext.sequences import decoding

TYPES = [f"Type{number}" for number in range(98)]
TEXT = " ".join(LINES[:40] * 2)  # Its pairs would take over 200 MB.


@contextmanager
def bounded_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    task = new_clinic(tmp_path_factory.mktemp("project"))
    wiser_ext.types(task, add=TYPES)
    wiser_ext.label(task / "config.jsonnet", task.parent / "no_learner")
    correct(task, "She takes aspirin daily.", [2, 3, "Drug"])
    wiser_ext.label(task)
    wiser_ext.train(task)
    wiser_ext.export(task, task.parent / "onnx", to="onnx", trust_rules=True)
    wiser_ext.distil(
        task.parent / "no_learner", task.parent / "notes.txt", task.parent / "student", trust_rules=True
    )
    return task


@pytest.mark.parametrize("model", ["no_learner", "clinic/labels", "clinic/tagger", "onnx", "student"])
def test_tagging_makes_no_array_of_all_pairs(task, model):
    tagger = load_tagger(task.parent / model, trust_rules=True)
    assert len(tagger.tag_set) == 201
    tagger.tag(LINES[0])
    with bounded_memory():
        tagged = tagger.tag(TEXT)
    with bounded_memory():
        (with_marginals,) = tagger.predict([TEXT], marginals=True)
    assert tagged.predicted_spans and tagged.predicted_spans == with_marginals.predicted_spans
    assert tagged.predicted_confidences == pytest.approx(with_marginals.predicted_confidences)
    np.testing.assert_allclose(with_marginals.posterior.unary.sum(axis=1), 1, atol=1e-5)


def test_the_learners_dataset_is_small_and_keeps_the_spans_probabilities(task):
    documents = read_documents(task / "labels/train.parquet")
    tokens = sum(len(document.tokens) for document in documents)
    assert (task / "labels/train.parquet").stat().st_size < 2000 * tokens
    assert any(document.predicted_spans for document in documents)
    for document in documents:
        posterior, length = document.posterior, len(document.tokens)
        path = posterior.tag_set.encode(document.predicted_spans, length)
        decoded = decoding.Decoded(posterior.tag_set, path, np.array([0, length]))
        (probabilities,) = decoded.probabilities(
            posterior.unary, np.pad(posterior.continuing, [(1, 0), (0, 0)])
        )
        assert probabilities == pytest.approx(document.predicted_confidences, abs=1e-5)
