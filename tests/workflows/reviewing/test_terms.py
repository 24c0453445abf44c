"""The terms that the review page suggests, and the verdicts on them."""

import time
from pathlib import Path

import numpy as np
import pytest
from answering import Person, new_task

import wiser_ext
from wiser_ext.analysis import suggestions
from wiser_ext.answers.review_state import read_state

DRUGS = ["aspirin", "metformin", "warfarin"]
UNLISTED = {"zorbafen": "Drug", "quinax": "Drug", "ague": "Ill"}
TAKES = [f"She takes {drug} daily." for drug in DRUGS]
TEXT = [*TAKES, "His gout is back.", "So much zorbafen was found.", "Was it quinax?", "An ague came."]
RULES = f"""
drugs = DictionaryMatcher("drugs", {DRUGS}, i_label="Drug")
ills = DictionaryMatcher("ills", ["gout"], i_label="Ill")
"""


@pytest.fixture(autouse=True)
def known_scores(tmp_path, monkeypatch):
    """In place of the encoder, just the unlisted words read like entities."""

    def by_text(documents, votes, _language):
        tags = ["O", *votes.entity_types]
        words = [word for document in documents for word in document.tokens]
        return np.array([[float(UNLISTED.get(word, "O") == tag) for tag in tags] for word in words])

    monkeypatch.setattr(suggestions, "_text_probabilities", by_text)
    monkeypatch.chdir(tmp_path)


def waiting(person):
    return {term["text"]: term["type"] for term in person.get("terms")}


def files():
    accepted = wiser_ext.read_terms("task/accepted_terms.tsv")
    return accepted, read_state(Path("task/corrections.jsonl"))["rejected_terms"]


def test_a_task_without_rules_has_the_same_terms_after_a_restart():
    new_task(TEXT, ["Drug", "Ill"])
    with Person() as person:
        for sentence, drug in zip(TAKES, DRUGS, strict=True):
            person.answer(sentence, {drug: "Drug"})
        person.answer("His gout is back.", {"gout": "Ill"})
    suggested = {term.text: term.type for term in wiser_ext.suggest("task")}
    assert suggested
    for _ in range(2):
        with Person() as person:
            assert waiting(person) == suggested


def test_a_term_that_was_answered_as_no_entity_is_not_suggested():
    new_task(TEXT, ["Drug", "Ill"], RULES)
    with Person() as person:
        assert waiting(person) == UNLISTED
        person.answer("Was it quinax?")
        person.answer(person.open("An ague came.") | {"types": ["Drug"]})
        assert set(waiting(person)) == {"zorbafen", "ague"}
    assert "quinax" not in {term.text for term in wiser_ext.suggest("task")}


def test_terms_have_their_types_present_names():
    new_task(TEXT, ["Drug", "Ill"], RULES)
    with Person() as person:
        assert waiting(person) == UNLISTED
        person.post("types", text="Drug", action="rename", to="Medicine")
        person.post("types", text="Ill", action="remove")
        assert waiting(person) == {"zorbafen": "Medicine", "quinax": "Medicine"}
        assert person.post("terms", text="quinax", type="Drug") == {"type": "Medicine"}
        assert person.client.post("/api/terms", json={"text": "ague", "type": "Ill"}).status_code == 422
    assert files() == ([("quinax", "Medicine")], [])


def test_the_first_verdict_stands_until_it_is_undone():
    new_task(TEXT, ["Drug", "Ill"], RULES)
    Path("task/accepted_terms.tsv").write_text('term\ttype\n"a ""b"""\tIll\n')
    earlier = [('a "b"', "Ill")]
    with Person() as person:
        person.post("terms", text="quinax", type="Drug")
        assert person.post("terms", text="Quinax", type=None) == {"type": "Drug"}
        assert files() == ([*earlier, ("quinax", "Drug")], [])
        person.post("terms/undo", text="quinax")
        assert files() == (earlier, []) and waiting(person) == UNLISTED
        person.post("terms", text="quinax", type=None)
        assert person.post("terms", text="quinax", type="Drug") == {"type": None}
        assert files() == (earlier, ["quinax"]) and "quinax" not in waiting(person)
        person.post("terms/undo", text="quinax")
        assert files() == (earlier, []) and waiting(person) == UNLISTED


def test_the_answers_propose_a_frequent_term_which_then_votes():
    names = ["Anna", "Emil", "Ines", "Otto"]
    answered = [f"We thank {name} today." for name in names]
    frequent = [f"We thank Ulla {when}." for when in ("again", "now", "warmly")]
    ambiguous = ["We thank Will again.", "We thank Will now.", "it will rain.", "so it will be."]
    new_task([*answered, *frequent, *ambiguous, "We thank Zoe once."], ["Person"])
    with Person() as person:
        for sentence, name in zip(answered, names, strict=True):
            person.answer(sentence, {name: "Person"})
        person.answer("it will rain.")
        while person.get("quality")["isScoring"]:
            time.sleep(0.05)
        (term,) = person.get("terms")
        assert (term["text"], term["type"], term["count"]) == ("Ulla", "Person", 3)
        assert term["examples"][0] in frequent
        person.post("terms", text="Ulla", type="Person")
    wiser_ext.label("task")
    votes = {
        one.text: one.tag_votes["accepted_terms"]
        for one in wiser_ext.read_documents("task/labels/train.parquet")
    }
    assert [text for text, spans in votes.items() if spans] == frequent
