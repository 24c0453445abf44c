import csv
import json
import logging
import shutil

import pytest
from support import needs_pipeline

from wiser_ext import WiserError
from wiser_ext.rules.base import name_of
from wiser_ext.workflows.reproduce.catalogue import reproduce
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import Table
from wiser_ext.workflows.reproduce.tasks import PROFILES

QUICK = {"trainer.num_epochs": 1, "model.encoder.hidden_size": 4}


def cells_run(caplog):
    names = [record.args[0] for record in caplog.records if record.msg == "Running %s."]
    caplog.clear()
    return names


@needs_pipeline
def test_the_tables_are_filled_and_finished_cells_are_skipped(made_up_corpora, tmp_path, caplog, write):
    caplog.set_level(logging.INFO)
    for missing in ("ncbi-disease", "bc5cdr"):
        shutil.rmtree(made_up_corpora / missing)
    folder, names = tmp_path / "tables", ["1", "2", "3", "4", "5", "leak", "best", "claim", "summary"]
    tables = dict(zip(names, reproduce(names, folder, QUICK), strict=True))
    assert len([name for name in cells_run(caplog) if "_seed" in name]) == 6 + 5 + 8 + 2 + 1

    assert [row[1:3] for row in tables["1"].rows][-2:] == [["Linked HMM", "3"], ["AutoNER (quoted)", "–"]]
    assert "BC5CDR was not run" in tables["3"].markdown()
    assert tables["2"].rows[0] == ["Tagging", "AutoNER dictionaries", "1 (1)"]
    # Four of the five test sentences have the dictionary's term. In the fifth, half the term is found.
    assert tables["4"].rows[0] == ["LaptopReview", "Majority vote", "80.00", "80.00", "59.81"]
    assert [row[1] for row in tables["3"].rows][-2:] == ["Linked HMM, small", "Linked HMM"]
    # The counts by document add up to the score that training reports.
    assert float(tables["claim"].rows[0][2]) == pytest.approx(float(tables["3"].rows[-2][5]), abs=0.06)
    assert tables["summary"].rows[2][1].endswith("(82.8)")
    assert tables["leak"].rows == [["LaptopReview", "1", "0%", "100%"]]
    with (folder / "table5/results.csv").open() as file:
        assert [row["seed"] for row in csv.DictReader(file)] == [*"111111", *"23"]
    assert (folder / "table3/plot.png").read_bytes().startswith(b"\x89PNG")

    assert list(reproduce(["table3"], folder, QUICK)) == [tables["3"]]
    assert cells_run(caplog) == []
    write("corpora/dictionaries/laptop-review/dict_core.txt", "AspectTerm\tfan\nAspectTerm\tspare key\n")
    assert next(reproduce(["4"], folder, QUICK)).rows[0][2] == "100.00"


@needs_pipeline
def test_open_vocabularies_stand_in_only_where_umls_is_absent(made_up_corpora, tmp_path, write):
    def rules_and_notes():
        grid = Grid(tmp_path, PROFILES["cpu"])
        return [name_of(rule) for rule in grid.rules("NCBI-Disease")], grid.runnable(["NCBI-Disease"])[1]

    rules, (note,) = rules_and_notes()
    assert "mesh_diseases" in rules
    assert note.endswith("MeSH's diseases stood in.")

    write("corpora/umls/MRSTY.RRF", "C1|T047|B2|Disease or Syndrome|\n")
    write("corpora/umls/MRCONSO.RRF", "C1|ENG" + "|" * 13 + "gout||N|\n")
    rules, notes = rules_and_notes()
    assert "mesh_diseases" not in rules
    assert notes == []


def test_stored_votes_are_scored_by_f1_and_brier_score(tmp_path, write, monkeypatch):
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    entry = {
        "data": {"text": list("abcd")},
        "label": [[0, 1, "X"], [2, 3, "X"]],
        "weak_labels": [[[0, 1, "X"]]],
    }
    for split in ("train", "test"):
        write(f"wrench/bc5cdr/{split}.json", json.dumps({"0": entry}))
    (table,) = reproduce(["votes"], tmp_path / "tables")
    assert ["WRENCH, paper track", "Majority vote", "–", "66.67 (0.250)", "–"] in table.rows
    assert "`wiser data fetch votes`" in table.markdown()


@pytest.mark.parametrize(
    ("tables", "profile", "message"),
    [
        (["table9"], "cpu", "no table 'table9'"),
        (["1"], "gpu", "no profile 'gpu'"),
        (["4"], "paper", "data fetch"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, tables, profile, message):
    monkeypatch.setenv("WISER_DATA", str(tmp_path))
    with pytest.raises(WiserError, match=message):
        list(reproduce(tables, tmp_path, profile=profile))


def test_text_stays_text_in_markdown_and_latex():
    table = Table("T", ["Name", "F1"], [["a_b|<c> 5%", "1.0 ± 0.1"]], [])
    assert "| --- | ---: |\n| a_b\\|\\<c> 5% | 1.0 ± 0.1 |" in table.markdown()
    assert r"a\_b$|$$<$c$>$ 5\% & 1.0 $\pm$ 0.1 \\" in table.latex()


def test_text_stays_text_in_csv():
    assert Table("T", [], [], [{"name": "=SUM(A1)", "change": -1.5}]).csv().split()[1] == "'=SUM(A1),-1.5"
