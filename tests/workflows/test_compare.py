import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from answering import new_task
from mislabelled import records, span, write_records
from support import read_jsonl
from typer.testing import CliRunner

import wiser_ext
from wiser_ext.analysis.comparison import paired_scores
from wiser_ext.commands.main import app

RIGHT = records(with_errors=False)
RULES = "drugs = DictionaryMatcher('drugs', ['aspirin', 'warfarin'], i_label='Drug')"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_records("gold.jsonl", RIGHT)


def without_drugs(count):
    return [note | {"spans": note["spans"][number < count :]} for number, note in enumerate(RIGHT)]


def simulated_counts(generator, documents):
    """Some documents are hard for both sides, and B finds a little more."""
    gold = generator.poisson(4, documents) + 1
    right_in_a = generator.binomial(gold, generator.beta(4, 2, documents))
    right_in_b = generator.binomial(right_in_a, 0.92) + generator.binomial(gold - right_in_a, 0.3)
    wrong = generator.poisson(0.6, documents)
    found_by_a = right_in_a + wrong + generator.poisson(0.3, documents)
    found_by_b = right_in_b + wrong + generator.poisson(0.3, documents)
    return np.c_[gold, found_by_a, right_in_a, found_by_b, right_in_b].astype(float)


def test_the_interval_agrees_with_scipys_paired_bootstrap():
    def difference(*columns, axis):
        gold, found_by_a, right_in_a, found_by_b, right_in_b = (column.sum(axis) for column in columns)
        return 2 * right_in_b / (gold + found_by_b) - 2 * right_in_a / (gold + found_by_a)

    table = simulated_counts(np.random.default_rng(0), 200)
    expected = scipy.stats.bootstrap(
        tuple(table.T), difference, paired=True, random_state=0
    ).confidence_interval
    assert paired_scores(table)["interval"] == pytest.approx(list(expected), abs=0.002)


@pytest.mark.parametrize("documents", [15, 100])
def test_the_interval_covers_the_true_difference(documents):
    generator = np.random.default_rng(1)
    truth = paired_scores(simulated_counts(generator, 400_000))["difference"]
    intervals = [paired_scores(simulated_counts(generator, documents))["interval"] for _ in range(1500)]
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.97


def test_the_command_gives_the_difference_by_type_and_the_changes():
    write_records("old.jsonl", without_drugs(12))
    arguments = ["compare", "old.jsonl", "gold.jsonl", "gold.jsonl", "--output-file", "changes.jsonl"]
    output = CliRunner().invoke(app, arguments).output
    assert "B is better than A. B's F1 is 100.0 and A's 93.3, a difference of +6.7" in output
    changes = read_jsonl(Path("changes.jsonl"))
    assert [(c["document"], c["start"], c["end"], c["change"], c["effect"]) for c in changes] == [
        (note["id"], note["spans"][0]["start"], note["spans"][0]["end"], "added", "better")
        for note in RIGHT[:12]
    ]

    result = wiser_ext.compare("gold.jsonl", "old.jsonl", "gold.jsonl", "all.json")
    assert result["better"] == "A"
    assert result["summary"].startswith("B is worse than A.")
    assert result["types"]["Drug"]["difference"] == pytest.approx(2 * 36 / 84 - 1)
    assert result["types"]["Condition"]["interval"] == [0, 0]
    assert json.loads(Path("all.json").read_text()) == result


def test_a_few_differences_prove_nothing():
    result = wiser_ext.compare(write_records("old.jsonl", without_drugs(5)), "gold.jsonl", "gold.jsonl")
    assert result["better"] is None
    assert "cannot tell" in result["summary"]


def test_tokens_spaces_order_and_documents_make_no_difference():
    wiser_ext.convert("gold.jsonl", "words.conll")
    write_records("reversed.jsonl", [note | {"id": "other"} for note in reversed(RIGHT)])
    text = ""
    spans = []
    for note in RIGHT:
        spans += [mark | {key: mark[key] + len(text) for key in ("start", "end")} for mark in note["spans"]]
        text += note["text"] + "\n"
    write_records("joined.jsonl", [{"text": text, "spans": spans}])
    for a, b, gold in (
        ("words.conll", "reversed.jsonl", "gold.jsonl"),
        ("words.conll", "gold.jsonl", "joined.jsonl"),
    ):
        result = wiser_ext.compare(a, b, gold)
        assert (result["overall"]["f1_a"], result["overall"]["f1_b"], result["changes"]) == (1, 1, [])
    assert result["unit"] == "sentences"


def test_a_part_of_a_word_counts_as_that():
    text = "An anticancer drug."
    write_records("part.jsonl", [{"text": text, "spans": [span(text, "cancer", "Condition")]}])
    write_records("word.jsonl", [{"text": text, "spans": [span(text, "anticancer", "Condition")]}])
    overall = wiser_ext.compare("word.jsonl", "part.jsonl", "part.jsonl")["overall"]
    assert (overall["f1_a"], overall["f1_b"]) == (0, 1)


def test_a_model_scores_as_in_evaluate_and_its_answers_are_left_out_for_both():
    new_task({note["id"]: note["text"] for note in RIGHT}, ["Drug", "Condition"], RULES)
    write_records("task/corrections.jsonl", [{"text": n["text"], "spans": n["spans"]} for n in RIGHT[:4]])
    write_records("old.jsonl", without_drugs(4))
    result = wiser_ext.compare("old.jsonl", "task/labels", "gold.jsonl")
    assert result["answered"] == 8
    assert result["overall"]["f1_a"] == 1
    assert (
        result["overall"]["f1_b"] == wiser_ext.evaluate("task/labels", "gold.jsonl")["f1-measure-overall"] < 1
    )

    wiser_ext.predict("task/labels", "gold.jsonl", "tagged.jsonl")  # It holds the gold too.
    assert wiser_ext.compare("old.jsonl", "tagged.jsonl", "gold.jsonl")["overall"] == result["overall"]

    wiser_ext.types("task", rename=("Drug", "Medicine"))
    renamed = wiser_ext.compare("old.jsonl", "task/labels", "gold.jsonl")
    assert renamed["types"].keys() == {"Condition", "Medicine"}
    assert renamed["overall"]["f1_a"] == 1

    with pytest.raises(wiser_ext.WiserError, match="no gold but that"):
        wiser_ext.compare("old.jsonl", "task/labels", write_records("answered.jsonl", RIGHT[:4]))


def test_bad_input_is_refused_with_its_cause():
    write_records("half.jsonl", RIGHT[:24])
    write_records("plain.jsonl", [{"text": note["text"]} for note in RIGHT])
    for arguments, message in (
        (
            ["half.jsonl", "gold.jsonl", "gold.jsonl"],
            "half.jsonl lacks the text of 24 of the 48 .* 'note-24'",
        ),
        (["plain.jsonl", "gold.jsonl", "gold.jsonl"], "plain.jsonl is no model, and has no spans"),
        (["gold.jsonl", "gold.jsonl", "plain.jsonl"], "has no gold"),
        (["gold.jsonl", "absent.tar.gz", "gold.jsonl"], "absent.tar.gz"),
        (["half.jsonl", "gold.jsonl", "gold.jsonl", "half.jsonl"], "is an input"),
    ):
        with pytest.raises(wiser_ext.WiserError, match=message):
            wiser_ext.compare(*arguments)
