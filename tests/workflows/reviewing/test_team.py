"""Several annotators on one task."""

import json
import random
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from answering import Person, found, new_task
from fastapi.testclient import TestClient
from support import command, read_jsonl

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.learner.memory import Memory
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.team import is_shared

FILE = Path("task/corrections.jsonl")
LINES = [f"Then Zorblat met Quill at gate {number} for tea." for number in range(240)]
SHARED = [line for line in LINES if is_shared(line.replace(" ", ""))]
UNSHARED = [line for line in LINES if line not in SHARED]


class Colleague(Person):
    """Another browser on a person's server."""

    def __init__(self, server, name):
        self.client = TestClient(
            server.client.app, "http://localhost", headers={"Wiser-Annotator": quote(name)}
        )

    def next(self):
        return self.get("sentence")["sentence"]


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return new_task(LINES, ["A", "B"])


@pytest.fixture
def server(task):
    with Person() as person:
        yield person


def texts_by_annotator():
    texts = {}
    for answer in Answers(FILE).current:
        texts.setdefault(answer.annotator, []).append(answer.passage.text)
    return texts


def marks(sentence, key="suggested"):
    return {sentence["text"][start:end]: name for start, end, name in sentence[key] or []}


@pytest.mark.parametrize("servers", [1, 2])
def test_queues_meet_only_in_the_share(server, servers):
    with Person() as other_server:
        people = [Colleague(server, "Ana"), Colleague(other_server if servers == 2 else server, "李 Bén")]
        for _ in range(10):
            on_screen = [person.next() for person in people]
            for person, sentence in zip(people, on_screen, strict=True):
                person.answer(sentence)
    ana, ben = (texts_by_annotator()[name] for name in ("Ana", "李 Bén"))
    assert len(set(ana)) == len(set(ben)) == 10
    assert {*ana} & {*ben} == {*ana} & {*SHARED} == {ana[0], ana[5]} == {ben[0], ben[5]}


def test_a_server_that_stops_gives_its_sentences_back(server):
    with Person() as other_server:
        ana = Colleague(other_server, "Ana")
        ana.answer(ana.next())
        on_screen = ana.next()["id"]
        assert server.get("sentence")["sentence"]["id"] != on_screen
    assert not list(Path("task").glob(".*.screens"))


def test_files_that_were_made_apart_merge_and_repeated_lines_count_once(task):
    wiser_ext.write_documents(
        [Document(str(n), line.split(), spans=[]) for n, line in enumerate(LINES)], "gold.jsonl"
    )
    contents = [
        wiser_ext.simulate_review(task, "gold.jsonl", 10, f"{name}.jsonl", annotator=name).read_text()
        for name in ("ana", "ben")
    ]
    FILE.write_text("".join(contents * 2))
    ana, ben = texts_by_annotator().values()
    assert len(ana) == len(ben) == 10
    assert len({*ana} & {*ben} & {*SHARED}) == 2 and len({*ana} & {*ben}) <= 4


@pytest.mark.parametrize("is_labelled_again", [False, True])
def test_nothing_shows_or_learns_from_a_colleagues_answer_in_the_share(task, is_labelled_again):
    with Person() as server:
        ana = Colleague(server, "Ana")
        before = Colleague(server, "Ben").next()
        for line, name in zip(SHARED[1:7], "AAAAAB", strict=True):
            ana.answer(line, {"Zorblat": name})
        ana.answer(before["text"], {"Zorblat": "A"})
    if is_labelled_again:
        wiser_ext.label(task)
    with Person() as server:
        ben = Colleague(server, "Ben")
        assert ben.next() == before and before["chosen"] == "shared" and not before["suggested"]
        assert not ben.open(UNSHARED[0])["suggested"] and not server.open(before["text"])["suggested"]
        assert not any(
            result["isCorrected"] for result in ben.get("search", query=before["text"])["sentences"]
        )
        assert ben.get("quality")["contradictions"] == [] and ben.get("sentence")["history"] == []
        assert marks(Colleague(server, "Ana").open(before["text"]), "answer") == {"Zorblat": "A"}
        Colleague(server, "Ana").answer(UNSHARED[1], {"Quill": "B"})
        assert marks(ben.next()) == {"Quill": "B"}


def test_a_joined_answer_hides_only_its_shared_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = next(
        line for number in range(9) if not is_shared((line := f"Oslo is far {number}.").replace(" ", ""))
    )
    new_task([f"{other} {SHARED[0]}"], ["A", "B"])
    with Person() as server:
        ana, ben = Colleague(server, "Ana"), Colleague(server, "Ben")
        ana.answer(
            ana.get("sentence", id=ana.open(other)["id"], join=1)["sentence"], {"Oslo": "A", "Quill": "B"}
        )
        shown = marks(ben.get("sentence", id=ben.open(other)["id"], join=1)["sentence"])
        assert shown["Oslo"] == "A"
        assert "B" not in shown.values()  # The learner may have guesses of the type that it has seen.
        assert ben.next()["text"] == SHARED[0]


