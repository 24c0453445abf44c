import shutil

import pytest

from wiser_ext import Document, Span
from wiser_ext.workflows.reproduce import label_budget
from wiser_ext.workflows.reproduce.catalogue import reproduce
from wiser_ext.workflows.reproduce.example_table import with_simulated_voter

SMALL = {
    "trainer.num_epochs": 1,
    "data_loader.batches_per_epoch": 2,
    "model.text_field_embedder.token_embedders.words.transformer_kwargs.num_hidden_layers": 2,
    "model.text_field_embedder.token_embedders.words.frozen_layers": 1,
}


def test_each_budget_trains_on_that_many_sentences(made_up_corpora, tmp_path, monkeypatch):
    for missing in ("ncbi-disease", "bc5cdr", "laptop-review"):
        shutil.rmtree(made_up_corpora / missing)
    monkeypatch.setattr(label_budget, "_BUDGETS", (3,))
    monkeypatch.setattr(label_budget, "_DRAWS", 2)
    (table,) = reproduce(["budget"], tmp_path / "tables", SMALL)

    runs = [(run["budget"], run["draw"], run.get("sentences")) for run in table.records]
    assert sorted(run for run in runs if run[0] == 3) == [(3, 0, 3)] * 2 + [(3, 1, 3)]
    assert runs.count(("All of dev", 0, 10)) == 2
    assert table.rows[0] == ["0", "Label model", "100.0"]
    assert "wiser data fetch bc5cdr" in table.markdown()
    assert (tmp_path / "tables/budget/plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_simulated_voter_errs_on_a_quarter_of_the_spans():
    gold = [Span(2, 4, "X")]
    documents = [
        Document(id=str(n), tokens="some long rare words here".split(), spans=gold) for n in range(999)
    ]
    right = sum(one.tag_votes["voter"] == gold for one in with_simulated_voter(documents))
    assert right / len(documents) == pytest.approx(0.75, abs=0.04)
