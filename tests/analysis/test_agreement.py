"""Agreement between annotators, against counts by hand and outside libraries."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from seqeval.metrics import f1_score
from sklearn.metrics import cohen_kappa_score
from typer.testing import CliRunner

import wiser_ext
from wiser_ext import WiserError
from wiser_ext.analysis.agreement import measure_agreement, unsettled_places
from wiser_ext.analysis.agreement_figures import f1_with_interval
from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.commands.main import app

CASES = Path(__file__).parents[1] / "documents" / "cases"
TEN_LETTERS = Letters("d", list("abcdefghij"), [0, 5])
BOTH_TYPES = frozenset("XY")


def claim(annotator, *marks, start=0, end=10, types=BOTH_TYPES, **fields):
    return Claim(0, start, end, types, marks, annotator, **fields)


def measured(*claims):
    return measure_agreement([(TEN_LETTERS, claims)])


def open_places(*claims):
    return [(place["start"], place["end"]) for place in unsettled_places([(TEN_LETTERS, claims)])]


@pytest.fixture(scope="module")
def crowd():
    """The result for four people who each label some of 40 documents, and their labels of each token."""
    rng = random.Random(0)
    claimed = []
    labels = {name: {} for name in "abcd"}
    for row in range(40):
        truth = {start: rng.choice("XYO") for start in (0, 3, 6)}
        claims = []
        for name in rng.sample(sorted(labels), rng.randint(1, 4)):
            marks = [
                (start, start + rng.choice([1, 2, 2, 2]), label if rng.random() < 0.8 else rng.choice("XYO"))
                for start, label in truth.items()
            ]
            marks = [mark for mark in marks if mark[2] != "O"]
            claims.append(claim(name, *marks))
            labels[name] |= {(row, token): "O" for token in range(10)}
            labels[name] |= {
                (row, token): label for start, end, label in marks for token in range(start, end)
            }
        claimed.append((TEN_LETTERS, claims))
    return measure_agreement(claimed), labels


def test_each_pairs_f1_and_kappa_are_those_of_other_libraries(crowd):
    result, labels = crowd
    assert len(result["pairs"]) == 6
    for pair in result["pairs"]:
        first, second = (labels[name] for name in pair["annotators"])
        shared = sorted(first.keys() & second.keys())
        columns = [[own[token] for token in shared] for own in (first, second)]
        assert pair["kappa"] == pytest.approx(cohen_kappa_score(*columns))
        tags = [[["O" if label == "O" else f"I-{label}" for label in column]] for column in columns]
        assert pair["f1"] == pytest.approx(f1_score(*tags))
        assert [pair["types"][name]["f1"] for name in "XY"] == pytest.approx(f1_score(*tags, average=None))
        assert pair["low"] < pair["f1"] < pair["high"]


def test_alpha_is_that_of_nltk(crowd):
    from nltk.metrics.agreement import AnnotationTask

    result, labels = crowd
    rows = [(name, str(token), label) for name, own in labels.items() for token, label in own.items()]
    assert result["overall"]["alpha"] == pytest.approx(AnnotationTask(rows).alpha())


@pytest.mark.parametrize(("documents", "likeness"), [(12, 2), (60, 2), (30, 1000)])
def test_the_interval_holds_the_truth_although_a_documents_spans_are_alike(documents, likeness):
    rng = np.random.default_rng(0)
    hits = 0
    for _ in range(400):
        either = rng.integers(1, 15, documents)
        both = rng.binomial(either, rng.beta(0.6 * likeness, 0.4 * likeness, documents))
        _, low, high = f1_with_interval(list(zip(both, either, strict=True)), either.sum())
        hits += low <= 2 * 0.6 / 1.6 <= high
    assert 0.92 <= hits / 400 <= 0.985


def test_two_spans_in_agreement_prove_little():
    score = measured(claim("a", (0, 1, "X"), (6, 7, "X")), claim("b", (0, 1, "X"), (6, 7, "X")))["overall"]
    assert (score["f1"], score["high"]) == (1, 1)
    assert score["low"] < 0.6


def test_only_the_text_and_the_types_that_both_checked_count():
    everything = claim("a", (0, 1, "X"), (2, 3, "Y"), (6, 7, "X"))
    part = claim("b", (0, 1, "X"), end=5, types=frozenset("X"))
    result = measured(everything, part, claim("c", start=8, types=frozenset("Z")))
    (pair,) = result["pairs"]
    assert (pair["annotators"], pair["spans"], pair["f1"], pair["kappa"]) == (["a", "b"], 1, 1, 1)
    assert (list(result["types"]), result["kinds"], open_places(everything, part)) == (["X"], [], [])


def test_a_persons_later_answer_counts_and_settling_changes_no_score():
    claims = [claim("a", (0, 3, "Y")), claim("b", (0, 1, "X")), claim("a", (0, 1, "X"), (6, 7, "X"))]
    settled = [*claims, claim("b", (6, 7, "X"), start=5, is_settled=True)]
    assert measured(*claims)["overall"]["f1"] == measured(*settled)["overall"]["f1"] == pytest.approx(2 / 3)
    assert (open_places(*claims), open_places(*settled)) == ([(6, 7)], [])
    assert open_places(*claims, claim("b", types=frozenset("Y"), is_settled=True)) == [(6, 7)]


def test_the_kinds_of_disagreement_count_once_for_each_place():
    first = [(0, 1, "X"), (1, 2, "X"), (2, 3, "X"), (4, 6, "X"), (7, 9, "X")]
    second = [(2, 3, "Y"), (4, 5, "X"), (8, 10, "Y")]
    kinds = measured(claim("a", *first), claim("b", *second), claim("c", *second))["kinds"]
    assert [(kind["kind"], kind["types"], kind["count"]) for kind in kinds] == [
        ("missed", ["X"], 2),
        ("bounds", ["X"], 1),
        ("bounds and type", ["X", "Y"], 1),
        ("type", ["X", "Y"], 1),
    ]
    assert kinds[1]["examples"][0]["marks"] == {"a": [[4, 6, "X"]], "b": [[4, 5, "X"]]}


def test_people_who_mark_nothing_have_no_figures():
    result = measured(claim("a"), claim("b"))
    assert (result["overall"]["f1"], result["overall"]["alpha"], result["pairs"][0]["kappa"]) == (None,) * 3


def test_an_export_its_task_and_its_corrections_give_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export = CASES / "prodigy-three-annotators.jsonl"
    Path("text.txt").write_text("Ilse visited the Apple store in Bergen.\n")
    wiser_ext.init("task", "text.txt", ["PER", "LOC", "ORG"], language="en")
    wiser_ext.convert(export, "task/corrections.jsonl")
    wiser_ext.init("on-gold", export, language="en")
    for source in (export, "task", "task/corrections.jsonl", "on-gold"):
        result = wiser_ext.agreement(source)
        assert [pair["f1"] for pair in result["pairs"]] == pytest.approx([1, 0.4, 0.4])
        assert [(place["start"], place["text"]) for place in result["unsettled"]] == [
            (23, "store"),
            (32, "Bergen"),
        ]


def test_a_folder_with_a_file_of_any_format_for_each_person(write):
    write("in/ana.conll", "Ilse B-PER\nmet O\nOdo B-PER\n")
    ben = write("in/ben.jsonl", json.dumps({"tokens": ["Ilse", "met", "Odo"], "spans": [[0, 1, "PER"]]}))
    (pair,) = wiser_ext.agreement(ben.parent)["pairs"]
    assert (pair["annotators"], pair["f1"]) == (["ana", "ben"], pytest.approx(2 / 3))
    with pytest.raises(WiserError, match="no two annotators have checked the same text"):
        wiser_ext.agreement(ben)


def test_a_difference_within_a_word_is_one(write):
    marks = {"ana": [[0, 11, "Drug"]], "ben": [[4, 11, "Drug"]]}
    path = write("in.jsonl", json.dumps({"text": "antiaspirin", "spans": [], "wiser_annotators": marks}))
    (place,) = wiser_ext.agreement(path)["unsettled"]
    assert place["marks"]["ben"] == [[4, 11, "Drug", "aspirin"]]


def test_the_command_stays_short_for_a_crowd(write, tmp_path):
    marks = {f"[red]w{number}": [[0, 4, "PER"]] * (number % 3 > 0) for number in range(91)}
    path = write("in.jsonl", json.dumps({"text": "Ilse left", "spans": [], "wiser_annotators": marks}))
    run = CliRunner().invoke(app, ["agreement", str(path), "--output-file", str(tmp_path / "out.json")])
    assert len(run.output.splitlines()) < 70
    for line in ("91 annotators", "Of 4,095 pairs", "[red]w1: [Ilse] PER", "Not settled yet: 1 place."):
        assert line in run.output
    assert len(json.loads((tmp_path / "out.json").read_text())["pairs"]) == 4095
