import json

from letter_corpus import documents

from wiser_ext.documents.writers import write_documents
from wiser_ext.workflows.reproduce import good_rules_table
from wiser_ext.workflows.reproduce.catalogue import reproduce


def test_it_scores_the_rules_alone_and_with_answers(tmp_path, monkeypatch):
    corpus = documents(140)
    data = tmp_path / "data/ncbi-disease"
    write_documents(corpus[:80], data / "train.jsonl")
    write_documents(corpus[80:], data / "test.jsonl")
    config = tmp_path / "configs/ncbi/fine_tuned.jsonnet"
    config.parent.mkdir(parents=True)
    paths = {f"{split}_data_path": str(data / f"{split}.jsonl") for split in ("train", "test")}
    config.write_text(json.dumps({"dataset_reader": {"type": "jsonl"}, **paths}))
    monkeypatch.setenv("WISER_DATA", str(data.parent))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(good_rules_table, "_ANSWERS", (10, 40))
    monkeypatch.setattr(good_rules_table, "_DRAWS", 1)
    (table,) = reproduce(["good-rules"], tmp_path / "out")
    (run,) = table.records
    assert 70 < run["0"] < run["10"] < run["40"]
    assert [row[0] for row in table.rows] == ["0", "10", "40"]
    assert "bc5cdr" in " ".join(table.notes)
