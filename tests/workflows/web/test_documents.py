"""Whole documents in the review's server, and one answer for every use of a string."""

from pathlib import Path

import pytest
from answering import Person, new_task, write_text
from support import read_jsonl

import wiser_ext
from wiser_ext.workflows.reviewing import stretches
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.standing import Standing
from wiser_ext.workflows.reviewing.team import is_shared

CORRECTIONS = Path("task/corrections.jsonl")
TYPES = ["Drug", "Ill"]
RULES = 'drugs = DictionaryMatcher("drugs", ["aspirin"], i_label="Drug")'
SENTENCES = ["Ann takes aspirin for gout.", "Her gout is better now.", "Aspirin 😀 helps with gout pain."]
VISITS = [f"Patient {number} has gout today." for number in range(40)]
TEXT = {"ann": " ".join(SENTENCES), "visits": " ".join(VISITS), "other": "No gouty go ut here. Gout came."}


@pytest.fixture
def person(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_task(TEXT, TYPES, RULES)
    with Person() as person:
        yield person


def speak_as(person, name):
    person.client.headers["Wiser-Annotator"] = name


def opened(person, name):
    (summary,) = person.get("documents", name=name)["documents"]
    return person.get("document", id=summary["id"])


def statuses(person):
    return {summary["name"]: summary["status"] for summary in person.get("documents")["documents"]}


def strings(passage, kind):
    return {passage["text"][start:end]: label for start, end, label in passage[kind]}


def marked(passage, marks):
    text = passage["text"]
    spans = [[text.index(words), text.index(words) + len(words), label] for words, label in marks.items()]
    return {"id": passage["id"], "spans": spans, "suggested": passage["guesses"], "seen": passage["version"]}


def edit(person, passage, marks, types=TYPES):
    return person.post("document/answers", passages=[marked(passage, marks)], chosen="read", types=types)


def finish(person, name, marks=None, types=TYPES):
    """Each open passage gets those of `marks` that it has."""
    passages = [
        marked(passage, {words: label for words, label in (marks or {}).items() if words in passage["text"]})
        for passage in opened(person, name)["passages"]
        if not passage["isAnswered"]
    ]
    return person.post("document/answers", passages=passages, chosen="finished", types=types)


def gold():
    wiser_ext.convert("task", "gold.jsonl")
    return {
        document.id: [(document.text_of(span), span.label) for span in document.spans]
        for document in wiser_ext.read_documents("gold.jsonl")
    }


def test_a_document_tells_spans_in_force_from_suggestions(person):
    person.answer(SENTENCES[1], {"gout": "Ill"})
    document = person.get("document", id=person.open(SENTENCES[2])["id"])
    first, second, _ = passages = document["passages"]
    assert [passage["text"] for passage in passages] == SENTENCES and document["place"] == 2
    assert (strings(first, "marks"), strings(first, "guesses")) == ({}, {"aspirin": "Drug", "gout": "Ill"})
    assert (strings(second, "marks"), second["guesses"], second["isAnswered"]) == ({"gout": "Ill"}, [], True)
    reply = person.post("document/suggestions", document=first["id"], ids=[first["id"]])
    assert strings(reply["passages"][0], "guesses")["gout"] == "Ill" and reply["status"] == "begun"


def test_an_edit_is_on_disk_as_an_answer_on_its_sentence_and_can_be_undone(person):
    reply = edit(person, opened(person, "ann")["passages"][2], {"gout pain": "Ill", "spirin": "Drug"})
    (line,) = read_jsonl(CORRECTIONS)
    assert line["text"] == SENTENCES[2]
    passage = opened(person, "ann")["passages"][2]
    assert strings(passage, "marks") == {"spirin": "Drug", "gout pain": "Ill"}
    assert [passage["version"]] == reply["versions"] == [person.open(SENTENCES[2])["version"]]
    second = edit(person, passage, {})
    assert opened(person, "ann")["passages"][2]["marks"] == []
    person.post("take-back", answers=second["answers"])
    assert opened(person, "ann")["passages"][2] == passage


def test_finishing_saves_just_what_was_sent_and_gives_gold(person):
    edit(person, opened(person, "ann")["passages"][1], {"gout": "Ill"})
    reply = finish(person, "ann", {"gout pain": "Ill"})
    assert statuses(person) == {"ann": "finished", "visits": "new", "other": "new"}
    assert person.get("documents", status="finished")["count"] == 1
    assert gold() == {"ann": [("gout", "Ill"), ("gout pain", "Ill")]}
    assert [person.open(text)["text"] for text in SENTENCES] == SENTENCES
    assert opened(person, "ann")["finishing"] == reply["answers"]
    person.post("take-back", answers=reply["answers"])
    assert [passage["isAnswered"] for passage in opened(person, "ann")["passages"]] == [False, True, False]


def test_a_type_that_the_page_did_not_have_stays_unchecked(person):
    person.post("types", text="Dose")
    finish(person, "ann")
    assert statuses(person)["ann"] == "unchecked"
    finish(person, "ann", types=[*TYPES, "Dose"])
    assert statuses(person)["ann"] == "finished"


@pytest.mark.parametrize("fault", [{"seen": "stale"}, {"spans": [[0, 99, "Ill"]]}, {"spans": [[0, 3, "No"]]}])
def test_one_refused_passage_saves_none(person, fault):
    first, second, _ = opened(person, "ann")["passages"]
    body = {"passages": [marked(first, {}), marked(second, {}) | fault], "chosen": "finished", "types": TYPES}
    assert person.client.post("/api/document/answers", json=body).status_code == 422
    assert not CORRECTIONS.exists()


def test_a_finished_document_keeps_its_answers_when_it_is_edited(person):
    finish(person, "visits", {"gout": "Ill"})
    edited = ["A new opening came.", *VISITS[:20], "Patient 20 has gout again today.", *VISITS[21:]]
    write_text(TEXT | {"visits": " ".join(edited)})
    with Person() as later:
        passages = opened(later, "visits")["passages"]
    assert [strings(passage, "marks") for passage in passages] == [{}, *[{"gout": "Ill"}] * len(VISITS)]
    assert [passage["text"] for passage in passages if not passage["isAnswered"]] == [edited[0], edited[21]]


def test_a_span_may_run_from_one_sentence_into_the_next(person):
    first, second, _ = opened(person, "ann")["passages"]
    edit(person, person.get("document/joined", first=first["id"], last=second["id"]), {"gout. Her": "Ill"})
    joined, _ = opened(person, "ann")["passages"]
    assert strings(joined, "marks") == {"gout. Her": "Ill"}


def test_surroundings_stay_within_the_document(person):
    person.answer(VISITS[0], {"gout": "Ill"})
    sides = person.get("surroundings", id=person.open(VISITS[1])["id"])
    assert [(passage["text"], strings(passage, "marks")) for passage in sides["before"]] == [
        (VISITS[0], {"gout": "Ill"})
    ]
    assert [passage["text"] for passage in sides["after"]] == VISITS[2:6]


@pytest.mark.parametrize("stretch", [30, 600])
def test_nobody_is_shown_a_colleagues_answer_in_the_share(person, monkeypatch, stretch):
    monkeypatch.setattr(stretches, "_TOKENS_OF_A_STRETCH", stretch)
    shared = [text for text in VISITS if is_shared(text.replace(" ", ""))]
    assert shared
    speak_as(person, "ada")
    saved = finish(person, "visits", {text.removesuffix(" gout today."): "Ill" for text in shared})
    speak_as(person, "bob")
    passages = opened(person, "visits")["passages"]
    assert [passage["text"] for passage in passages if not passage["isAnswered"]] == shared
    around = person.get("surroundings", id=passages[VISITS.index(shared[-1]) - 1]["id"])["after"]
    uses = person.get("uses", text=shared[0].removesuffix(" gout today."))["uses"]
    for shown in [*(passage for passage in passages if passage["text"] in shared), around[0], uses[0]]:
        assert shown["marks"] == []
    person.post("take-back", answers=saved["answers"])
    assert statuses(person)["visits"] == "finished"
    finish(person, "visits")
    assert statuses(person)["visits"] == "unsettled"


def test_stretches_say_the_same_as_the_whole_document(person, monkeypatch):
    speak_as(person, "ada")
    finish(person, "visits", {"gout": "Ill"})
    passages = opened(person, "visits")["passages"]
    joined = person.get("document/joined", first=passages[3]["id"], last=passages[9]["id"])
    edit(person, joined, {"today. Patient 5": "Drug"})
    edit(person, passages[30], {"today": "Drug"})
    speak_as(person, "bob")
    edit(person, opened(person, "visits")["passages"][20], {})
    review = Review("task", None)
    sentences = review.sentences()
    answers = review.answers.current
    whole = Standing(sentences)
    whole.tell(answers)
    monkeypatch.setattr(stretches, "_TOKENS_OF_A_STRETCH", 20)
    stretched = Standing(sentences)
    for count in (20, 40, 41, 42, 43):
        stretched.tell(answers[:count])

    def said(standing):
        return (
            [(answered.start, answered.answer, answered.sentence.verdict) for answered in standing.sentences],
            [standing.verdict_on(sentence, "bob") for sentence in sentences.all],
            [standing.history_of(name) for name in ("ada", "bob")],
            [standing.answered, standing.hidden, standing.disputed()],
        )

    assert said(stretched) == said(whole) and whole.disputed()


def test_uses_are_whole_words(person):
    assert person.get("uses", text="gout")["count"] == 43
    assert person.get("uses", text=" GOUT ", any_case=True)["uses"][-1]["text"] == "Gout"
    (use,) = person.get("uses", text="gout  pain")["uses"]
    assert (use["before"], use["text"], use["after"]) == ("Aspirin 😀 helps with ", "gout pain", ".")
    assert person.get("uses", text=" ")["count"] == person.get("uses", text="has g")["count"] == 0


def test_one_action_marks_retypes_or_removes_the_chosen_uses_and_nothing_else(person):
    person.answer(SENTENCES[0], {"aspirin": "Drug", "gout": "Drug"})
    first, _, third, *_ = [use["id"] for use in person.get("uses", text="gout")["uses"]]
    before = opened(person, "ann")
    reply = person.post("uses", ids=[first, third], type="Ill", types=TYPES)
    passages = opened(person, "ann")["passages"]
    expected = [{"aspirin": "Drug", "gout": "Ill"}, {}, {"gout": "Ill"}]
    assert [strings(passage, "marks") for passage in passages] == expected
    assert [passage["isAnswered"] for passage in passages] == [True, False, False]
    assert person.open(SENTENCES[2])["answer"] is None and person.get("sentence")["corrected"] == 1

    removal = person.post("uses", ids=[first, third], type=None, types=TYPES)
    passages = opened(person, "ann")["passages"]
    assert [strings(passage, "marks") for passage in passages] == [{"aspirin": "Drug"}, {}, {}]
    assert "gout" not in strings(passages[2], "guesses")
    person.post("take-back", answers=[*reply["answers"], *removal["answers"]])
    assert opened(person, "ann") == before


def test_a_use_inside_a_longer_span_is_told_and_never_breaks_it(person):
    person.answer(SENTENCES[2], {"gout pain": "Ill"})
    use = person.get("uses", text="gout")["uses"][2]
    assert use["marks"] == [[0, 9, "Ill", "gout pain"]]
    reply = person.client.post("/api/uses", json={"ids": [use["id"]], "type": "Drug", "types": TYPES})
    assert reply.status_code == 422 and len(read_jsonl(CORRECTIONS)) == 1


def test_a_marked_string_neither_begins_a_document_nor_cuts_a_longer_suggestion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_task(TEXT, TYPES, 'ills = DictionaryMatcher("ills", ["gout pain"], i_label="Ill")')
    with Person() as person:
        person.post("uses", ids=[person.get("uses", text="gout")["uses"][0]["id"]], type="Ill", types=TYPES)
        guesses = [strings(passage, "guesses") for passage in opened(person, "ann")["passages"]]
        assert guesses == [{}, {"gout": "Ill"}, {"gout pain": "Ill"}]
        assert statuses(person)["ann"] == "new"
