"""A small task as `wiser init` writes it, with a tagger that trains in a moment."""

import json
import re
from pathlib import Path

from support import SAMPLE

import wiser_ext

LINES = (SAMPLE / "train.txt").read_text().splitlines()
RULES = """from pathlib import Path

from wiser_ext import *

HERE = Path(__file__).parent
drugs = DictionaryMatcher("drugs", HERE / "drugs.txt", uncased=True, i_label="Drug")
conditions = DictionaryMatcher("conditions", "asthma diabetes hypertension gout".split(), i_label="Condition")
"""
_SMALLER = {
    "transformer = '.*'": "transformer = null",
    r"(embedding_dim|num_filters|hidden_size): \d+": r"\1: 8",
    r"batches_per_epoch=\d+": "batches_per_epoch=10",
    "num_epochs: 12": "num_epochs: 2",
    "lr: 0.005": "lr: 0.1",
}


def made_small(task):
    for path in Path(task).glob("*sonnet"):
        for pattern, smaller in _SMALLER.items():
            path.write_text(re.sub(pattern, smaller, path.read_text()))
    return Path(task)


def new_clinic(project, lines=40, more_rules="", name="clinic", **options):
    project.mkdir(exist_ok=True)
    (project / "notes.txt").write_text("\n".join(LINES[:lines]))
    wiser_ext.init(task := project / name, project / "notes.txt", ["Drug", "Condition"], **options)
    (task / "rules.py").write_text(RULES + more_rules)
    (task / "drugs.txt").write_text("aspirin\nmetformin\nwarfarin\nlisinopril\n")
    return made_small(task)


def correct(task, text, *spans):
    with (task / "corrections.jsonl").open("a") as file:
        print(json.dumps({"text": text, "spans": spans}), file=file)


def tagged(model, **options):
    tagger = wiser_ext.load_tagger(model, **options) if isinstance(model, Path | str) else model
    return [(one.predicted_spans, one.posterior.unary.tolist()) for one in tagger.predict(LINES[::6], True)]
