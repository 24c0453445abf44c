import csv
import json
from pathlib import Path

import pytest
from answering import new_task
from clinic import made_small
from mislabelled import ERRORS, records, span, write_records
from support import read_jsonl
from typer.testing import CliRunner

import wiser_ext
from wiser_ext.analysis import audit_folds
from wiser_ext.commands.main import app
from wiser_ext.workflows import audit as auditing


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_three(suspects, notes):
    texts = {note["id"]: note["text"] for note in notes}
    return {
        suspect["document"]: (
            suspect["kind"],
            texts[suspect["document"]][suspect["start"] : suspect["end"]],
            [name for _, _, name in suspect["given"]],
            [name for _, _, name in suspect["suggested"]],
        )
        for suspect in suspects[:3]
    }


def likely(suspects):
    return {(suspect["document"], suspect["text"]) for suspect in suspects if suspect["score"] > 0.5}


def test_the_command_lists_a_files_errors_first():
    write_records("gold.jsonl", records())
    result = CliRunner().invoke(app, ["audit", "gold.jsonl", "--encoder", "none", "--output-file", "x.jsonl"])
    assert "migraine (Condition)" in result.output
    suspects = read_jsonl(Path("x.jsonl"))
    assert first_three(suspects, records()) == ERRORS
    assert [suspect["score"] for suspect in suspects] == sorted((s["score"] for s in suspects), reverse=True)


def test_a_table_names_the_spans_and_runs_no_formula():
    notes = records()
    notes[21]["id"] = "=1+1"
    wiser_ext.audit(write_records("gold.jsonl", notes), "x.csv", encoder="none")
    with Path("x.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["document"], row["given"], row["suggested"]) for row in csv.DictReader(file)]
    assert ("'=1+1", "migraine (Drug)", "migraine (Condition)") in rows[:3]


def test_text_beyond_what_is_learned_from_is_still_judged(monkeypatch):
    monkeypatch.setattr(audit_folds, "_MOST_TOKENS_TO_LEARN", 240)
    suspects = wiser_ext.audit(write_records("gold.jsonl", records()), encoder="none")
    assert first_three(suspects, records()).keys() == ERRORS.keys()


def test_a_file_is_read_with_the_encoder_of_its_language(tiny_bert, monkeypatch):
    asked = []
    monkeypatch.setattr(auditing, "encoder_for", lambda language: asked.append(language) or str(tiny_bert))
    suspects = wiser_ext.audit(write_records("gold.jsonl", records()), language="de")
    assert asked == ["de"]
    assert first_three(suspects, records()).keys() == ERRORS.keys()


def test_nested_gold_and_unlabelled_documents_are_no_errors():
    notes = records()
    notes[2] = {"id": "note-2", "text": notes[2]["text"]}
    text = notes[10]["text"]
    notes[10]["spans"].append(span(text, "gave aspirin", "Drug"))
    suspects = wiser_ext.audit(write_records("gold.jsonl", notes), encoder="none")
    assert "note-2" not in {suspect["document"] for suspect in suspects}
    inner = list(span(text, "aspirin", "Drug").values())
    assert not [s for s in suspects if s["document"] == "note-10" and inner in s["suggested"]]


def test_a_file_with_predictions_alone_is_audited_too():
    notes = [
        {"id": note["id"], "text": note["text"], "spans": note["spans"], "meta": {}} for note in records()
    ]
    assert wiser_ext.read_documents(write_records("tagged.jsonl", notes))[0].spans is None
    assert first_three(wiser_ext.audit("tagged.jsonl", encoder="none"), notes) == ERRORS


def test_a_tasks_gold_is_audited_as_its_answers_have_left_it():
    notes = records()
    wiser_ext.init("task", write_records("gold.jsonl", notes), language="en")
    made_small("task")
    assert first_three(wiser_ext.audit("task", "task/audit.jsonl"), notes) == ERRORS

    sentence = "She takes warfarin for migraine daily."
    mended = [span(sentence, "warfarin", "Drug"), span(sentence, "migraine", "Condition")]
    write_records("task/corrections.jsonl", [{"text": sentence, "spans": mended}])
    assert likely(wiser_ext.audit("task")) == {("note-2", "aspirin"), ("note-42", "folic acid")}

    with pytest.raises(wiser_ext.WiserError, match="is an input"):
        wiser_ext.audit("task", "gold.jsonl", force=True)
    with pytest.raises(wiser_ext.WiserError, match="folder of a run"):
        wiser_ext.audit("task/labels")


@pytest.mark.parametrize("source", ["task", "task/corrections.jsonl"])
def test_an_answer_is_judged_only_on_the_types_that_it_checked(source):
    notes = records(with_errors=False)
    new_task({note["id"]: note["text"] for note in notes}, ["Drug", "Condition"])
    lines = [{"id": note["id"], "text": note["text"], "spans": note["spans"]} for note in notes]
    for number, types in ((5, ["Condition"]), (30, ["Drug", "Condition"])):
        lines[number] |= {"spans": lines[number]["spans"][1:], "types": types}
    withdrawn = lines[9] | {"spans": [], "answer_id": "slip"}
    lines += [withdrawn, {"text": withdrawn["text"], "takes_back": "slip"}]
    write_records("task/corrections.jsonl", lines)
    assert likely(wiser_ext.audit(source, encoder="none")) == {("note-30", "insulin")}


def test_bad_input_is_refused_with_its_cause():
    write_records("gold.jsonl", records())
    write_records("few.jsonl", records()[:4])
    write_records("plain.jsonl", [{"text": "No labels here."}])
    Path("mine.csv").write_text("my work")
    for arguments, message in (
        (["few.jsonl"], "needs 10 different labelled sentences"),
        (["plain.jsonl"], "has no labels"),
        (["gold.jsonl", "gold.jsonl"], "is an input"),
        (["gold.jsonl", "mine.csv"], "may hold your own work"),
        (["gold.jsonl", "x.pdf"], "cannot be written"),
    ):
        with pytest.raises(wiser_ext.WiserError, match=message):
            wiser_ext.audit(*arguments, encoder="none")
    assert json.loads(Path("gold.jsonl").read_text().splitlines()[0])["id"] == "note-0"
