"""Files as earlier releases wrote them. Never write them again: make the code read them."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

import wiser_ext
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.label import label_and_compare

TEXT = "We flew to San Delhi."


@pytest.fixture(params=[Path(__file__).with_name(name) for name in ("v1", "v2")], ids=lambda path: path.name)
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


@pytest.mark.parametrize("recover", [False, True])
def test_a_run_of_an_earlier_release_tags_and_is_trained_again_from_the_start(stored, recover):
    shutil.copy("crf.tar.gz", "run/model.tar.gz")
    if "files" in (meta := read_json(Path("run/meta.json"))):
        write_json(Path("run/meta.json"), meta | {"files": [*meta["files"], "model.tar.gz"]})
    assert_predicts_as_released("run", "crf", 1e-3)
    shutil.copy("run/config.json", "config.json")

    wiser_ext.train("run/config.json", "run", recover=recover)
    log = Path("run/out.log").read_text()
    assert "Training from the start, because an earlier release" in log
    assert "Epoch 0/" in log and "Going on" not in log
    wiser_ext.train("config.json", "fresh")
    again, fresh = (wiser_ext.load_tagger(folder).tag(TEXT) for folder in ("run", "fresh"))
    assert again.predicted_spans == fresh.predicted_spans != []
    assert again.predicted_confidences == fresh.predicted_confidences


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
    assert type(model) is wiser_ext.AdaptiveHMM and not hasattr(wiser_ext, "ContextualHMM")
    assert model.muted_rules == ["junk"] and any(one.tag_votes["junk"] for one in documents)
    model.save("saved_again.json")
    for opened in (model, wiser_ext.LabelModel.load("saved_again.json")):
        assert [one.predicted_spans for one in opened.label(documents)] == [
            one.predicted_spans for one in documents
        ]


@pytest.mark.parametrize("grid", [False, True, {"model_name": ["a", "b"]}])
def test_a_task_that_names_the_contextual_hmm_gets_the_adaptive_one(project, grid):
    overrides = {
        "dataset_reader.label_model": {"type": "contextual_hmm", "model_name": "a"},
        "dataset_reader.grid_search": grid,
    }
    metrics = wiser_ext.label("clinic/config.jsonnet", "labels", overrides=overrides)
    assert metrics["label_model"] == "adaptive_hmm" and "grid_search" not in metrics


THIRD_TEXT = "He takes lisinopril and warfarin for heart failure and gastritis."
# An accepted term, a term that a rule has learned, and a word that an answer cuts.
FROM_THE_TEXT = (b"lisinopril", b"gastritis", b"digoxin")


@pytest.fixture
def third_release(tmp_path, monkeypatch):
    """A task with corrections and accepted terms, with its labels, run, student and exports."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v3"), tmp_path / "project"))


def assert_tags_as_the_third_release(model, name):
    expected = read_json(Path("predictions.json"))[name]
    found = wiser_ext.load_tagger(model).tag(THIRD_TEXT)
    assert list(map(list, found.predicted_spans)) == expected["spans"] != []
    assert found.predicted_confidences == pytest.approx(expected["confidences"], abs=1e-4)


@pytest.mark.parametrize("model", ["clinic/tagger", "clinic/student", "onnx", "student_onnx"])
def test_the_models_of_the_third_release(third_release, model):
    assert_tags_as_the_third_release(model, model)


def test_the_labels_of_the_third_release(third_release):
    found = wiser_ext.load_tagger("clinic/labels").tag(THIRD_TEXT)
    assert (
        list(map(list, found.predicted_spans))
        == read_json(Path("predictions.json"))["clinic/labels"]["spans"]
    )
    assert len(wiser_ext.read_documents("clinic/labels/train.parquet")) == 70


def test_new_exports_of_its_models_list_no_term(third_release):
    for model in ("tagger", "student"):
        wiser_ext.export(f"clinic/{model}", model, to="onnx")
        assert_tags_as_the_third_release(model, f"clinic/{model}")
    shared = [
        gzip.decompress(Path("student/model.tar.gz").read_bytes()),
        Path("tagger/rules/stored_rules.json").read_bytes(),
        Path("tagger/wiser_onnx.json").read_bytes(),
    ]
    assert [word for word in FROM_THE_TEXT for content in shared if word in content] == []


def test_its_task_trains_and_distils_again(third_release):
    assert wiser_ext.train("clinic")["corrections"] == 4
    words = wiser_ext.load_tagger("clinic").model.vocab.entries("tokens")[2:]
    assert words == sorted(words)
    wiser_ext.distil("clinic", "notes.txt")
    assert not Path("clinic/student/.wiser.shards").exists()
