"""The jobs of the review page, and the files that they make."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import pytest
from answering import Person, new_task
from filelock import FileLock
from python_calamine import CalamineWorkbook

import wiser_ext
from wiser_ext.answers.schema import Schema
from wiser_ext.core.progress import Tick, reported_to
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.label import label_and_compare
from wiser_ext.workflows.reviewing.pace import Pace

COLD = "The water was cold."
TEXT = [
    COLD,
    *(f"Patient {n} takes aspirin for a cold." for n in range(20)),
    *(f"Visit {n} was in Oslo because of gout." for n in range(20)),
]
DRUGS = "drugs = DictionaryMatcher('drugs', ['aspirin'], i_label='Drug')\n"
ILLS = "ills = DictionaryMatcher('ills', ['cold', 'gout'], i_label='Condition')\n"
PLACES = "places = RegexRule('places', 'Oslo', label='Place')\n"
# A rule that waits for ever in a job, and says which process that is.
WAITS = """
import os, pathlib, time
if pathlib.Path("wait").exists():
    pathlib.Path("worker.pid").write_text(f"{os.getpid()}\\n")
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def ended(person):
    return wait_for(lambda: (job := person.get("job"))["state"] != "running" and job)


def run(person, name):
    person.post("job", name=name)
    job = ended(person)
    assert job["state"] == "done", job
    return job


def waiting_worker():
    file = Path("worker.pid")
    return int(wait_for(lambda: file.exists() and file.read_text()))


def spreadsheet(person, name="entities.xlsx"):
    Path("downloaded.xlsx").write_bytes(person.client.get(f"/api/files/{name}").content)
    header, *rows = CalamineWorkbook.from_path("downloaded.xlsx").get_sheet_by_index(0).to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


def behind(person):
    return {file["name"]: " ".join(file["behind"]) for file in person.get("files")}


def test_deleting_a_rule_changes_only_that_rule():
    task = new_task(TEXT, rules=DRUGS + ILLS + PLACES)
    with Person() as person:
        (task / "rules.py").write_text(f"from wiser_ext import *\n{DRUGS}{PLACES}print('{{noise')")
        job = run(person, "label")
        assert job["changes"][0] == "ills: gone" and "{noise" in job["log"]
        assert [line.split(":")[0] for line in job["changes"][1:]] == ["Training spans lost"]
        assert person.open(COLD)["votes"] == []


def test_a_rule_has_changed_when_its_votes_have_and_not_when_the_shards_have():
    task = new_task(TEXT, rules=DRUGS + ILLS)

    def changed_rules(overrides):
        outcome = label_and_compare(Origin.of(task, overrides), task / "labels", force=False)
        return [line for line in outcome.changes or [] if not line.startswith("Training")]

    changed_rules({})
    assert changed_rules({"dataset_reader.shard_size": 300}) == []
    (task / "rules.py").write_text(f"from wiser_ext import *\n{DRUGS.replace('aspirin', 'takes')}{ILLS}")
    assert changed_rules({}) == ["drugs: changed, from 20 to 20 votes"]

    summary = json.loads((task / "labels/rules.json").read_text())
    for row in summary["rules"].values():
        row["digest"] = "0123456789abcdef"
    (task / "labels/rules.json").write_text(json.dumps(summary | {"format_version": 1}))
    assert changed_rules({}) == []


def test_a_job_that_is_killed_stopped_or_interrupted_says_so_after_a_restart():
    new_task(TEXT, rules=DRUGS + WAITS)
    endings = {
        "killed": lambda person, worker: os.kill(worker, signal.SIGKILL),
        "stopped": lambda person, worker: person.post("job", name=None),
        "interrupted": lambda person, worker: person.__exit__(),
    }
    for ending, end in endings.items():
        with Person() as person, Person() as other_server:
            Path("wait").touch()
            person.post("job", name="label")
            worker = waiting_worker()
            assert other_server.get("job")["state"] == "running"
            assert other_server.client.post("/api/job", json={"name": "train"}).status_code == 422
            end(person, worker)
            assert ended(person)["state"] == ending
            with pytest.raises(ProcessLookupError):
                os.kill(worker, 0)
        Path("wait").unlink()
        Path("worker.pid").unlink()
        with Person() as person:
            assert (person.get("job")["name"], person.get("job")["state"]) == ("label", ending)


