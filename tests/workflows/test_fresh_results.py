"""A result is what a fresh folder would give."""

import contextlib
import json
import logging
import random
import shutil

import pytest
from clinic import LINES, correct, made_small, new_clinic, tagged
from support import SAMPLE, assert_same_labels, run_quickly

import wiser_ext
from wiser_ext import Span, WiserError, read_documents, write_documents
from wiser_ext.answers import milestones
from wiser_ext.core import storage
from wiser_ext.taggers.training import checkpoints

OPENS_A_FILE = """

@tagging_rule
def listed(instance):
    words = (HERE / "more.txt").read_text().split()
    return ["I-Condition" if word in words else ABS for word in instance.words]
"""
STEMS = 'stems = RegexRule("stems", r"\\w+(in|ol|ide|ine|pril|one)\\b", "Drug")'


def assert_as_fresh(task, scratch):
    shutil.rmtree(scratch, ignore_errors=True)
    scores = [wiser_ext.train(task, folder) | {"training_duration": 0} for folder in (None, scratch)]
    assert scores[0] == scores[1]
    assert tagged(task, trust_rules=True) == tagged(scratch, trust_rules=True)
    assert_same_labels(task / "tagger/labels", scratch / "labels")


def edit(path, old, new):
    """Back and forth."""
    text = path.read_text()
    assert old in text or new in text
    path.write_text(text.replace(new, old) if new in text else text.replace(old, new))


class Killed(BaseException):
    pass


def kill(task, chance, monkeypatch):
    """Stops a run at one of its writes."""
    left, flush = chance.randrange(25), storage.flush

    def flush_or_stop(path):
        nonlocal left
        if (left := left - 1) < 0:
            raise Killed
        flush(path)

    with monkeypatch.context() as patch, contextlib.suppress(Killed):
        patch.setattr(storage, "flush", flush_or_stop)
        wiser_ext.train(task)


def test_after_random_edits_the_result_is_a_fresh_folders(tmp_path, monkeypatch):
    chance, task = random.Random(0), new_clinic(tmp_path / "project", 12, OPENS_A_FILE)
    (task / "more.txt").write_text("sinusitis")
    text = tmp_path / "project/notes.txt"
    edits = {
        "text": lambda: text.write_text("\n".join(LINES[: chance.randrange(8, 30)])),
        "rules": lambda: edit(task / "rules.py", "asthma diabetes", "bleeding"),
        "terms": lambda: edit(task / "drugs.txt", "metformin", "amoxicillin"),
        "opened file": lambda: edit(task / "more.txt", "sinusitis", "morning"),
        "accepted term": lambda: edit(task / "accepted_terms.tsv", "type\n", "type\nsalbutamol\tDrug\n"),
        "correction": lambda: correct(task, chance.choice(LINES[:8]), [1, 2, "Drug"]),
        "outside correction": lambda: correct(task, "Give zolpidem tonight.", [1, 2, "Drug"]),
        "no corrections": lambda: (task / "corrections.jsonl").unlink(missing_ok=True),
        "config": lambda: edit(task / "recipe.libsonnet", "lr: 0.1 ", "lr: 0.05 "),
    }
    wiser_ext.train(task)
    for number, name in enumerate(chance.sample([*edits, "move"], len(edits) + 1)):
        if name == "move":
            task = task.rename(tmp_path / f"moved {number}")
            monkeypatch.chdir(task)
        else:
            edits[name]()
        if chance.random() < 0.5:
            kill(task, chance, monkeypatch)
            assert tagged(task, trust_rules=True)  # The earlier tagger is whole.
        assert_as_fresh(task, tmp_path / "fresh")


def test_a_run_says_what_it_repeats_and_why(tmp_path, caplog):
    def log_of_a_run():
        caplog.clear()
        wiser_ext.train(task)
        return caplog.text

    caplog.set_level(logging.INFO, "wiser_ext")
    task = new_clinic(tmp_path, 4)
    assert "Repeating" not in log_of_a_run() and "Nothing has changed" in log_of_a_run()
    (tmp_path / "notes.txt").write_text("\n".join(LINES[:20]))
    assert "Repeating the first stage of training, because of a change in the training text" in log_of_a_run()
    correct(task, LINES[0], [1, 2, "Drug"])
    assert "first stage of training, because of a change in the labels" in log_of_a_run()
    (task / "tagger/model.tar.gz").unlink()
    assert "The first stage of training is done, and is not repeated" in log_of_a_run()


def assert_same_held_out(task, fresh):
    held_out = wiser_ext.load_tagger(task).held_out()
    assert held_out and held_out == wiser_ext.load_tagger(fresh).held_out()


def test_answers_since_the_last_milestone_repeat_only_the_last_stage(tmp_path, caplog, monkeypatch):
    def answer(lines):
        with (task / "corrections.jsonl").open("a") as file:
            for line in lines:
                print(json.dumps({"text": line, "spans": [[1, 2, "Drug"]], "chosen": "random"}), file=file)

    monkeypatch.setattr(milestones, "_ANSWERS_THAT_ALL_COUNT", 10)
    caplog.set_level(logging.INFO, "wiser_ext")
    task = new_clinic(tmp_path, 24)
    answer(LINES[:10])
    wiser_ext.train(task)
    before = tagged(task, trust_rules=True)
    answer(LINES[10:13])
    assert_as_fresh(task, tmp_path / "fresh")
    assert "goes by the first 10 answers, and the last stage by all 13" in caplog.text
    assert caplog.text.count("The first stage of training is done") == 1
    assert tagged(task, trust_rules=True) != before
    assert_same_held_out(task, tmp_path / "fresh")
    assert json.loads((task / "tagger/labels/metrics.json").read_text())["corrections"] == 13
    answer(LINES[13:14])
    wiser_ext.train(task)
    assert "Repeating the first stage" in caplog.text
    assert not list((task / "tagger").glob(".wiser.*.partial"))
    assert_as_fresh(task, tmp_path / "fresh")
    assert_same_held_out(task, tmp_path / "fresh")


