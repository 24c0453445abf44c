import json

import numpy as np
import pytest
from support import SAMPLE, corpus, files_in, read_jsonl, small_config

import wiser_ext
from wiser_ext.core.errors import WiserError


def config_for(train, **reader):
    return {"dataset_reader": {"rules": ["rules.sample"], **reader}, "train_data_path": train}


def test_gold_changes_no_posterior(tmp_path, write):
    records = [
        {key: value for key, value in r.items() if key != "spans"} for r in read_jsonl(SAMPLE / "dev.jsonl")
    ]
    files = {
        "with": SAMPLE / "dev.jsonl",
        "without": write("bare.jsonl", "\n".join(map(json.dumps, records))),
    }
    metrics = {name: wiser_ext.label(config_for(path), tmp_path / name) for name, path in files.items()}
    assert ["training_f1-measure-overall" in found for found in metrics.values()] == [True, False]
    for first, second in zip(
        *(wiser_ext.read_documents(tmp_path / name / "train.parquet") for name in files), strict=True
    ):
        assert np.array_equal(first.posterior.pairwise, second.posterior.pairwise)


def test_stored_votes_count_as_rules_and_can_be_left_out(tmp_path):
    wiser_ext.label(config_for(SAMPLE / "train.txt"), tmp_path / "first")
    stored = tmp_path / "first/train.parquet"
    wiser_ext.label(config_for(stored, rules=[], exclude_rules=["drug_stems"]), tmp_path / "second")
    first, second = (set(wiser_ext.rule_table(tmp_path / name).index) for name in ("first", "second"))
    assert first - second == {"drug_stems"}


def test_a_new_labelling_replaces_the_old_and_a_failed_one_does_not(tmp_path, write):
    folder = tmp_path / "run"
    wiser_ext.label(small_config(), folder)
    wiser_ext.label(config_for(SAMPLE / "train.txt"), folder)
    before = files_in(folder)
    assert "dev.parquet" not in before
    broken = write("broken.py", "from wiser_ext import tagging_rule\nrule = tagging_rule(lambda _: 1 / 0)")
    with pytest.raises(WiserError, match="ZeroDivisionError"):
        wiser_ext.label(config_for(SAMPLE / "train.txt", rules=[broken]), folder)
    assert files_in(folder) == before


def test_files_that_no_run_made_are_not_overwritten(tmp_path, write):
    mine = write("metrics.json", "mine")
    with pytest.raises(WiserError, match="no run made it"):
        wiser_ext.label(config_for(SAMPLE / "train.txt"), tmp_path, force=True)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("task", "target"), [("ncbi-disease", 0.775), ("bc5cdr", 0.80), ("laptop-review", 0.675)]
)
def test_the_linked_hmm_on_the_papers_votes(tmp_path, task, target):
    votes = corpus(f"votes/{task}")
    config = config_for(votes / "train.jsonl", rules=[], label_model="linked_hmm") | {
        "test_data_path": votes / "test.jsonl"
    }
    assert wiser_ext.label(config, tmp_path)["test_f1-measure-overall"] >= target
