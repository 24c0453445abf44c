"""Files as earlier releases wrote them. Never write them again: make the code read them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import wiser_ext
from wiser_ext.core.storage import read_json
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.label import label_and_compare

TEXT = "We flew to San Delhi."


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def assert_predicts_as_released(archive, name, tolerance):
    expected, document = read_json(Path("predictions.json"))[name], wiser_ext.load_tagger(archive).tag(TEXT)
    assert list(map(list, document.predicted_spans)) == expected["spans"] != []
    assert document.predicted_confidences == pytest.approx(expected["confidences"], abs=tolerance)


@pytest.mark.parametrize("folder", ["run/labels", "adaptive"])
def test_the_posterior_dataset_and_the_label_model(stored, folder):
    sources, dataset = (
        wiser_ext.read_documents("votes.jsonl"),
        wiser_ext.read_documents(f"{folder}/train.parquet"),
    )
    relabelled = wiser_ext.LabelModel.load(f"{folder}/label_model.json").label(sources)
    for kept, made in zip(dataset, relabelled, strict=True):
        for field in ("tokens", "spans", "tag_votes", "link_votes", "predicted_spans", "metadata"):
            assert getattr(kept, field) == getattr(made, field)
        np.testing.assert_allclose(kept.posterior.pairwise, made.posterior.pairwise, atol=1e-6)


def test_the_rule_summary(stored):
    assert label_and_compare(Origin.of("adaptive/config.json"), Path("adaptive"), False).changes == []


@pytest.mark.parametrize("name", ["crf", "softmax"])
def test_the_archives(stored, name, caplog):
    assert_predicts_as_released(f"{name}.tar.gz", name, 1e-3)
    assert "WARNING" not in caplog.text


def test_the_checkpoint_of_an_interrupted_run(stored):
    wiser_ext.train("run/config.json", "run", recover=True)
    assert "Going on after epoch 9" in Path("run/out.log").read_text()
    assert_predicts_as_released("run", "crf", 1e-2)


def test_an_archive_keeps_the_tokenizer_that_it_was_trained_with(trained):
    text, first = "She takes vitamin D.", Path(__file__).with_name("v1") / "crf.tar.gz"
    assert wiser_ext.load_tagger(first).tag(text).tokens[-1] == "D."
    assert wiser_ext.load_tagger(trained).tag(text).tokens[-1] == "."


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A task with Python rules and corrections, its run and its export, and a contextual HMM."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v2") / "project", tmp_path / "project"))


@pytest.mark.parametrize(("model", "name"), [("clinic/tagger", "archive"), ("onnx", "onnx")])
def test_python_rules_and_the_onnx_export(project, model, name):
    shutil.rmtree("clinic/tagger/labels")
    Path("clinic/conditions.txt").unlink()
    found = wiser_ext.load_tagger(model, trust_rules=True).tag("He takes warfarin for asthma.")
    expected = read_json(Path("predictions.json"))[name]
    assert list(map(list, found.predicted_spans)) == expected["spans"] != []
    assert found.predicted_confidences == pytest.approx(expected["confidences"], abs=1e-4)


def test_the_task_keeps_working_with_its_corrections(project):
    before = Path("corrections.jsonl").read_text()
    assert wiser_ext.train("clinic")["corrections"] == 1
    assert "Going on" not in Path("clinic/tagger/out.log").read_text()
    wiser_ext.write_documents([wiser_ext.read_documents("notes.txt")[0].replace(spans=[])], "gold.jsonl")
    assert wiser_ext.simulate_review("clinic", "gold.jsonl", 1) == Path("corrections.jsonl")
    assert (
        Path("corrections.jsonl").read_text().startswith(before)
        and wiser_ext.label("clinic")["corrections"] == 2
    )


def test_the_contextual_hmm_keeps_its_labels(project):
    documents, model = (
        wiser_ext.read_documents("contextual/labelled.jsonl"),
        wiser_ext.LabelModel.load("contextual/label_model.json"),
    )
    assert model.junk_rules == ["junk"] and any(one.tag_votes["junk"] for one in documents)
    assert [one.predicted_spans for one in model.label(documents)] == [
        one.predicted_spans for one in documents
    ]
