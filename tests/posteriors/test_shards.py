import dataclasses
import json
import logging
import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import SAMPLE, assert_same_labels, small_config

import wiser_ext
from wiser_ext import Document, LabelModel, LinkedHMM, Span, WiserError
from wiser_ext.core.storage import read_json

RULES = """
from pathlib import Path

from wiser_ext import tagging_rule

HERE = Path(__file__).parent


@tagging_rule
def first_word(instance):
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    if instance.id == "15" and (HERE / "fail").exists():
        raise ValueError("out of luck")
    return [(0, 1, (HERE / "type.txt").read_text())]
"""


def independent_votes():
    """Six noisy rules, on which the default model keeps its free fit. One has no vote in the first half."""
    random, documents = np.random.default_rng(0), []
    for number in range(300):
        entities = [
            Span(start, start + 2, random.choice(["A", "B"])) for start in (3, 11) if random.random() < 0.7
        ]
        votes = {
            f"rule {rule}": [span for span in entities if random.random() < 0.6]
            + [Span(7, 8, "A|B" if number > 200 else "A")] * (random.random() < 0.1)
            for rule in range(6 if number > 150 else 5)
        }
        documents.append(Document(str(number), ["word"] * 16, spans=entities, tag_votes=votes))
    return documents


@pytest.mark.parametrize("model", ["adaptive_hmm", "linked_hmm", "hmm", "naive_bayes", "majority_vote"])
def test_shards_give_the_labels_and_the_rule_table_of_the_whole(tmp_path, model):
    config = small_config(dataset_reader__label_model=model)
    wiser_ext.label(config, tmp_path / "whole")
    wiser_ext.label(config, tmp_path / "shards", {"dataset_reader.shard_size": 4000})
    assert pq.ParquetFile(tmp_path / "shards/train.parquet").num_row_groups >= 3
    assert_same_labels(tmp_path / "whole", tmp_path / "shards", 1e-6)
    whole, shards = (read_json(tmp_path / name / "rules.json")["rules"] for name in ("whole", "shards"))
    for rule, row in whole.items():
        assert shards[rule] | {"digest": ""} == pytest.approx(row | {"digest": ""})


def test_a_free_fit_on_shards_that_differ_in_their_rules_equals_that_on_the_whole(tmp_path):
    wiser_ext.write_documents(independent_votes(), tmp_path / "votes.jsonl")
    for name, size in (("whole", 10**6), ("shards", 5000)):
        reader = {"shard_size": size, "label_model": {"max_misfit": 1}}
        wiser_ext.label(
            {"dataset_reader": reader, "train_data_path": tmp_path / "votes.jsonl"}, tmp_path / name
        )
        assert not LabelModel.load(tmp_path / name / "label_model.json").is_anchored
    assert_same_labels(tmp_path / "whole", tmp_path / "shards", 1e-6)


def test_a_model_that_learns_from_all_votes_at_once_gets_them_all(tmp_path):
    @LabelModel.register("counting")
    class Counting(LinkedHMM):
        def learn(self, votes):
            super().learn(dataclasses.replace(votes))
            seen.append(votes.num_tokens)

    seen, config = [], small_config(dataset_reader__label_model="counting", dataset_reader__shard_size=2000)
    wiser_ext.label(config, tmp_path)
    assert seen == [sum(len(document.tokens) for document in wiser_ext.read_documents(SAMPLE / "train.txt"))]


@pytest.fixture
def label(tmp_path, write, monkeypatch):
    """Labels 20 documents in 10 shards, with no cache, and gives how many the rule saw."""
    monkeypatch.setenv("WISER_CACHE_GB", "0")
    write("type.txt", "X")
    config = {
        "dataset_reader": {"rules": [write("toy.py", RULES)], "tokenizer": "whitespace", "shard_size": 40},
        "train_data_path": write("text.txt", "".join(f"word {number}\n" for number in range(10, 30))),
    }

    def run(**options):
        calls = write("calls", "")
        wiser_ext.label(config, tmp_path / "run", **options)
        return len(calls.read_text())

    return run


def test_a_rerun_skips_finished_shards_unless_something_has_changed(label, write, tmp_path, caplog):
    caplog.set_level(logging.INFO, "wiser_ext")
    declared = RULES.replace("@tagging_rule", '@tagging_rule(cache_inputs=[HERE / "type.txt"])')
    write("toy.py", declared)
    failure = write("fail", "")
    with pytest.raises(WiserError, match="out of luck"):
        label()
    assert not list((tmp_path / "run").glob("[!.]*"))
    failure.unlink()
    assert label() == 6
    assert "Skipped 7 of 10 shards" in caplog.text
    assert label(overrides={"dataset_reader.label_model": "majority_vote"}) == 0

    write("text.txt", (tmp_path / "text.txt").read_text().replace("29", "99"))
    assert label() == 2
    damaged = next((tmp_path / "run/.wiser.shards").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:300] + b"?" * 9 + damaged.read_bytes()[309:])
    assert label() == 2
    assert label(force=True) == 20
    write("type.txt", "Y")
    assert label() == 20
    write("toy.py", declared.replace("(0, 1,", "(1, 2,"))
    assert label() == 20
    assert wiser_ext.read_documents(tmp_path / "run/train.parquet")[-1].predicted_spans == [(1, 2, "Y")]
    assert len(list((tmp_path / "run/.wiser.shards").iterdir())) == 10


@pytest.mark.parametrize(("recover", "seen"), [(True, 6), (False, 20)])
def test_shards_of_a_users_rule_serve_only_a_recovered_run(label, write, recover, seen):
    failure = write("fail", "")
    with pytest.raises(WiserError, match="out of luck"):
        label()
    failure.unlink()
    assert label(recover=recover) == seen
    assert label(recover=True) == 20


