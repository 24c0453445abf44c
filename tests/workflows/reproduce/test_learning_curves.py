import json

from letter_corpus import documents

from wiser_ext.documents.writers import write_documents
from wiser_ext.workflows.reproduce import learning_curves
from wiser_ext.workflows.reproduce.catalogue import reproduce


def test_the_curve_of_a_task_starts_from_raw_text(tmp_path, monkeypatch, stand_ins):
    corpus = [one.replace(tag_votes={}) for one in documents(110)]
    for name, part in (("pool", corpus[:80]), ("dev", corpus[80:])):
        write_documents(part, tmp_path / f"data/suite/politics/{name}.jsonl.gz", format="prodigy")
    monkeypatch.setenv("WISER_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(stand_ins(tmp_path))
    for name, value in (("_ANSWERS", (0, 10, 40)), ("_DRAWS", 1)):
        monkeypatch.setattr(learning_curves, name, value)
    (table,) = reproduce(["learner"], tmp_path / "out")
    (run,) = table.records
    assert run["f1_0"] == 0 < run["f1_10"] <= run["f1_40"] and 0 < run["edits"] < run["spans"] == 80
    (pool,) = (tmp_path / "out/cells").glob("*/pool.jsonl")
    assert {key for line in pool.read_text().splitlines() for key in json.loads(line)} == {"text"}
    assert (tmp_path / "out/learner/plot.png").exists()
