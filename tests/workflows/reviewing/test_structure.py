"""Inner spans, attributes and relations in a review, without a browser."""

import time
from pathlib import Path

import pytest
from answering import new_task
from dosing import OFFERED, TYPES, Marker, notes, span, write_gold

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.answers.schema import Schema
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.relations import Relation
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.auditor import _changed, _said
from wiser_ext.workflows.reviewing.loop import Loop

NOTES = list(notes(24))
TEXT, SPANS = NOTES[0]
FILE = Path("task/corrections.jsonl")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def person():
    new_task([text for text, _ in NOTES], TYPES)
    with Marker() as person:
        yield person


def once(look, holds):
    """What `look` gives when the work in the background has got that far."""
    for _ in range(6000):
        if holds(seen := look()):
            break
        time.sleep(0.02)
    return seen


def said_by(answer):
    text = answer.passage.text
    marks = {(text[mark.start : mark.end], mark.type): mark.attributes for mark in answer.annotations}
    links = [
        (text[head.start : head.end], label, text[tail.start : tail.end])
        for head, tail, label in answer.relations or ()
    ]
    return marks, links


def test_all_three_are_learned_suggested_and_scored(person):
    person.add_structure()
    for text, spans in NOTES[:20]:
        person.mark(text, spans, chosen="random")
    quality = once(lambda: person.get("quality"), lambda quality: not quality["isScoring"])
    rows = {(row["kind"], row["name"]): row for row in quality["structure"]}
    assert list(rows) == [("Inner spans", ""), ("Attribute", "negated"), ("Relation", "has dose")]
    negated = sum("denies" in text for text, _ in NOTES[:20])
    assert [row["gold"] for row in rows.values()] == [15, negated, 20]
    assert all(0.3 < row["f1"][1] < row["f1"][0] <= row["f1"][2] for row in rows.values())
    for text, spans in NOTES[20:]:
        assert person.open(text)["suggested"] == spans


def test_an_answer_has_checked_what_was_offered_and_is_asked_again_for_the_rest(person):
    bare = [mark[:3] for mark in SPANS]
    person.mark(TEXT, bare, details={})
    person.mark(NOTES[1][0], [], details={})
    person.add_structure()
    assert not Answers(FILE).current[0].has_structure
    asked = person.get("sentence")
    assert (asked["rechecks"], asked["sentence"]["text"]) == (1, TEXT)
    assert asked["sentence"]["details"] == ["negated", "has dose"]
    assert not person.get("document", id=asked["sentence"]["id"])["passages"][0]["isAnswered"]

    person.mark(asked["sentence"], bare, chosen="rechecked")
    answer = Answers(FILE).current[-1]
    assert said_by(answer)[0]["lung cancer", "Condition"] == {"negated": "no"}
    assert (answer.relations, answer.relation_types) == ((), {"has dose"})
    assert person.get("sentence")["rechecks"] == 0


def test_no_view_loses_what_an_answer_had(person):
    person.add_structure()
    text, spans = next(note for note in NOTES if "denies lung cancer" in note[0])
    person.mark(text, spans)

    def in_force():
        return person.open(text)["answer"]

    def answer_use(words, label):
        uses = person.get("uses", text=words)["uses"]
        ids = [use["id"] for use in uses if use["before"] + use["text"] + use["after"] == text]
        return person.post("uses", ids=ids, type=label, types=TYPES)["answers"]

    # A tab that has not heard of the attribute and the relation says nothing of them.
    person.mark(text, [mark[:3] for mark in spans], details={})
    assert in_force() == spans
    (passage,) = person.get("document", id=person.open(text)["id"])["passages"]
    assert passage["marks"] == spans
    marked = [[passage["id"], spans[1:], spans, passage["version"]]]
    saved = person.post("document/answers", passages=marked, chosen="read", types=TYPES, details=OFFERED)
    assert in_force() == spans[1:]
    person.post("take-back", answers=saved["answers"])
    assert answer_use("lung cancer", "Condition") and in_force() == spans
    assert answer_use(text[slice(*spans[2][:2])], "Organ") == [] and in_force() == spans
    assert answer_use("lung cancer", None) and in_force() == spans[1:]

    person.change("rename_relation", "has dose", "given as")
    assert in_force()[1][3] == {"links": [[*spans[3], "given as"]]}
    person.mark(text, spans)  # The tab still knows the earlier name.
    assert said_by(Answers(FILE).current[-1])[1][0][1] == "given as"


def test_a_changed_span_of_an_audit_keeps_its_details():
    schema = Schema().knowing(["A", "B"]).add_attribute("A", "negated", ["no", "yes"])
    outer, inner, other, longer = Span(0, 8, "A"), Span(0, 3, "B"), Span(20, 24, "B"), Span(0, 12, "A")
    given = Marks([inner, outer, other], {outer: {"negated": "yes"}}, [Relation(outer, other, "near")])
    changed = _changed(given, 0, 12, [longer], schema)
    assert changed == (
        [inner, longer, other],
        {longer: {"negated": "yes"}},
        [Relation(longer, other, "near")],
    )
    assert _said(changed, given).relation_types == ["near"]
    assert _said(given, given).relation_types == []