def test_versions_undo_skips_and_history_are_each_persons_own(server):
    ana, ben = Colleague(server, "Ana"), Colleague(server, "Ben")
    earlier = ben.open(UNSHARED[0])
    ana.answer(UNSHARED[0], {"Zorblat": "A"})
    shown = ben.open(UNSHARED[0])
    assert (marks(shown), shown["version"], shown["colleagues"]["answered"]) == (
        {"Zorblat": "A"},
        None,
        ["Ana"],
    )
    ben.undo(shown)
    ben.answer(earlier, {"Zorblat": "B"})
    assert [marks(person.open(UNSHARED[0]), "answer") for person in (ana, ben)] == [
        {"Zorblat": "A"},
        {"Zorblat": "B"},
    ]
    ana.undo(ana.open(UNSHARED[0]))
    assert texts_by_annotator() == {"Ben": [UNSHARED[0]]}
    skipped = ana.next()
    ana.post("skip", id=skipped["id"], skipped=True)
    progress = [person.get("sentence") for person in (ana, ben)]
    assert [(told["skipped"], told["own"], told["history"]) for told in progress] == [
        (1, 0, []),
        (0, 1, [shown["id"]]),
    ]
    assert progress[0]["sentence"]["id"] != skipped["id"] == progress[1]["sentence"]["id"]


def test_a_new_type_brings_back_a_persons_own_shared_sentences(server):
    ana, ben = Colleague(server, "Ana"), Colleague(server, "Ben")
    ana.answer(SHARED[0], {"Zorblat": "A"})
    ana.post("types", text="C")
    assert ben.get("sentence", rechecks=True)["sentence"] is None
    again = ana.get("sentence", rechecks=True)["sentence"]
    assert (again["text"], again["types"]) == (SHARED[0], ["C"])
    ana.answer(again, {"Quill": "C"})
    assert marks(ana.open(SHARED[0]), "answer") == {"Zorblat": "A", "Quill": "C"}
    assert ana.get("sentence")["rechecks"] == 0


def test_a_settlement_outranks_and_keeps_the_answers_and_is_blind_until_asked_for(server):
    ana, ben, cem = (Colleague(server, name) for name in ("Ana", "Ben", "Cem"))
    text = ana.next()["text"]
    ana.answer(text, {"Zorblat": "A", "Quill": "A"})
    ben.answer(text, {"Zorblat": "A", "Quill": "B"})
    assert cem.get("difference") == {"passage": None, "number": 1, "open": 0, "withheld": 1}
    assert [kind["examples"] for kind in cem.get("agreement")["kinds"]] == [[]] and cem.next()["text"] == text
    assert ana.get("agreement")["overall"] == wiser_ext.agreement("task")["overall"]
    cem.post("reveal")
    passage = cem.get("difference")["passage"]
    assert cem.next()["text"] != text and marks(passage, "agreed") == {"Zorblat": "A"}
    assert [side["annotators"] for side in passage["answers"]] == [["Ana"], ["Ben"]]
    given = {"id": passage["id"], "spans": passage["answers"][0]["spans"], "types": passage["types"]}
    version = cem.post("settle", **given, seen=None)["version"]
    assert ben.post("settle", **given, seen=ben.open(text)["version"]) == {"conflict": True}
    ben.answer(text, {"Quill": "B"})
    assert ben.open(text)["colleagues"]["settled"] == ["Cem"] and ana.get("difference")["open"] == 0
    wiser_ext.label("task")
    assert list(filter(None, found(checked=True).values())) == [[("Zorblat", "A"), ("Quill", "A")]]
    cem.post("answer", id=passage["id"], spans=None, suggested=[], seen=version, chosen="searched")
    assert ana.get("difference")["open"] == 1 and set(texts_by_annotator()) == {"Ana", "Ben"}


def test_one_person_without_a_name_gets_no_share_and_no_file(server):
    for _ in range(6):
        server.answer(server.get("sentence")["sentence"])
    assert {line["chosen"] for line in read_jsonl(FILE)} <= {"disputed", "random"}
    assert not server.get("sentence")["hasColleagues"] and not list(Path("task").glob(".*.screens"))
    assert not any("annotator" in line for line in read_jsonl(FILE))


@pytest.mark.parametrize("name", [" ", "a" * 81, "a\x00b"])
def test_a_bad_name_is_refused(server, name):
    assert "name has 1 to 80" in Colleague(server, name).client.get("/api/sentence").json()["error"]


