import gzip
import json

import torch
from letter_corpus import documents

from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.writers import write_documents
from wiser_ext.workflows.reproduce import minutes_runs, minutes_table, peer_minutes, peers, suite
from wiser_ext.workflows.reproduce.catalogue import reproduce
from wiser_ext.workflows.reproduce.minutes_table import FINE_TUNING, SPACY


def test_a_task_is_run_beside_both_peers_and_only_once(tmp_path, monkeypatch, stand_ins):
    corpus = [one.replace(tag_votes={}) for one in documents(240)]
    for name, part in (("pool", corpus[:200]), ("dev", corpus[200:220]), ("test", corpus[220:])):
        write_documents(part, tmp_path / f"data/suite/science/{name}.jsonl.gz", format="prodigy")
    monkeypatch.setenv("WISER_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(stand_ins(tmp_path))
    monkeypatch.setattr(minutes_runs, "MINUTES", (1, 6))
    monkeypatch.setattr(minutes_runs, "MINUTES_OF_A_TAGGER", 6)
    monkeypatch.setattr(minutes_table, "_DRAWS", {})
    monkeypatch.setattr(minutes_table, "_RATES", {FINE_TUNING: [1e-2], SPACY: [1e-9, 3e-3]})
    monkeypatch.setattr(peer_minutes, "STEPS_BY_MINUTE", {2: 30, 6: 50})
    monkeypatch.setattr(peer_minutes, "_SCORED_MINUTES", [6])
    monkeypatch.setattr(peer_minutes, "SPACY_EPOCHS", 5)
    quick = {"trainer.num_epochs": 2, "trainer.optimizer.lr": 0.05}
    half_hour, curves = reproduce(["suite", "minutes"], tmp_path / "out", quick)
    labels, tagger, fine_tuned, spacy = half_hour.records
    assert min(labels["test_6"], labels["rest"], tagger["test"], fine_tuned["test_6"], spacy["test_6"]) > 60
    assert labels["answers_1"] < labels["answers_6"] and spacy["rate"] == 3e-3
    assert labels in curves.records and (tmp_path / "out/minutes/plot.png").exists()
    monkeypatch.setattr(minutes_runs, "new_task", None)
    assert next(reproduce(["suite"], tmp_path / "out", quick)) == half_hour


def test_a_peer_pays_for_reading_and_for_its_own_errors_and_gets_the_sentences_that_it_doubts():
    pool = documents(100)
    by_reading = 1 + 0.3 * 9

    def right(sentences):
        return [in_characters(sentence, sentence.spans) for sentence in sentences]

    for peer, seconds in ((None, by_reading + 2 * 3), (right, by_reading)):
        annotation = peer_minutes.Annotation(pool, 0)
        annotation.answer_until(1, peer, lambda sentences: [int(sentence.id) for sentence in sentences])
        assert [int(sentence.id) for sentence in annotation.answered] == list(
            range(99, 99 - int(60 / seconds), -1)
        )


def test_the_peers_get_tokens_that_can_express_the_gold(tmp_path, monkeypatch):
    record = {"text": "昨日は東京タワーに行きました。", "spans": [{"start": 3, "end": 5, "label": "Place"}]}
    (pool := tmp_path / "suite/japanese-wiki/pool.jsonl.gz").parent.mkdir(parents=True)
    pool.write_bytes(gzip.compress(json.dumps(record).encode()))
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    config = suite.new_task("japanese-wiki", tmp_path / "task")
    (sentence,) = peer_minutes.sentences_with_gold(suite.read_split("japanese-wiki", "pool", config))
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
