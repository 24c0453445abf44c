import gzip
import json

import torch
from letter_corpus import documents

from wiser_ext.documents.writers import write_documents
from wiser_ext.workflows.reproduce import peers, suite
from wiser_ext.workflows.reproduce.catalogue import reproduce


def test_a_task_is_run_beside_both_peers_and_only_once(tmp_path, monkeypatch, stand_ins):
    corpus = [one.replace(tag_votes={}) for one in documents(130)]
    for name, part in (("pool", corpus[:90]), ("dev", corpus[90:110]), ("test", corpus[110:])):
        write_documents(part, tmp_path / f"data/suite/science/{name}.jsonl.gz", format="prodigy")
    monkeypatch.setenv("WISER_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(stand_ins(tmp_path))
    settings = {
        "_ANSWERS": 40,
        "_STEPS": 80,
        "_RATE": 1e-2,
        "_SPACY_EPOCHS": [6],
        "_SPACY_RATES": [1e-9, 3e-3],
    }
    for name, value in settings.items():
        monkeypatch.setattr(suite, name, value)
    quick = {"trainer.num_epochs": 2, "trainer.optimizer": {"lr": 0.02}}
    (table,) = reproduce(["suite"], tmp_path / "out", quick)
    ours, fine_tuned, spacy = table.records
    assert min(ours["f1"], ours["labels_f1"], ours["estimated_f1"], fine_tuned["f1"], spacy["f1"]) > 60
    assert spacy["rate"] == 3e-3 and (tmp_path / "out/suite/plot.png").exists()
    monkeypatch.setattr(suite, "new_task", None)
    assert next(reproduce(["suite"], tmp_path / "out", quick)) == table


def test_the_peers_get_tokens_that_can_express_the_gold(tmp_path, monkeypatch):
    record = {"text": "昨日は東京タワーに行きました。", "spans": [{"start": 3, "end": 5, "label": "Place"}]}
    (pool := tmp_path / "suite/japanese-wiki/pool.jsonl.gz").parent.mkdir(parents=True)
    pool.write_bytes(gzip.compress(json.dumps(record).encode()))
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    monkeypatch.setattr(suite, "_ANSWERS", 1)
    (sentence,) = suite._drawn("japanese-wiki", 0, suite.new_task("japanese-wiki", tmp_path / "task"))
    assert ["".join(sentence.tokens[start:end]) for start, end, _ in sentence.spans] == ["東京"]


def test_learning_only_the_rows_in_use_equals_learning_the_whole_table():
    tables = []
    for is_spared in (False, True):
        torch.manual_seed(0)
        table, wanted = torch.nn.Embedding(9, 4), torch.randn(3, 4)
        if is_spared:
            peers._learn_only(table, {0, 5})
        optimizer = torch.optim.Adam(table.parameters(), 0.1)
        for _ in range(5):
            optimizer.zero_grad()
            (table(torch.tensor([5, 0, 5])) - wanted).square().sum().backward()
            optimizer.step()
        tables.append(table(torch.arange(9)))
    torch.testing.assert_close(*tables)