def test_a_failed_job_gives_its_cause():
    task = new_task(TEXT, rules=DRUGS)
    with Person() as person:
        (task / "rules.py").write_text("no_such_name")
        person.post("job", name="label")
        job = ended(person)
        assert job["state"] == "failed" and "no_such_name" in job["error"]


def test_a_killed_server_ends_its_training_and_leaves_no_text_outside(tmp_path):
    holds_a_lock = """
import filelock, pathlib
if pathlib.Path("wait").exists():
    lock = filelock.FileLock("worker.lock").acquire()
"""
    new_task(TEXT, rules=DRUGS + holds_a_lock + WAITS)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with Person() as person:
        person.answer(COLD)
    command = [sys.executable, "-m", "wiser_ext", "review", "task", "--port", "0"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            client = httpx.Client(base_url=f"{address}api", timeout=60, trust_env=False)
            client.post("job", json={"name": "entities"}).raise_for_status()
            wait_for(lambda: client.get("job").json()["state"] != "running")
            Path("wait").touch()
            client.post("job", json={"name": "train"}).raise_for_status()
            waiting_worker()
        finally:
            server.kill()
    with FileLock("worker.lock", timeout=60):  # It is free once the worker has ended.
        assert [path for path in temporary.rglob("*") if path.is_file()] == []
    Path("wait").unlink()
    with Person() as person:
        assert (person.get("job")["name"], person.get("job")["state"]) == ("train", "interrupted")
        assert behind(person) == {"entities.xlsx": ""} and len(spreadsheet(person)) == 20


def test_a_killed_check_leaves_no_text_outside(tmp_path):
    # It ends the process at the last moment, when the labels are written.
    code = """
import os
from wiser_ext.commands import main
from wiser_ext.taggers.training import labelling
label = labelling.label_for_training
labelling.label_for_training = lambda *given, **named: os._exit(9 if label(*given, **named) else 1)
main.main()
"""
    new_task(TEXT, rules=DRUGS)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    assert subprocess.call([sys.executable, "-c", code, "check", "task"], env=environment) == 9
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


def test_each_download_says_what_it_was_made_from_and_when_it_is_behind():
    reads_a_file = """
from pathlib import Path
more = DictionaryMatcher("more", Path(__file__).with_name("more.txt"), i_label="Drug")
"""
    task = new_task(TEXT, ["Drug", "Condition"], rules=DRUGS + ILLS + reads_a_file)
    (task / "more.txt").write_text("insulin\n")
    recipe = task / "recipe.libsonnet"
    recipe.write_text(recipe.read_text().replace("num_epochs: 2", "num_epochs: 6"))
    with Person() as person:
        assert person.get("files") == []
        person.answer(TEXT[2], {"aspirin": "Drug", "cold": "Condition"})
        run(person, "train")
        assert "words a second" in run(person, "distil")["changes"][-1]
        tagger, student = person.get("files")
        assert tagger["source"] == "Trained on your text, your rules and 1 answer."
        assert student["source"] == "Made from the tagger and 1 answer."
        assert "no score" in tagger["quality"] and re.search(r"teacher at F1 \d+", student["quality"])
        assert student["bytes"] == len(person.client.get("/api/files/student.tar.gz").content)
        current = {"model.tar.gz": "", "student.tar.gz": ""}
        assert behind(person) == current

        person.answer(TEXT[1], {"aspirin": "Drug"})
        assert behind(person) == dict.fromkeys(current, "The answers have changed.")
        person.undo(person.open(TEXT[1]))
        person.post("types", text="Drug", action="describe", to="A medicine.")
        assert behind(person) == current

        for file, addition, reason in (
            (task / "rules.py", PLACES, "The rules or their terms have changed."),
            (task / "more.txt", "heparin\n", "The rules or their terms have changed."),
            (task / "accepted_terms.tsv", "heparin\tDrug\n", "The rules or their terms have changed."),
            (Path("text.jsonl"), '{"text": "One more."}\n', "The text has changed."),
        ):
            content = file.read_text()
            file.write_text(content + addition)
            assert behind(person)["model.tar.gz"] == reason and behind(person)["student.tar.gz"]
            file.write_text(content)
        assert behind(person) == current

        for action in ("remove", "add"):
            person.post("types", text="Condition", action=action)
            assert bool(behind(person)["model.tar.gz"]) == (action == "remove")
        person.post("types", text="Place")
    with Person() as person:
        assert behind(person) == dict.fromkeys(current, "The types have changed.")


def test_the_spreadsheet_and_the_trial_of_a_plain_run_obey_the_answers_as_they_are_now():
    task = new_task(TEXT, rules=DRUGS + ILLS)
    config = Origin.of(task).as_written()
    for key in ("corrections", "schema"):
        del config["dataset_reader"][key]
    wiser_ext.train(config, "run", {"trainer.num_epochs": 6})
    with Person("run") as person:
        assert behind(person) == {"model.tar.gz": ""}
        assert person.post("tag", text=COLD) == [[14, 18, "Condition"]]
        person.answer(COLD, {"water": "Drug"})
        person.post("types", text="Drug", action="rename", to="Substance")
        assert person.post("tag", text=COLD) == [[4, 9, "Substance"]]
        assert "The answers have changed." in behind(person)["model.tar.gz"]

        run(person, "entities")
        found = [(row["text"], row["type"]) for row in spreadsheet(person)]
        assert found[:2] == [("water", "Substance"), ("aspirin", "Substance")]
        assert found.count(("cold", "Condition")) == 20
        person.undo(person.open(COLD))
        assert person.post("tag", text=COLD) == [[14, 18, "Condition"]]
        assert behind(person)["entities.xlsx"] == "The answers have changed."


def test_a_redacted_copy_leaves_the_types_that_were_unticked_and_falls_behind():
    new_task(TEXT, rules=DRUGS + ILLS)
    with Person() as person:
        person.post("job", name="redact", redaction={"shown": ["Condition"]})
        assert ended(person)["state"] == "done"
        with zipfile.ZipFile(io.BytesIO(person.client.get("/api/files/redacted.zip").content)) as copies:
            assert "Patient 3 takes [Drug] for a cold." in copies.read("text.jsonl").decode()
        person.answer(COLD)
        assert behind(person) == {"redacted.zip": "The answers have changed."}


def test_the_table_of_documents_is_behind_once_a_type_has_values():
    task = new_task(TEXT, rules=DRUGS + ILLS)
    with Person() as person:
        run(person, "documents")
        rows = spreadsheet(person, "documents.xlsx")
        assert rows and all((row["Condition"] == "cold") == ("cold" in row["text"]) for row in rows)
        assert behind(person) == {"documents.xlsx": ""}
        Schema.load(task / "schema.json").knowing(["Drug"]).with_value("Drug", "number").save(
            task / "schema.json"
        )
        assert behind(person) == {"documents.xlsx": "The way that values are read has changed."}


@pytest.mark.parametrize("trainer", [{}, {"trainer.type": "relabelling", "trainer.rounds": 1}])
def test_training_declares_the_steps_of_all_its_stages(trainer):
    task = new_task(TEXT, rules=DRUGS + ILLS)
    with Person() as person:
        person.answer(COLD)
    ticks = []
    with reported_to(ticks.append):
        wiser_ext.train(task, overrides=trainer)
    left = [tick.total - tick.done + tick.later for tick in ticks if tick.later is not None and tick.done]
    assert left == list(reversed(range(2 * 10 * (2 if trainer else 1) + 6)))


def test_the_bar_and_the_time_are_those_of_the_whole_run():
    now = 0.0
    pace = Pace(lambda: now)
    pace.after(Tick("Encoding", 0, 4, None))
    now = 20.0
    assert pace.after(Tick("Encoding", 1, 4, None))["left"] == "at least 60 s"
    shown = []
    for later in (150, 100, 50, 0):
        for done in range(1, 51):
            now += 1
            shown.append(pace.after(Tick("Epoch", done, 50, later)))
        assert pace.after(Tick("Scoring", 1, 9, None)) == shown[-1]
    shares = [progress["share"] for progress in shown[3:]]
    assert shares == sorted(shares) and 0.9 < shares[-1] < 1
    assert 100 <= shown[99]["seconds"] <= 115 and shown[99]["share"] == pytest.approx(0.52, abs=0.03)
    assert (shown[-1]["step"], shown[-1]["left"]) == ("Scoring and saving", None)