def test_a_difference_in_an_attribute_or_a_relation_is_settled(person):
    person.add_structure()
    text, spans = next(note for note in NOTES if "denies lung cancer" in note[0])
    bare = [mark[:3] for mark in spans]
    for name, marks in {"Ann": spans, "Bo": bare}.items():
        person.speak_as(name)
        person.mark(text, marks)
    passage = person.get("difference")["passage"]
    assert [side["spans"] for side in passage["answers"]] == [spans, bare]
    assert (passage["differences"], passage["details"]) == ([spans[0][:2], spans[2][:2]], OFFERED)
    chosen = [*spans[:2], *bare[2:]]
    person.post(
        "settle", id=passage["id"], spans=chosen, seen=passage["version"], types=TYPES, details=OFFERED
    )
    assert person.get("difference")["open"] == 0
    assert Answers(FILE).current[-1].is_settled and said_by(Answers(FILE).current[-1])[1] == []
    assert said_by(Answers(FILE).current[-1])[0]["lung cancer", "Condition"] == {"negated": "yes"}


def test_rules_suggest_before_any_answer_and_while_the_encoder_loads(monkeypatch):
    monkeypatch.setattr(Loop, "step", lambda _: False)
    rules = """
conditions = DictionaryMatcher("conditions", ["gout"], i_label="Condition")
negation = CueRule("negation", "negated", "english-negation", types="Condition")

@attribute_rule("time", choices=["present", "past"], types="Condition")
def history(mention):
    return "past"
"""
    text = "He denies gout."
    new_task([text], TYPES, rules)
    wanted = [[*span(text, "gout", "Condition"), {"attributes": {"negated": "yes", "time": "past"}}]]
    with Marker() as person:
        assert person.open(text)["suggested"] == wanted
        person.change("remove_attribute", "Condition", "time")
        assert person.get("sentence")["schema"][2]["attributes"] == {"negated": ["no", "yes"]}


@pytest.mark.parametrize("dose_apart", [False, True])
def test_the_oracle_answers_all_three(dose_apart):
    labelled = dict(notes(12, dose_apart))
    new_task(list(labelled), [])
    wiser_ext.simulate_review("task", write_gold("gold.jsonl", labelled.items()), 8)
    answers = Answers(FILE).current
    assert len(answers) == (4 if dose_apart else 8)
    assert Schema.load(Path("task/schema.json")).relations[0].window == 1 + dose_apart
    for answer in answers:
        text = answer.passage.text
        marks, links = said_by(answer)
        assert list(marks) == [
            (text[start:end], label)
            for start, end, label, *_ in sorted(labelled[text], key=lambda mark: mark[:2])
        ]
        assert [chosen for chosen in marks.values() if chosen] == [
            {"negated": "yes" if "denies" in text else "no"}
        ]
        assert [label for _, label, _ in links] == ["has dose"]


def test_the_oracle_claims_nothing_that_its_gold_leaves_open():
    new_task([text for text, _ in NOTES[:6]], TYPES)
    with Marker() as person:
        person.add_structure()
    wiser_ext.simulate_review("task", write_gold("gold.jsonl", NOTES[:6], with_relations=False), 6)
    answers = Answers(FILE).current
    assert len({answer.letters for answer in answers}) == 6
    assert all(answer.relations is None for answer in answers)


def test_a_long_document_keeps_the_structure_of_answers_that_lie_far_apart():
    labelled = [(text.replace("mg.", "mg!"), spans) for text, spans in notes(70)]  # "mg." ends no sentence.
    new_task([" ".join(text for text, _ in labelled)], TYPES)
    answered = [labelled[0], labelled[-1], labelled[1]]
    with Marker() as person:
        person.add_structure()
        for text, spans in answered:
            person.mark(text, spans)
        assert [(text, person.open(text)["answer"]) for text, _ in answered] == answered
        assert person.get("sentence")["rechecks"] == 0


def test_a_window_of_two_sentences_is_asked_at_once_and_its_relation_is_learned():
    labelled = dict(notes(10, dose_apart=True))
    new_task(list(labelled), TYPES)
    with Marker() as person:
        person.add_structure()
        person.change("change_relation", "has dose", ["Drug"], ["Dose"], 2)
        for _ in range(9):
            asked = person.get("sentence")["sentence"]
            person.mark(asked, labelled[asked["text"]], chosen=asked["chosen"])

        def links_in(sentence):
            return [mark[3]["links"] for mark in sentence["suggested"] if mark[2] == "Drug" and mark[3:]]

        asked = once(lambda: person.get("sentence")["sentence"], links_in)
        assert links_in(asked) == [[[*labelled[asked["text"]][-1], "has dose"]]]
        assert len(person.get("document", id=person.get("sentence")["history"][0])["passages"]) == 1
