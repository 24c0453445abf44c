"""Made-up notes with drugs, doses and negated conditions, and a person who marks all their structure."""

import itertools
import json
import random
from pathlib import Path

from answering import Person

TYPES = ["Drug", "Dose", "Condition", "Organ"]
DRUGS = ["aspirin", "warfarin", "insulin", "heparin"]
CONDITIONS = ["lung cancer", "kidney failure", "gout", "heart block"]
OFFERED = {"attributes": {"Condition": {"negated": ["no", "yes"]}}, "relations": ["has dose"]}


def span(text, words, label, negated=False, dose=None):
    """As the page sends it."""
    start = text.index(words)
    details = {"attributes": {"negated": "yes"}} if negated else {}
    if dose:
        details["links"] = [[*span(text, dose, "Dose"), "has dose"]]
    return [start, start + len(words), label, *([details] if details else [])]


def notes(count, dose_apart=False):
    """Each is a text with its spans. With `dose_apart`, the dose has a sentence of its own."""
    draw = random.Random(0)
    for number, condition in zip(range(count), itertools.cycle(CONDITIONS)):
        drug = draw.choice(DRUGS)
        dose = f"{draw.choice([5, 20, 75])} mg"
        negated = draw.random() < 0.5
        taking = f"takes {drug}. The dose is {dose}" if dose_apart else f"takes {drug} at {dose}"
        text = f"Patient P{number} {'denies' if negated else 'reports'} {condition} and {taking}."
        spans = [span(text, condition, "Condition", negated)]
        if " " in condition:
            spans.append(span(text, condition.split()[0], "Organ"))
        yield text, [*spans, span(text, drug, "Drug", dose=dose), span(text, dose, "Dose")]


def write_gold(path, labelled, with_relations=True):
    """In Prodigy's form."""
    lines = []
    for text, spans in labelled:
        record = {"text": text, "spans": [], "relations": []}
        for start, end, label, *rest in spans:
            details = rest[0] if rest else {}
            mention = {"start": start, "end": end, "label": label}
            attributes = details.get("attributes", {"negated": "no"} if label == "Condition" else {})
            record["spans"].append(mention | {"attributes": attributes})
            for *tail, name in details.get("links", []):
                child = dict(zip(mention, tail, strict=True))
                record["relations"].append({"head_span": mention, "child_span": child, "label": name})
        if not with_relations:
            del record["relations"]
        lines.append(json.dumps(record) + "\n")
    Path(path).write_text("".join(lines))
    return path


class Marker(Person):
    def change(self, action, *arguments):
        self.post("structure", action=action, arguments=arguments)

    def add_structure(self):
        self.change("add_attribute", "Condition", "negated", ["no", "yes"])
        self.change("add_relation", "has dose", ["Drug"], ["Dose"], 1)

    def mark(self, sentence, spans, details=OFFERED, chosen="searched"):
        sentence = self.open(sentence) if isinstance(sentence, str) else sentence
        given = {"id": sentence["id"], "seen": sentence["version"], "suggested": sentence["suggested"]}
        return self.post("answer", **given, spans=spans, details=details, chosen=chosen)["version"]

    def speak_as(self, name):
        self.client.headers["Wiser-Annotator"] = name
