"""The table of attributes and relations, on made-up corpora under the real ones' names."""

import gzip
import json

import pytest
from clinic import made_small

from wiser_ext.core.errors import WiserError
from wiser_ext.workflows.reproduce import structure_table, suite
from wiser_ext.workflows.reproduce.catalogue import reproduce

ABSTRACT = """1|t|Aspirin-induced asthma.
1|a|A woman with gout was well.
1\t0\t7\tAspirin\tChemical\tD1
1\t16\t22\tasthma\tDisease\tD2
1\t37\t41\tgout\tDisease\tD3
1\tCID\tD1\tD2
1\tCID\tD1\tD3
"""
OPENINGS = {
    "there is no": {"negated": "yes", "time": "recent"},
    "history of": {"negated": "no", "time": "historical"},
    "she has": {"negated": "no", "time": "recent"},
}


def small_task(task, folder, overrides):
    suite.new_task(task, folder, overrides)
    made_small(folder)


def test_it_scores_concepts_in_whole_abstracts_and_attributes_on_given_spans(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    with pytest.raises(WiserError, match="holds none of"):
        next(reproduce(["structure"], tmp_path / "out"))

    (tmp_path / "bc5cdr").mkdir()
    for name in ("TrainingSet", "TestSet"):
        (tmp_path / f"bc5cdr/CDR_{name}.PubTator.txt").write_text(ABSTRACT)
    (tmp_path / "structure/negex").mkdir(parents=True)
    for split, conditions in (("pool", ["gout", "pain"]), ("test", ["rash"])):
        with gzip.open(tmp_path / f"structure/negex/{split}.jsonl.gz", "wt") as file:
            for opening, attributes in OPENINGS.items():
                span = {"start": len(opening) + 1, "end": len(opening) + 5, "label": "Condition"}
                for condition in conditions:
                    spans = [span | {"attributes": attributes}]
                    print(json.dumps({"text": f"{opening} {condition}.", "spans": spans}), file=file)
    monkeypatch.setattr(structure_table, "_ANSWERS", 4)
    monkeypatch.setattr(structure_table, "has_medspacy", lambda: False)
    monkeypatch.setattr(structure_table, "new_task", small_task)
    (table,) = reproduce(["structure"], tmp_path / "out")
    rows = {(task, score): cells for task, score, *cells in table.rows}
    assert rows["negex", "F1 of negated, spans given"][:3] == ["100.0"] * 3
    assert rows["bc5cdr", "F1 of relations between concepts, mentions given"][0] == "66.7"
    assert any("pip install medspacy" in note for note in table.notes)