def test_a_line_torn_at_any_byte_costs_no_other_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = ["Ilse aß.", '東京 "x" 🙂', "Odo left."]
    new_task(texts, ["A"])
    with Person() as server:
        for text in texts:
            Colleague(server, "Zoë").answer(text, {text[:2]: "A"})
    first, torn, last = FILE.read_bytes().splitlines(keepends=True)
    last_answer = Answers(FILE).current[-1]
    for length in range(1, len(torn)):
        kept = texts[: 2 if length == len(torn) - 1 else 1]
        FILE.write_bytes(first + torn[:length])
        answers = Answers(FILE)
        assert [answer.passage.text for answer in answers.current] == kept
        FILE.write_bytes(first + torn[:length] + last)  # A colleague's file is appended.
        assert [answer.passage.text for answer in answers.current] == [*kept, texts[2]]
        if length < 40 or length % 20 == 0:
            FILE.write_bytes(first + torn[:length])
            answers.add(last_answer)
            assert FILE.read_bytes() == first + last
    FILE.write_text('{"text": "Odo left.", "spans": []')
    with pytest.raises(DataError, match="line 1: not valid JSON"):
        Answers(FILE).marked_types()


def test_a_line_that_is_copied_under_another_name_takes_nobodys_place(server):
    Colleague(server, "Ana").answer(UNSHARED[0])
    FILE.write_text(FILE.read_text() + FILE.read_text().replace('"Ana"', '"Ben"'))
    ben = Colleague(server, "Ben")
    assert set(texts_by_annotator()) == {"Ana", "Ben"}
    ben.undo(ben.open(UNSHARED[0]))
    assert set(texts_by_annotator()) == {"Ana"}


def test_eight_servers_that_are_killed_lose_no_answer_and_give_none_to_another(task):
    def answer_until_killed(number, process):
        name = f"person {number}"
        address = re.search(r"http\S+", process.stdout.readline())[0]
        everyone_is_there.wait()
        saved = []
        with httpx.Client(base_url=address, timeout=120) as client:
            try:
                while sentence := client.get("api/sentence").json()["sentence"]:
                    if len(saved) == 3 + number % 3:
                        threading.Timer(random.Random(number).uniform(0, 0.05), process.kill).start()
                    given = {key: sentence[key] for key in ("id", "suggested", "chosen")}
                    spans = [[0, 1 + number % 4, "AB"[number // 4]]]  # They tell who has sent them.
                    assert client.post("api/answer", json=given | {"spans": spans, "seen": None}).json()[
                        "version"
                    ]
                    saved.append((name, sentence["text"]))
            except httpx.TransportError:
                pass
        return saved

    everyone_is_there = threading.Barrier(8, timeout=120)
    with ExitStack() as stack:
        processes = []
        for number in range(8):
            arguments = command("wiser", "review", task, "--port", 0, "--annotator", f"person {number}")
            processes.append(
                stack.enter_context(subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True))
            )
            stack.callback(processes[-1].kill)
        with ThreadPoolExecutor(8) as pool:
            saved = {pair for pairs in pool.map(answer_until_killed, range(8), processes) for pair in pairs}
    answers = Answers(FILE).current
    assert len(saved) >= 24 and saved <= {(answer.annotator, answer.passage.text) for answer in answers}
    for answer in answers:
        (mark,) = answer.annotations
        assert answer.annotator == f"person {4 * 'AB'.index(mark.type) + mark.end - 1}"
    unshared = [answer.passage.text for answer in answers if answer.passage.text not in SHARED]
    assert len(unshared) == len(set(unshared))
    with Person() as person:
        assert person.get("sentence")["corrected"] == len({answer.passage.text for answer in answers})


def test_a_session_that_went_on_stands_as_one_that_starts_afresh(server):
    chance = random.Random(0)
    people = [server, Colleague(server, "Ana"), Colleague(server, "Ben")]
    lines = [*SHARED[:3], *UNSHARED[:5]]
    for _ in range(30):
        person = chance.choice(people)
        sentence = person.open(chance.choice(lines))
        if chance.random() < 0.15:
            person.undo(sentence)
        else:
            person.answer(sentence, {chance.choice(["Zorblat", "Quill"]): chance.choice("AB")})

    def state_for(person):
        progress = person.get("sentence", id=person.open(lines[0])["id"])
        answers = [person.open(line)["answer"] for line in lines]
        return json.dumps(
            [answers, person.get("difference"), *map(progress.get, ("corrected", "own", "history"))]
        )

    with Person() as afresh:
        others = [afresh, Colleague(afresh, "Ana"), Colleague(afresh, "Ben")]
        assert list(map(state_for, people)) == list(map(state_for, others))


@pytest.mark.parametrize("seed", range(5))
def test_an_extended_memory_is_that_of_all_the_answers(seed):
    chance = random.Random(seed)
    answers = []
    for number in range(40):
        start = chance.randrange(4)
        spans = [Span(start, start + chance.randint(1, 2), chance.choice("AB"))][: chance.randrange(2)]
        answers.append(
            Document(str(number), chance.choices(["a", "b", "c", "A", "d", "e"], k=6), spans=spans)
        )
    for count in range(0, 40, 3):
        earlier, new = answers[:count], answers[count : count + 2]
        assert Memory.of(earlier).extended(earlier, new).counts == Memory.of([*earlier, *new]).counts
