"""Regular sentences with gold, of which three have a known error."""

import itertools
import json
from pathlib import Path

DRUGS = ["aspirin", "warfarin", "insulin", "folic acid"]
CONDITIONS = ["asthma", "gout", "heart failure", "migraine"]
FRAMES = ["She takes {} for {} daily.", "We gave {} against {} today.", "Was {} of use in {} then?"]
# The characters that each error touches, and what was given and is right there.
ERRORS = {
    "note-2": ("missed", "aspirin", [], ["Drug"]),
    "note-21": ("wrong type", "migraine", ["Drug"], ["Condition"]),
    "note-42": ("too short", "folic acid", ["Drug"], ["Drug"]),
}


def span(text, words, label):
    return {"start": text.index(words), "end": text.index(words) + len(words), "label": label}


def records(with_errors=True):
    notes = []
    for number, (drug, condition, frame) in enumerate(itertools.product(DRUGS, CONDITIONS, FRAMES)):
        text = "Seen  by 😀 staff. " + frame.format(drug, condition)
        spans = [span(text, drug, "Drug"), span(text, condition, "Condition")]
        notes.append({"id": f"note-{number}", "text": text, "spans": spans, "answer": "accept"})
    if with_errors:
        del notes[2]["spans"][0]
        notes[21]["spans"][1]["label"] = "Drug"
        notes[42]["spans"][0] = span(notes[42]["text"], "folic", "Drug")
    return notes


def write_records(name, notes):
    Path(name).write_text("".join(json.dumps(note) + "\n" for note in notes))
    return name
