"""A task's folders give what the task knows now."""

import shutil
from pathlib import Path

import pytest
from answering import found, new_task
from clinic import correct, made_small
from letter_corpus import documents
from support import read_jsonl

import wiser_ext
from wiser_ext import WiserError, write_documents
from wiser_ext.answers import letters
from wiser_ext.documents import parts
from wiser_ext.posteriors import current
from wiser_ext.workflows import workbench

CORPUS = [document.replace(tag_votes={}) for document in documents(260)]
ENDINGS = """
@tagging_rule
def endings(instance):
    return ["I-Illness" if word.endswith({!r}) else "ABS" for word in instance.words]
"""


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_with_gold():
    write_documents(CORPUS[:200], "gold.jsonl")
    write_documents(CORPUS[200:], "test.jsonl")
    wiser_ext.init("task", "gold.jsonl", language="en")
    return made_small("task")


def f1(model):
    return wiser_ext.evaluate(model, "test.jsonl")["f1-measure-overall"]


@pytest.mark.parametrize("is_of_an_earlier_release", [False, True])
def test_the_labels_learn_from_the_training_gold(is_of_an_earlier_release):
    task = task_with_gold()
    if is_of_an_earlier_release:
        rule = "{ type: 'partial_labels', name: 'gold', path: text, completely: true }, here('rules.py')"
        config = (task / "config.jsonnet").read_text().replace("here('rules.py')", rule)
        (task / "config.jsonnet").write_text(config.replace("learn_from_gold: true,", ""))
    metrics = wiser_ext.label(task)
    assert "training_f1-measure-overall" not in metrics
    assert f1("task/labels") > 0.9 and metrics["estimated_f1"] == pytest.approx(f1("task/labels"), abs=0.06)
    for tagged, gold in zip(wiser_ext.predict("task/labels", "gold.jsonl"), CORPUS, strict=False):
        assert tagged.predicted_spans == gold.spans and all(tagged.predicted_checked)


def test_the_estimate_speaks_of_new_text_also_beside_a_rule_that_knows_the_gold():
    write_documents(CORPUS[:200], "gold.jsonl")
    write_documents(CORPUS[200:], "test.jsonl")
    gold_rule = {"type": "partial_labels", "name": "known", "path": "gold.jsonl", "completely": True}
    silent_rule = {"type": "regex", "name": "digits", "pattern": "[0-9]+", "label": "X"}
    config = {
        "dataset_reader": {"rules": [gold_rule, silent_rule], "corrections": "corrections.jsonl"},
        "train_data_path": "gold.jsonl",
    }
    wiser_ext.label(config, "labels")
    wiser_ext.simulate_review("labels", "gold.jsonl", 32)
    assert wiser_ext.label(config, "labels")["estimated_f1"] == pytest.approx(f1("labels"), abs=0.12)


def test_no_other_config_learns_from_its_training_gold():
    write_documents(CORPUS[:200], "gold.jsonl")
    rule = {"type": "regex", "name": "all", "pattern": "^\\w+", "label": "X"}
    config = {
        "dataset_reader": {"rules": [rule], "corrections": "corrections.jsonl"},
        "train_data_path": "gold.jsonl",
    }
    wiser_ext.label(config, "labels")
    assert not Path("labels/learner.safetensors").exists()


def test_the_labels_follow_the_rules_and_run_them_with_no_flag(monkeypatch):
    task = new_task(["She has otitis.", "He has anaemia."], ["Illness"], ENDINGS.format("itis"))
    wiser_ext.label(task)
    with monkeypatch.context() as patch:
        patch.setattr(current, "fit_models", None)  # Labels that are current are only loaded.
        assert found() == {"1": [("otitis", "Illness")], "2": []}
    (task / "rules.py").write_text("from wiser_ext import *" + ENDINGS.format("aemia"))
    wiser_ext.predict_file("task/labels", "text.jsonl", "out.jsonl")
    assert [line["predicted_texts"] for line in read_jsonl(Path("out.jsonl"))] == [[], ["anaemia"]]
    with pytest.raises(WiserError, match="--trust-rules"):
        wiser_ext.load_tagger(shutil.copytree("task/labels", "elsewhere"))


def test_the_work_on_a_long_document_grows_as_its_length_does(monkeypatch):
    """It counts the tokens that are measured and the votes that are looked at."""
    work = []
    bounds, parts_of = letters.bounds_without_spaces, parts.parts_of

    def counted_parts(document, ranges):
        work.append(sum(map(len, document.tag_votes.values())))
        return parts_of(document, ranges)

    monkeypatch.setattr(
        letters, "bounds_without_spaces", lambda words: work.append(len(words)) or bounds(words)
    )
    monkeypatch.setattr(parts, "parts_of", counted_parts)
    totals = []
    for count in (30, 300):
        shutil.rmtree("task", ignore_errors=True)
        text = " ".join(f"Case {number} had 1 cold." for number in range(count))
        task = new_task(
            [text], ["Illness"], "colds = DictionaryMatcher('colds', ['cold'], i_label='Illness')"
        )
        correct(task, "1")
        for number in range(20):
            correct(task, f"Case {number} had 1 cold.", [4, 5, "Illness"])
        work.clear()
        wiser_ext.label(task)
        totals.append(sum(work))
    assert 0 < totals[1] <= 12 * totals[0]


def test_looking_into_a_task_labels_it_only_if_its_labels_may_be_behind(monkeypatch):
    new_task(["She has colitis .", "He has gout ."], ["Illness"])
    Path("task/rules.py").write_text(
        "from wiser_ext import RegexRule\ngout = RegexRule('gout', 'gout', 'Illness')"
    )
    runs = []
    monkeypatch.setattr(workbench, "label", lambda folder: runs.append(wiser_ext.label(folder)))
    for _ in range(2):
        wiser_ext.rule_table("task")
    assert len(runs) == 1
    Path("task/rules.py").write_text("from wiser_ext import tagging_rule\n" + ENDINGS.format("itis"))
    for _ in range(2):
        assert "endings" in str(wiser_ext.rule_table("task"))
    assert len(runs) == 3
