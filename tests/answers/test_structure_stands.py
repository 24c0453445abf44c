"""Nested spans, attributes and relations in answers, from a line of the file to a model's result."""

import json
from pathlib import Path

import pytest

from wiser_ext import Document, Span
from wiser_ext.answers.answer import Annotation, from_line, new_answer, to_line
from wiser_ext.answers.differences import unsettled_differences
from wiser_ext.answers.file import Answers
from wiser_ext.answers.finished import as_gold, progress_of
from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.answers.located import Located
from wiser_ext.answers.overlay import with_verdict_laid_over
from wiser_ext.answers.places import place_of
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.sentences import sentences_in
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Extent, GoldRelation
from wiser_ext.documents.structure import predicted_relations_of_spans, with_verdict_as_gold
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
from wiser_ext.sequences.relations import PredictedRelation, Relation
from wiser_ext.sequences.verdict import Verdict

TEXT = Document("d", "Ann left the University of Oslo . She met Bob .".split(), sentence_starts=[0, 7])
ANN, BOB = Span(0, 1, "PER"), Span(9, 10, "PER")
UNIVERSITY, OSLO = Span(3, 6, "ORG"), Span(5, 6, "LOC")
LEFT, MET = Relation(ANN, UNIVERSITY, "left"), Relation(ANN, BOB, "met")
TYPES = ["PER", "ORG", "LOC"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_prodigys_form(span):
    return TEXT.extent_of(span)._asdict()


def line(spans, attributes=None, relations=None, **keys):
    marks = [in_prodigys_form(span) | {"attributes": (attributes or {}).get(span)} for span in spans]
    record = {"text": TEXT.text, "spans": marks, "types": TYPES}
    if relations is not None:
        record["relations"] = [
            {"head_span": in_prodigys_form(head), "child_span": in_prodigys_form(tail), "label": label}
            for head, tail, label in relations
        ]
    return record | keys


def located(*lines, document=TEXT, schema=None, weighs=False):
    Path("corrections.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    answers = Answers(Path("corrections.jsonl"), WhitespaceTokenizer())
    fresh = answers.locate(
        [[Letters.of(document, with_gold=True)]], schema.new_names if schema else {}, weighs
    )
    fresh.save(Path("answers.json"))
    stored = Located.load(Path("answers.json"))
    assert stored.settled([document])[0].verdict == fresh.settled([document])[0].verdict
    return stored


def verdict(*lines, document=TEXT, **options):
    return located(*lines, document=document, **options).settled([document])[0].verdict


def open_differences(*lines):
    letters = Letters.of(TEXT)
    return unsettled_differences(located(*lines).own_claims(letters), letters)


def test_a_line_keeps_all_of_an_answer_and_a_flat_line_gains_no_key():
    spans = [ANN, UNIVERSITY, Span(3, 6, "LOC"), Span(4, 7, "ORG"), OSLO]
    given = line(spans, {ANN: {"negated": True}}, [LEFT], relation_types=["left", "met"])
    answer = from_line(given, "1", 1, WhitespaceTokenizer())
    again = from_line(json.loads(json.dumps(to_line(answer))), "2", 1, WhitespaceTokenizer())
    assert again.spans == sorted(spans)
    assert again.labelled.gold_attributes == {(0, 3, "PER"): {"negated": "yes"}}
    assert again.relations == (((0, 3, "PER"), (13, 31, "ORG"), "left"),)
    assert again.relation_types == {"left", "met"}
    flat = to_line(from_line(line([ANN]), "1", 1, WhitespaceTokenizer()))
    assert flat.keys() == {"text", "tokens", "token_offsets", "spans", "answer_id", "types"}


def test_a_relation_that_cannot_be_read_is_refused_by_its_line():
    with pytest.raises(DataError, match=r"line 2: 'relations' holds .* 'head_span'"):
        located(line([ANN]), line([ANN], relations=None) | {"relations": [[0, 1, "met"]]})
    stray = GoldRelation(Extent(0, 3, "PER"), Extent(4, 8, "PER"), "met")
    with pytest.raises(ValueError, match="does not join two of its spans"):
        new_answer(TEXT, [Annotation(0, 3, "PER")], TYPES, None, relations=[stray])


def test_an_answer_on_one_type_leaves_a_nested_span_of_another():
    said = verdict(line([UNIVERSITY, OSLO]), line([Span(2, 6, "ORG")], types=["ORG"]))
    assert said.all_spans == [Span(2, 6, "ORG"), OSLO]
    assert verdict(line([UNIVERSITY, OSLO]), line([], types=["ORG"])).all_spans == [OSLO]


def test_in_a_flat_task_a_mark_displaces_another_type_even_after_the_task_became_nested():
    flat = [line([OSLO]), line([UNIVERSITY], types=["ORG"])]
    assert verdict(*flat).all_spans == [UNIVERSITY]
    elsewhere = {"tokens": ["New", "York"], "spans": [[0, 2, "LOC"], [1, 2, "LOC"]]}
    assert verdict(*flat, elsewhere).all_spans == [UNIVERSITY]


def test_a_later_answer_changes_only_the_attributes_and_relation_types_that_it_checked():
    spans = [ANN, UNIVERSITY, BOB]
    said = verdict(
        line(spans, {ANN: {"negated": "no", "time": "past"}}, [LEFT, MET], relation_types=["left", "met"]),
        line(spans, {ANN: {"negated": "yes"}}, [], relation_types=["met"]),
        line([*spans, OSLO]),
    )
    assert said.attributes == {ANN: {"negated": "yes", "time": "past"}}
    assert said.relations == (LEFT,)
    assert said.has_checked_relation(MET)
    assert not said.has_checked_relation(MET._replace(label="added later"))
    assert not said.has_checked_relation(Relation(ANN, OSLO, "left"))


def test_answers_are_laid_over_a_models_spans_attributes_and_relations():
    she = Span(7, 8, "PRONOUN")
    wrong = Span(1, 2, "PER")
    of = Span(4, 5, "WORD")
    predicted = TEXT.replace(
        predicted_spans=[ANN, wrong, UNIVERSITY, of, she],
        predicted_confidences=[0.5] * 5,
        predicted_attributes=[{"negated": "yes", "time": "past"}, {"negated": "no"}, {}, {}, {"time": "now"}],
        predicted_relations=[
            PredictedRelation(*relation, 0.5)
            for relation in [(0, 1, "knows"), (0, 2, "met"), (0, 2, "likes"), (4, 0, "met")]
        ],
    )
    answers = located(line([ANN, UNIVERSITY, OSLO, BOB], {ANN: {"negated": "no"}}, [MET]))
    result = with_verdict_laid_over(answers.settled([predicted])[0])
    assert result.predicted_spans == [ANN, UNIVERSITY, of, OSLO, she, BOB]
    assert result.predicted_checked == [True, True, False, True, False, True]
    assert result.predicted_attributes == [{"negated": "no", "time": "past"}, {}, {}, {}, {"time": "now"}, {}]
    assert predicted_relations_of_spans(result) == [(ANN, UNIVERSITY, "likes"), MET, (she, ANN, "met")]
    assert [relation.confidence for relation in result.predicted_relations] == [0.5, 1.0, 0.5]


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("agreed, disputed", [(UNIVERSITY, OSLO), (OSLO, UNIVERSITY)])
def test_what_colleagues_share_stands_and_a_nested_span_that_they_differ_on_is_open(agreed, disputed, weighs):
    lines = [line([UNIVERSITY, OSLO], annotator="ana"), line([agreed], annotator="ben")]
    said = verdict(*lines, weighs=weighs)
    assert said.all_spans == [agreed]
    assert not said.overrules(disputed)
    assert len(open_differences(*lines)) == 1
    lines.append(line([agreed], chosen="settled"))
    assert verdict(*lines, weighs=weighs).overrules(disputed)
    assert not open_differences(*lines)


def test_colleagues_who_check_different_types_do_not_differ_on_nested_spans():
    lines = [
        line([UNIVERSITY, Span(3, 4, "ORG")], annotator="ana", types=["ORG"]),
        line([OSLO], annotator="ben", types=["LOC"]),
    ]
    assert verdict(*lines).all_spans == [Span(3, 4, "ORG"), UNIVERSITY, OSLO]
    assert not open_differences(*lines)


def test_an_attribute_or_a_relation_that_colleagues_differ_on_is_open_until_it_is_settled():
    spans = [ANN, UNIVERSITY, BOB]
    lines = [
        line(spans, {BOB: {"negated": "no", "time": "past"}}, [LEFT, MET], annotator="ana"),
        line(spans, {BOB: {"negated": "yes", "time": "past"}}, [LEFT], annotator="ben"),
    ]
    said = verdict(*lines)
    assert said.attributes == {BOB: {"time": "past"}}
    assert said.relations == (LEFT,)
    assert not said.has_checked_relation(MET)
    on_relation, on_attribute = open_differences(*lines)
    assert [len(relations) for relations in on_relation.relations.values()] == [2, 1]
    assert [said["negated"] for marks in on_attribute.attributes.values() for said in marks.values()] == [
        "no",
        "yes",
    ]
    letters = Letters.of(TEXT)
    assert not progress_of(located(*lines).own_claims(letters), letters, TYPES, Schema()).is_finished

    lines.append(line(spans, {BOB: {"negated": "yes"}}, [LEFT, MET], chosen="settled"))
    assert not open_differences(*lines)
    gold = as_gold(TEXT, letters, located(*lines).own_claims(letters))
    assert gold.gold_attributes == {TEXT.extent_of(BOB): {"negated": "yes", "time": "past"}}
    assert [relation.label for relation in gold.gold_relations] == ["left", "met"]


def test_a_document_is_not_finished_until_a_new_attribute_or_relation_is_checked():
    schema = Schema().knowing(TYPES).add_attribute("PER", "time", ["now", "past"])
    schema = schema.add_relation("left", ["PER"], ["ORG"]).add_relation("near", ["LOC"], ["LOC"])
    letters = Letters.of(TEXT)

    def unchecked(*lines):
        return progress_of(located(*lines).own_claims(letters), letters, TYPES, schema).unchecked_types

    earlier = line([ANN, UNIVERSITY])
    assert unchecked(earlier) == {"time", "left"}
    assert not unchecked(earlier, line([ANN, UNIVERSITY], {ANN: {"time": "now"}}, relation_types=["left"]))


def test_a_relation_holds_across_an_edit_and_an_inner_span_outlives_its_edited_outer_one():
    letters = Letters.of(TEXT)
    place = place_of(TextIndex([letters]), letters, 0, len(letters.text))
    answer = from_line(
        line([ANN, UNIVERSITY, OSLO, BOB], {BOB: {"time": "past"}}, [LEFT, MET]),
        "1",
        1,
        WhitespaceTokenizer(),
    )
    placed = to_line(answer) | {"document": "d", "place": vars(place)}
    edited = Document(
        "d", "Ann left the University in old Oslo . She met Bob .".split(), sentence_starts=[0, 8]
    )
    said = verdict(placed, document=edited)
    moved_bob = Span(10, 11, "PER")
    assert said.all_spans == [ANN, Span(6, 7, "LOC"), moved_bob]
    assert said.attributes == {moved_bob: {"time": "past"}}
    assert said.relations == (Relation(ANN, moved_bob, "met"),)
    assert not said.overrules(Span(3, 7, "ORG"))


def gold(spans, attributes=None, relations=None):
    return with_verdict_as_gold(
        TEXT.replace(verdict=Verdict.complete(spans, 11, attributes, relations))
    ).replace(verdict=None)


def lessons_of(document):
    shard = [(Letters.of(document), lambda: document)]
    return [answered.sentence for answered in sentences_in(located(document=document), [[shard]], 1.0)]


def test_gold_teaches_by_sentences_unless_a_relation_joins_them():
    first, second = lessons_of(gold([ANN, UNIVERSITY, OSLO, BOB], relations=[LEFT]))
    assert (first.verdict.inner, first.verdict.relations, first.spans) == (
        (OSLO,),
        (LEFT,),
        [ANN, UNIVERSITY, OSLO],
    )
    assert second.gold_relations == []
    (joined,) = lessons_of(gold([ANN, BOB], relations=[MET]))
    assert joined.verdict.relations == (MET,)
    assert joined.sentence_starts == [0, 7]


def test_gold_follows_the_schemas_renames():
    schema = (
        Schema()
        .knowing(TYPES)
        .add_attribute("PER", "time", ["now", "past"])
        .add_relation("left")
        .add_relation("met")
    )
    schema = (
        schema.rename("PER", "Person")
        .rename_attribute("time", "when")
        .rename_choice("when", "past", "before")
    )
    schema = schema.rename_relation("left", "quit").remove_relation("met")
    document = gold([ANN, UNIVERSITY, BOB], {ANN: {"time": "past"}, BOB: {"time": "now"}}, [LEFT, MET])
    said = verdict(document=document, schema=schema)
    ann = ANN._replace(label="Person")
    assert said.attributes[ann] == {"when": "before"}
    assert said.relations == (Relation(ann, UNIVERSITY, "quit"),)
