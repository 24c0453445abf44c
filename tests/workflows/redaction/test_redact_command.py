import json
import random
import re
import shutil
from pathlib import Path

import pytest
from answering import new_task
from support import read_jsonl, run_quickly

import wiser_ext
from wiser_ext.core.errors import WiserError
from wiser_ext.learner.held_out import HELD_OUT_FILE

SENTENCES = [
    "We met {} on the ward.",
    "The letter was signed by {} last week.",
    "Please call {} about the results.",
    "Nothing new was found in the scan of bed {number}.",
]


def notes(count, seed):
    """Records with gold, in which no name comes twice."""
    chance = random.Random(seed)
    records = []
    for number in range(count):
        name = "".join(chance.choice("bdfklmnrstvz") + chance.choice("aeiou") for _ in range(3)).title()
        text = SENTENCES[number % len(SENTENCES)].format(name, number=number)
        spans = [
            {"start": use.start(), "end": use.end(), "label": "Person"} for use in re.finditer(name, text)
        ]
        records.append({"text": text, "spans": spans})
    return records


def write_records(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """A folder with a task of 60 simulated answers, its tagger and its student, and a new text."""
    folder = tmp_path_factory.mktemp("redact")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        pool = notes(300, seed=0)
        new_task([record["text"] for record in pool], ["Person"])
        wiser_ext.simulate_review("task", write_records("gold.jsonl", pool), 60)
        shutil.copytree("task", "untrained")
        wiser_ext.train("task")
        wiser_ext.distil("task", "text.jsonl")
        Path("new.txt").write_text("\n".join(record["text"] for record in notes(40, seed=1)))
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def names_left(copy):
    return [record for record in notes(40, seed=1) if record["spans"] and record["text"] in copy.read_text()]


def test_a_task_with_no_tagger_says_what_its_answers_vouch_for(answered, here):
    printed = run_quickly("wiser", "redact", answered / "untrained", answered / "new.txt", "-s", "out").stdout
    assert not names_left(here / "out/new.txt")
    assert "We met [Person] on the ward." in (here / "out/new.txt").read_text()
    report = json.loads((here / "out-private/report.json").read_text())
    mentions = report["held_out_mentions"]
    assert report["held_out_sentences"] == 30 and 15 < mentions < 30
    assert report["lower_bound"] < report["recall"] <= mentions / (mentions + 1)
    assert report["mentions_needed"] >= 49 - mentions
    assert "too few to show 98%" in printed and f"{report['answers_needed']} more random answers" in printed
    assert "anonym" not in (printed + json.dumps(report)).lower()
    assert [path.name for path in (here / "out").iterdir()] == ["new.txt"]


@pytest.mark.parametrize("model", ["tagger", "student", "export"])
def test_a_shared_model_carries_what_it_vouches_for_as_numbers(answered, here, model):
    shared = here / "shared.tar.gz"
    if model == "export":
        pytest.importorskip("onnxruntime")
        wiser_ext.export(answered / "task", shared := here / "export", to="onnx")
    else:
        shutil.copy(answered / "task" / model / "model.tar.gz", shared)
    report = wiser_ext.redact(shared, answered / "new.txt", "out", 0.9)
    assert report["held_out_sentences"] == 30
    assert 1 - len(names_left(here / "out/new.txt")) / 30 >= report["lower_bound"] > 0.5
    stored = json.dumps(wiser_ext.load_tagger(shared).held_out().stored()["sentences"])
    assert set(re.findall('"(.*?)"', stored)) == {"Person"}


def test_a_tagger_is_also_judged_on_the_answers_after_its_training(answered, here):
    shutil.copytree(answered, here, dirs_exist_ok=True)
    wiser_ext.simulate_review("task", "gold.jsonl", 10)
    assert wiser_ext.redact("task", "new.txt", "out")["held_out_sentences"] == 35


def test_a_labelled_file_sets_the_threshold_but_not_where_it_was_answered(answered, here):
    unseen = write_records("unseen.jsonl", notes(80, seed=2))
    report = wiser_ext.redact(answered / "task", answered / "new.txt", "out", held_out=unseen)
    assert report["held_out_mentions"] == 60
    report = wiser_ext.redact(
        answered / "task", answered / "new.txt", "out", held_out=answered / "gold.jsonl"
    )
    assert report["held_out_sentences"] == 300 - 60
    with pytest.raises(WiserError, match="marks no entity"):
        wiser_ext.redact(answered / "task", answered / "new.txt", "out", held_out=answered / "new.txt")


def test_rules_alone_serve_and_vouch_for_nothing(here):
    texts = ["We met Ana Ruiz today.", "Nothing new was found.", "Then Bo Lind came to us."]
    new_task(texts, ["Person"], 'names = DictionaryMatcher("names", ["Ana Ruiz"], i_label="Person")')
    Path("note.txt").write_text("Ruiz has the address x@example.org.\nAna Ruiz is well.\n")
    report = wiser_ext.redact("task", "note.txt", "out")
    assert Path("out/note.txt").read_text() == "[Person] has the address [EMAIL].\n[Person] is well.\n"
    assert report["recall"] is None and report["lower_bound"] is None and report["mentions_needed"] == 49
    assert "No recall can be vouched for" in " ".join(report["summary"])
    wiser_ext.label("task")
    assert not Path("task/labels", HELD_OUT_FILE).exists()


def test_what_a_person_marked_is_hidden_though_the_tagger_is_older(answered, here):
    shutil.copytree(answered, here, dirs_exist_ok=True)
    text = "Nothing new was found at the old mill of bed 3."
    spans = [(25, 37, "Place"), (33, 37, "Site")]
    with Path("task/corrections.jsonl").open("a") as file:
        marks = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        print(json.dumps({"text": text, "spans": marks}), file=file)
    wiser_ext.types("task", add=["Place", "Site"])
    Path("note.txt").write_text(text)
    for name, copy in (("Place", "at [Place] of"), ("Site", "at the old [Site] of")):
        wiser_ext.redact("task", "note.txt", name, types=[name])
        assert copy in Path(name, "note.txt").read_text()


def test_only_a_key_that_was_asked_for_can_undo_the_surrogates(answered, here):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("We met Zorbalu on the ward.")
    Path("notes/b.txt").write_text("Please call Zorbalu about the results.")
    wiser_ext.redact(answered / "task/student", "notes", "out", with_="surrogate", types=["Person"])
    written = [
        path for folder in ("out", "out-private") for path in Path(folder).rglob("*") if path.is_file()
    ]
    assert not any(b"zorbalu" in path.read_bytes().lower() or "surrogates" in path.name for path in written)

    wiser_ext.redact(answered / "task/student", "notes", "keyed", with_="surrogate", key="key.jsonl")
    entries = [entry for entry in read_jsonl(Path("key.jsonl")) if entry["original"] == "Zorbalu"]
    assert [entry["copy"] for entry in entries] == ["a.txt", "b.txt"]
    assert entries[0]["replacement"] == entries[1]["replacement"]
    assert f" {entries[0]['replacement']} " in Path("keyed/a.txt").read_text()
    for key, message in (
        ("key.jsonl", "exists"),
        ("more/key.jsonl", "the copies"),
        ("notes/key", "the input"),
    ):
        with pytest.raises(WiserError, match=message):
            wiser_ext.redact(answered / "task/student", "notes", "more", key=key)


def test_the_summary_names_what_any_file_has_lost(answered, tmp_path, write):
    write("in/a.md", "We met on the ward. " + "QW5hIEdhcmPDrWEg" * 10)
    write("in/b.csv", "text,remark\nWe met on the ward.,{on the ward}\n")
    report = wiser_ext.redact(answered / "task", tmp_path / "in", tmp_path / "out")
    assert "Left out of 2 files: files that are encoded in the text; short values under 'remark'" in " ".join(
        report["summary"]
    )
