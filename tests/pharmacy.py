"""Made-up notes with doses inside prescriptions, negated illnesses, and doses that belong to drugs."""

import json
import random

DRUGS = ["aspirin", "warfarin", "insulin", "heparin", "codeine", "digoxin"]
ILLNESSES = ["gout", "asthma", "anaemia", "eczema", "angina"]
WARDS = ["Oslo", "Lima", "Perth", "Quito"]


def note(choice):
    """A record in Prodigy's form."""
    text = ""
    spans = []

    def write(words, label=None, **attributes):
        nonlocal text
        span = {"start": len(text), "end": len(text) + len(words), "label": label}
        text += f"{words} "
        if label:
            spans.append(span | ({"attributes": attributes} if attributes else {}))
        return span

    if choice.random() < 0.7:
        is_negated = choice.random() < 0.4
        write("She has no" if is_negated else choice.choice(["She has", "We found"]))
        write(choice.choice(ILLNESSES), "Illness", negated="yes" if is_negated else "no")
        write("and")
    write(choice.choice(["we gave", "she takes"]))
    relations = []
    for number in range(choice.randint(1, 2)):
        if number:
            write("and then")
        drug = write(choice.choice(DRUGS), "Drug")
        dose = write(f"{choice.randint(1, 90)} mg", "Dose")
        relations.append({"head_span": drug, "child_span": dose, "label": "has_dose"})
    write("at")
    start = write("Clinic of")["start"]
    spans.append({"start": start, "end": write(choice.choice(WARDS), "City")["end"], "label": "Site"})
    write(".")
    return {"text": text.strip(), "spans": spans, "relations": relations, "answer": "accept"}


def write_notes(path, count, seed=0):
    choice = random.Random(seed)
    path.write_text("".join(json.dumps(note(choice)) + "\n" for _ in range(count)))
    return path
