import sys
from pathlib import Path

import numpy as np
import pytest
from support import run

from wiser_ext import (
    AdaptiveHMM,
    Document,
    LabelModel,
    LinkedHMM,
    MajorityVote,
    Span,
    UnweightedVote,
    read_documents,
    write_documents,
)
from wiser_ext.label_models import conditional, inference
from wiser_ext.sequences.posterior import SpanPosterior, SparsePosterior


def noisy_documents(num_types, num_rules, count, length, seed=0):
    random, documents = np.random.default_rng(seed), []
    for number in range(count):
        starts = [start for start in range(1, length - 2, 5) if random.random() < 0.4]
        gold = [
            Span(start, start + int(random.integers(1, 3)), f"T{random.integers(num_types)}")
            for start in starts
        ]
        votes = {f"rule{rule}": [] for rule in range(num_rules)}
        for span in gold:
            for rule in np.flatnonzero(random.random(num_rules) < 4 / num_rules):
                wrong = span._replace(label=f"T{random.integers(num_types)}")
                votes[f"rule{rule}"].append(span if random.random() < 0.9 else wrong)
        documents.append(Document(str(number), ["word"] * length, spans=gold, tag_votes=votes))
    return documents


@pytest.mark.parametrize("model", [AdaptiveHMM, LinkedHMM, MajorityVote])
@pytest.mark.parametrize(("most_dense_tags", "tolerance"), [(100, 1e-6), (0, 2e-6)])
def test_windows_and_sparse_marginals_give_what_one_dense_pass_does(
    model, most_dense_tags, tolerance, monkeypatch, tmp_path
):
    documents = [*noisy_documents(3, 6, 20, 30), Document("empty", []), *noisy_documents(3, 6, 1, 1500)]
    fitted = model().fit(documents)
    whole = fitted.label(documents)
    monkeypatch.setattr(inference, "_CELLS_PER_WINDOW", 1)
    monkeypatch.setattr(inference, "_MOST_DENSE_TAGS", most_dense_tags)
    write_documents(fitted.label(documents), tmp_path / "a.parquet")
    found = read_documents(tmp_path / "a.parquet")
    assert isinstance(found[0].posterior, SparsePosterior) == (not most_dense_tags)
    for one, expected in zip(found, whole, strict=True):
        assert one.predicted_spans == expected.predicted_spans
        np.testing.assert_allclose(one.predicted_confidences, expected.predicted_confidences, atol=tolerance)
        np.testing.assert_allclose(one.posterior.unary, expected.posterior.unary, atol=tolerance)
        np.testing.assert_allclose(one.posterior.pairwise, expected.posterior.pairwise, atol=tolerance)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_fifty_types_and_a_hundred_rules_fit_in_memory_and_a_small_file(tmp_path):
    write_documents(noisy_documents(50, 100, 250, 200), tmp_path / "votes.jsonl")
    code = """
import wiser_ext
config = {"dataset_reader": {}, "train_data_path": "votes.jsonl"}
print(wiser_ext.label(config, "labels")["training_f1-measure-overall"])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    f1, kilobytes = map(float, run(Path(sys.executable).name, "-c", code, cwd=tmp_path).stdout.split())
    print(f1, kilobytes, (tmp_path / "labels/label_model.json").stat().st_size)
    assert f1 > 0.9 and kilobytes < 2e6
    assert (tmp_path / "labels/label_model.json").stat().st_size < 5e6
    stored = read_documents(tmp_path / "labels/train.parquet")[:3]
    again = LabelModel.load(tmp_path / "labels/label_model.json").label(stored)
    np.testing.assert_allclose(again[2].posterior.pairwise, stored[2].posterior.pairwise, atol=2e-6)


@pytest.mark.parametrize("model", [AdaptiveHMM, LinkedHMM, MajorityVote, UnweightedVote])
def test_spans_and_tokens_need_no_other_pairs(model):
    documents = [*noisy_documents(3, 6, 20, 30), Document("empty", []), *noisy_documents(3, 6, 2, 9, seed=1)]
    fitted = model().fit(documents)
    results = (fitted.label(documents, keep) for keep in ("pairs", "tokens", "spans"))
    for whole, tokens, spans in zip(*results, strict=True):
        assert spans.posterior is None and isinstance(tokens.posterior, SpanPosterior)
        for document in (tokens, spans):
            assert document.predicted_spans == whole.predicted_spans
            assert document.predicted_confidences == pytest.approx(whole.predicted_confidences, abs=1e-12)
        continuing = whole.posterior.pairwise[:, *fitted.tag_set.continuing_pairs]
        np.testing.assert_allclose(tokens.posterior.continuing, continuing, atol=1e-9)
        np.testing.assert_allclose(tokens.posterior.unary, whole.posterior.unary, atol=1e-12)


def test_a_subclass_with_its_own_infer_is_asked_for_spans_too():
    class Silent(AdaptiveHMM):
        def infer(self, votes):
            unary, pairwise, path = super().infer(votes)
            return unary, pairwise, 0 * path

    documents = noisy_documents(3, 6, 20, 30)
    assert not any(one.predicted_spans for one in Silent().fit(documents).label(documents, "spans"))


def test_tables_that_are_computed_row_by_row_give_the_same_bits(monkeypatch):
    documents = noisy_documents(3, 6, 40, 60)
    documents[0].tag_votes["rule0"] = [Span(0, 1, "T0|T1")]
    whole = AdaptiveHMM().fit(documents).label(documents)
    monkeypatch.setattr(conditional, "_MOST_CELLS_IN_MEMORY", 0)
    for one, expected in zip(AdaptiveHMM().fit(documents).label(documents), whole, strict=True):
        np.testing.assert_array_equal(one.posterior.pairwise, expected.posterior.pairwise)
