import gzip
import json

import numpy as np
import pytest
from mislabelled import records
from sklearn.metrics import average_precision_score

from wiser_ext.analysis.audit import Change, Suspect
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reproduce import audit_table, catalogue


def test_average_precision_agrees_with_scikit_learn_and_counts_unlisted_errors():
    hits = np.random.default_rng(0).random(200) < 0.3
    expected = average_precision_score(hits, -np.arange(200))
    assert audit_table.average_precision(hits, hits.sum()) == pytest.approx(expected)
    assert audit_table.average_precision(hits, 2 * hits.sum()) == pytest.approx(expected / 2)


def test_an_error_is_found_only_once():
    suspects = [Suspect(0, Change((), (Span(start, start + 1, "A"),)), 1.0) for start in (3, 0, 1)]
    assert audit_table.hits_of(suspects, [[Span(0, 2, "A")]]) == [False, True, False]


def test_the_table_is_made_from_the_corpora_that_are_there(tmp_path, monkeypatch, tiny_bert):
    pytest.importorskip("cleanlab")
    right = records(with_errors=False)
    first_round = [note | {"spans": note["spans"][number % 10 == 0 :]} for number, note in enumerate(right)]
    files = {
        "suite/politics/pool": right,
        "structure/wet-lab/pool": right,
        "structure/wet-lab/pool-first-round": first_round,
    }
    for name, notes in files.items():
        path = tmp_path / f"{name}.jsonl.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, notes)).encode()))
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    monkeypatch.setattr(audit_table, "encoder_for", lambda _: str(tiny_bert))

    (table,) = catalogue.reproduce(["audit"], tmp_path / "tables")
    planted, omitted = table.records
    assert planted["errors"] > 5
    assert planted["precision"] > 70
    assert (omitted["errors"], omitted["among_first"]) == (5, 5)
    assert omitted["peers_precision"] > 70
    assert "science" in table.markdown()
