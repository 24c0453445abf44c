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
    read_documents,
    write_documents,
)
from wiser_ext.label_models import inference
from wiser_ext.sequences.posterior import SparsePosterior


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