def test_a_changed_encoder_is_seen_and_an_interrupted_run_goes_on(tmp_path, tiny_bert, caplog, monkeypatch):
    import transformers

    task, encoder = new_clinic(tmp_path, 8), shutil.copytree(tiny_bert, tmp_path / "encoder")
    edit(task / "config.jsonnet", "transformer = null", f"transformer = '{encoder}'")
    caplog.set_level(logging.INFO, "wiser_ext")
    save = checkpoints.Checkpointer.save
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoints.Checkpointer, "save", lambda *arguments: save(*arguments) or 1 / 0)
        wiser_ext.train(task)
    assert_as_fresh(task, tmp_path / "fresh")
    assert "Going on after epoch 0" in caplog.text
    transformers.BertModel(transformers.AutoConfig.from_pretrained(encoder)).save_pretrained(encoder)
    assert_as_fresh(task, tmp_path / "fresh")
    assert "a change in the encoder" in caplog.text


def test_a_task_works_from_any_folder_and_keeps_its_corrections_to_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (new_clinic(tmp_path, name=name) for name in ("first", "second"))
    write_documents([one.replace(spans=[]) for one in read_documents("notes.txt")], "gold.jsonl")
    run_quickly("wiser", "review", "first", "--oracle", tmp_path / "gold.jsonl", "--budget", 3)
    copy = shutil.copytree(first, tmp_path / "elsewhere/deeper/copy")
    monkeypatch.chdir(copy / "labels")
    assert wiser_ext.simulate_review(".", tmp_path / "gold.jsonl", 2).resolve() == copy / "corrections.jsonl"
    assert [wiser_ext.label(task).get("corrections") for task in (first, second, copy)] == [3, None, 5]


def test_another_experiment_does_not_replace_a_run(tmp_path):
    first, second = (new_clinic(tmp_path, 8, name=name) for name in ("first", "second"))
    wiser_ext.train(first)
    with pytest.raises(WiserError, match="another experiment"):
        wiser_ext.train(second, first / "tagger")


def test_init_uses_gold_and_no_placeholder_votes(tmp_path):
    gold, unlabelled = read_documents(SAMPLE / "dev.jsonl"), read_documents(SAMPLE / "train.txt")[:9]
    write_documents(gold + unlabelled, tmp_path / "text.jsonl")
    wiser_ext.init(tmp_path / "task", tmp_path / "text.jsonl")
    wiser_ext.train(task := made_small(tmp_path / "task"))
    labels = read_documents(task / "tagger/labels/train.parquet")
    assert [one.predicted_spans for one in labels[: len(gold)]] == [one.spans for one in gold]
    first_unlabelled = labels[len(gold)]
    assert not any(first_unlabelled.tag_votes.values())
    assert Span(5, 6, "Drug") in first_unlabelled.predicted_spans  # The learner has found "metformin".
    log = (task / "tagger/out.log").read_text()
    assert "Learning from 30 sentences of the training text's gold" in log
    assert "Training on the posteriors of 39 sequences" in log
    assert wiser_ext.load_tagger(task).tag_set.entity_types == ["Condition", "Drug"]


def test_a_task_without_rules_trains_on_its_corrections_alone(tmp_path):
    wiser_ext.init(tmp_path / "task", SAMPLE / "train.txt", ["Drug", "Condition"])
    with pytest.raises(WiserError, match="wiser review"):
        wiser_ext.train(task := made_small(tmp_path / "task"))
    wiser_ext.convert(SAMPLE / "dev.jsonl", task / "corrections.jsonl")
    assert wiser_ext.train(task)["corrections"] == len(read_documents(SAMPLE / "dev.jsonl"))
    assert wiser_ext.evaluate(task, SAMPLE / "test.jsonl")["f1-measure-overall"] > 0.3
    with pytest.raises(WiserError, match="no gold but that which the task has learned from"):
        wiser_ext.evaluate(task, SAMPLE / "dev.jsonl")


def test_corrected_sentences_are_left_out_of_every_score(tmp_path):
    dev = read_documents(SAMPLE / "dev.jsonl")
    first = dev[0]
    write_documents([first, *dev[1:]], tmp_path / "dev.jsonl")
    write_documents(dev[1:], tmp_path / "rest.jsonl")
    task = new_clinic(tmp_path, more_rules=STEMS, dev=tmp_path / "dev.jsonl")
    write_documents([first], task / "corrections.jsonl")
    scores = wiser_ext.train(
        task, overrides={"test_data_path": tmp_path / "dev.jsonl", "evaluate_on_test": True}
    )
    expected = wiser_ext.evaluate(task, tmp_path / "rest.jsonl")["recall-overall"]
    assert scores["best_validation_recall-overall"] == scores["test_recall-overall"] == expected > 0
    by_rules = wiser_ext.label(task)["validation_recall-overall"]
    assert by_rules == wiser_ext.evaluate(task / "labels", tmp_path / "rest.jsonl")["recall-overall"]
