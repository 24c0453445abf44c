import gzip

from pharmacy import write_notes

from wiser_ext.workflows.reproduce import nested_table
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.tasks import PROFILES


def test_our_three_models_and_the_peer_learn_nested_spans_from_the_same_answers(
    tmp_path, monkeypatch, stand_ins
):
    (folder := tmp_path / "data/structure/litbank").mkdir(parents=True)
    for seed, (split, count) in enumerate((("pool", 60), ("dev", 8), ("test", 8))):
        notes = write_notes(tmp_path / f"{split}.jsonl", count, seed=seed)
        (folder / f"{split}.jsonl.gz").write_bytes(gzip.compress(notes.read_bytes()))
    monkeypatch.setenv("WISER_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(stand_ins(tmp_path))
    monkeypatch.setattr(nested_table, "_ANSWERS", 20)
    monkeypatch.setattr(nested_table, "_EPOCHS", [8])
    monkeypatch.setattr(nested_table, "_LONGEST_SPANS_AND_RATES", [(3, 3e-3), (1, 1e-9)])
    quick = {"trainer.num_epochs": 1, "trainer.optimizer": {"lr": 0.02}}
    results = nested_table.nested_results(Grid(tmp_path / "out", PROFILES["cpu"], quick))
    assert len(results) == 4
    assert all(min(scores["f1"], scores["inner_recall"]) > 60 for scores in results.values())
    assert results[nested_table.SPAN_CATEGORISER]["rate"] == 3e-3
    assert results[nested_table.STUDENT]["words_per_second"] > 0