@pytest.mark.parametrize("workers", [1, 2])
def test_a_rule_learns_from_every_shard(label, write, tmp_path, workers):
    learner = """
from wiser_ext import TaggingRule
SEEN = []

class Last(TaggingRule):
    def fit(self, corpus):
        SEEN.extend(instance.words[1] for instance in corpus)
        self.last = corpus[-1].words[1]

    def apply_instance(self, instance):
        return [(1, 2, f"of{len(SEEN)}")] if instance.words[1] == self.last else []
"""
    write("toy.py", learner)
    label(workers=workers)
    votes = [
        document.tag_votes["Last"] for document in wiser_ext.read_documents(tmp_path / "run/train.parquet")
    ]
    assert votes == [[]] * 19 + [[(1, 2, "of20")]]


def test_grid_search_and_the_dev_columns_count_every_shard(tmp_path):
    config = small_config(dataset_reader__grid_search={"acc_prior": [0.001, 0.1]})
    whole = wiser_ext.label(config, tmp_path / "whole")
    shards = wiser_ext.label(config, tmp_path / "shards", {"dataset_reader.shard_size": 500})
    assert shards["grid_search"] == whole["grid_search"]
    whole, shards = (read_json(tmp_path / name / "rules.json") for name in ("whole", "shards"))
    assert shards["spans"] == whole["spans"]
    for rule, row in whole["rules"].items():
        assert shards["rules"][rule] | {"digest": ""} == pytest.approx(row | {"digest": ""})


def test_local_workers_give_the_same_labels_and_report_a_rules_error(tmp_path, write):
    learner = {"type": "mined_phrase_link", "name": "mined", "min_count": 1, "min_association": 0}
    config = small_config(dataset_reader__shard_size=4000)
    config["dataset_reader"]["rules"].append(learner)
    wiser_ext.label(config, tmp_path / "two", workers=2)
    wiser_ext.label(config, tmp_path / "one")
    assert_same_labels(tmp_path / "one", tmp_path / "two")
    assert any(d.link_votes["mined"].same for d in wiser_ext.read_documents(tmp_path / "two/test.parquet"))

    broken = write(
        "broken.py", "from wiser_ext import tagging_rule\nbad = tagging_rule(lambda _: 1 / 0, name='bad')"
    )
    reader = {"rules": [broken], "tokenizer": "whitespace"}
    with pytest.raises(WiserError, match=r"Rule 'bad' failed on document '1'.*line 2"):
        wiser_ext.label(config, tmp_path / "two", {"dataset_reader": reader}, workers=2)
    assert_same_labels(tmp_path / "one", tmp_path / "two")


def test_prediction_goes_on_from_its_finished_shards(trained, tmp_path, write, caplog):
    caplog.set_level(logging.INFO, "wiser_ext")
    lines = [json.dumps({"text": line}) for line in (SAMPLE / "train.txt").read_text().splitlines()]
    text, output = write("text.jsonl", "\n".join([*lines, "{}"])), tmp_path / "out/tagged.jsonl"
    with pytest.raises(WiserError, match=f"line {len(lines) + 1}: a record needs"):
        wiser_ext.predict_file(trained, text, output, shard_size=3000, marginals=True)
    assert not output.exists()
    wiser_ext.predict_file(
        trained, write("text.jsonl", "\n".join(lines)), output, shard_size=3000, marginals=True
    )
    assert "Skipped 3 of 4 shards" in caplog.text
    assert list(output.parent.iterdir()) == [output]
    for found, expected in zip(
        wiser_ext.read_documents(output), wiser_ext.predict(trained, text, marginals=True), strict=True
    ):
        assert (found.id, found.predicted_spans) == (expected.id, expected.predicted_spans)
        np.testing.assert_allclose(found.posterior.unary, expected.posterior.unary, atol=1e-5)


@pytest.mark.parametrize("command", ["label", "train", "predict"])
def test_memory_does_not_grow_with_the_corpus(command, trained, tmp_path, write, monkeypatch):
    monkeypatch.setattr("wiser_ext.core.text_files._CHUNK_BYTES", 4096)
    monkeypatch.setattr("wiser_ext.documents.readers.source._START_CHARACTERS", 4096)
    monkeypatch.setattr("wiser_ext.taggers.training.trainer._EXAMPLES_AT_ONCE", 50)
    rule = {"type": "dictionary", "name": "drugs", "terms": ["warfarin"], "i_label": "Drug"}
    reader = {"tokenizer": "whitespace", "shard_size": 20_000}
    line = " ".join((SAMPLE / "train.txt").read_text().split()[:400])

    def peak(documents):
        text, folder = write("text.txt", f"{line} warfarin\n" * documents), tmp_path / f"run {documents}"
        config = small_config(
            train_data_path=str(text),
            validation_data_path=None,
            test_data_path=None,
            dataset_reader__rules=[rule],
            data_loader={"batch_size": 2, "batches_per_epoch": 1},
            **{f"dataset_reader__{key}": value for key, value in reader.items()},
        )
        tracemalloc.start()
        if command == "predict":
            wiser_ext.predict_file(
                trained, text, folder, overrides={"dataset_reader.tokenizer": "whitespace"}, shard_size=20_000
            )
        else:
            getattr(wiser_ext, command)(config, folder)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(10)  # Imports and compiled kernels.
    assert peak(160) < peak(40) + 3e6  # To hold the further documents would take 9 MB.
