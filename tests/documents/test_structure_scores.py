import itertools
import json

import pytest
from hypothesis import given, strategies as st

from wiser_ext import Document, Span, compare, write_documents
from wiser_ext.analysis.errors import error_rows, write_errors
from wiser_ext.answers.overlay import add_unanswered
from wiser_ext.commands.display import print_types
from wiser_ext.documents.document import GoldRelation
from wiser_ext.documents.mentions import with_gold_as_predicted
from wiser_ext.documents.scoring import add_document
from wiser_ext.sequences.marks import spans_inside_others
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.relations import PredictedRelation
from wiser_ext.sequences.verdict import CheckedRange, Verdict

WORDS = "no lung cancer so aspirin 5 mg and zinc".split()
LUNG, CANCER = Span(1, 2, "Organ"), Span(1, 3, "Disease")
ASPIRIN, DOSE, ZINC = Span(4, 5, "Drug"), Span(5, 7, "Dose"), Span(8, 9, "Drug")


def labelled(name="1"):
    document = Document(name, WORDS, spans=[LUNG, CANCER, ASPIRIN, DOSE, ZINC])
    extent = document.extent_of
    document.gold_attributes = {extent(CANCER): {"negated": "yes"}, extent(ZINC): {"negated": "no"}}
    document.gold_relations = [
        GoldRelation(extent(DOSE), extent(ASPIRIN), "dose_of"),
        GoldRelation(extent(ASPIRIN), extent(LUNG), "for"),
    ]
    return document


def predicted(name="1"):
    """It misses the lung, adds "so", negates everything, and gives the dose to both drugs."""
    return labelled(name).replace(
        predicted_spans=[CANCER, Span(3, 4, "Drug"), ASPIRIN, DOSE, ZINC],
        predicted_attributes=[{"negated": "yes", "time": "now"}] * 5,
        predicted_relations=[
            PredictedRelation(3, 2, "dose_of", 0.9),
            PredictedRelation(3, 4, "dose_of", 0.6),
        ],
    )


def metrics_of(*documents):
    total = SpanScorer()
    for document in documents:
        add_unanswered(scorer := SpanScorer(), document)
        total.merge(scorer)
    return total.metrics()


def test_scores_are_those_counted_by_hand():
    metrics = metrics_of(predicted(), predicted())
    expected = {
        "f1-measure-overall": 0.8,
        "inner-recall": 0,
        # The aspirin and the dose leave `negated` open, so they are not judged.
        "attribute-precision-negated=yes": 1 / 3,
        "matched-attribute-precision-negated=yes": 1 / 2,
        "attribute-recall-negated=yes": 1,
        "attribute-f1-measure-negated=no": 0,
        "relation-f1-measure-overall": 1 / 2,
        "matched-relation-f1-measure-overall": 2 / 3,
        "relation-precision-dose_of": 1 / 2,
        "relation-recall-for": 0,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert not any("time" in key for key in metrics)
    assert set(metrics_of(with_gold_as_predicted(labelled())).values()) == {1}


def test_a_relation_in_the_wrong_direction_is_wrong():
    document = predicted().replace(predicted_relations=[PredictedRelation(2, 3, "dose_of", 1)])
    assert metrics_of(document)["relation-f1-measure-dose_of"] == 0


def test_a_flat_model_gets_no_new_scores():
    document = labelled().replace(spans=[CANCER, ZINC], predicted_spans=[ZINC])
    plain = SpanScorer()
    plain.add([ZINC], [CANCER, ZINC])
    assert metrics_of(document) == plain.metrics()


def test_what_was_answered_is_left_out_with_its_attributes_and_relations():
    metrics = metrics_of(predicted().replace(verdict=Verdict(ranges=(CheckedRange(0, 4, None),))))
    assert "inner-recall" not in metrics
    assert metrics["relation-recall-overall"] == 1
    assert metrics["relation-precision-overall"] == 1 / 2
    assert metrics["attribute-precision-negated=yes"] == 0


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(1, 4), st.sampled_from("AB"))))
def test_inner_spans_are_those_within_a_longer_one(drawn):
    spans = [Span(start, start + length, label) for start, length, label in drawn]
    expected = {
        inner
        for inner, outer in itertools.product(spans, spans)
        if outer.start <= inner.start and inner.end <= outer.end and inner[:2] != outer[:2]
    }
    assert set(spans_inside_others(spans)) == expected


def test_the_table_and_the_list_of_errors_show_structure(tmp_path, capsys):
    add_document(scorer := SpanScorer(), predicted())
    print_types(scorer.metrics())
    lines = [line.split() for line in capsys.readouterr().err.splitlines()]
    assert ["relation", "overall", "50.0", "50.0", "50.0", "66.7"] in lines
    rows = list(error_rows(predicted()))
    assert [row[:5] for row in rows[2:]] == [
        ("wrong attribute", "zinc", "negated=no", "zinc", "negated=yes"),
        ("spurious relation", "5 mg", "dose_of", "zinc", "Drug"),
    ]
    write_errors(rows, scorer.metrics(), tmp_path / "errors.html")
    page = (tmp_path / "errors.html").read_text()
    assert "1 spurious relation" in page
    assert "spans inside another" in page


@pytest.mark.parametrize("in_one_document", [False, True])
def test_compare_scores_structure_as_evaluate_does(tmp_path, in_one_document):
    names = list(map(str, range(20)))
    write_documents(map(labelled, names), tmp_path / "gold.jsonl")
    side = list(map(predicted, names))
    if in_one_document:
        spans = [
            Span(s.start + 9 * i, s.end + 9 * i, s.label) for i in range(20) for s in side[0].predicted_spans
        ]
        relations = [
            relation._replace(head=relation.head + 5 * i, tail=relation.tail + 5 * i)
            for i in range(20)
            for relation in side[0].predicted_relations
        ]
        whole = Document("all", WORDS * 20, predicted_spans=spans, predicted_relations=relations)
        side = [whole.replace(predicted_attributes=side[0].predicted_attributes * 20)]
    write_documents(side, tmp_path / "a.jsonl")
    result = compare(tmp_path / "a.jsonl", tmp_path / "gold.jsonl", tmp_path / "gold.jsonl")
    metrics = metrics_of(predicted())
    assert {name: scores["f1_a"] for name, scores in result["structure"].items()} == pytest.approx(
        {"recall of spans inside another": 0}
        | {
            f"{group} {name}": metrics[f"{group}-f1-measure-{name}"]
            for group, names in [
                ("attribute", ["negated=yes", "negated=no"]),
                ("relation", ["for", "dose_of", "overall"]),
            ]
            for name in names
        }
    )
    assert {scores["f1_b"] for scores in result["structure"].values()} == {1}
    assert "B is better in: attribute negated=no" in result["summary"]
    changes = {(change["type"], change["change"], change["effect"]) for change in result["changes"]}
    assert {("Dose: dose_of → zinc", "removed", "better"), ("Drug: negated=no", "added", "better")} <= changes
    json.dumps(result)
