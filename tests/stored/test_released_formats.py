"""Files as earlier releases wrote them. Never write them again: make the code read them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import wiser_ext
from wiser_ext.core.storage import read_json
from wiser_ext.labelling.job import label_and_compare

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
    assert label_and_compare(read_json(Path("adaptive/config.json")), Path("adaptive"), False).changes == []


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
