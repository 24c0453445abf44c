import gzip
import json

import numpy as np
import pytest
from clinic import LINES
from support import SAMPLE

import wiser_ext
from wiser_ext import WiserError, load_tagger
from wiser_ext.documents.mentions import in_characters
from wiser_ext.taggers.students import close

PLANTED = "Quuxolimab"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text((SAMPLE / "train.txt").read_text() + f"She takes {PLANTED} daily.\n" * 5)
    return path


@pytest.fixture(scope="module")
def student(trained, text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilled") / "student"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(close, "_LAYERS", 1)
        patch.setattr(close, "_EPOCHS", 2)
        wiser_ext.distil(trained, text, folder, size="close")
    return folder


def spans_of(documents):
    return [in_characters(document, document.predicted_spans) for document in documents]


def test_it_learns_from_its_teacher(student):
    metrics = json.loads((student / "metrics.json").read_text())
    assert metrics["size"] == "close"
    assert metrics["agreement"] > 0.7
    assert metrics["held_out_spans"] > 10


def test_a_text_has_the_same_spans_alone_and_nearly_so_in_an_export(student, tmp_path, monkeypatch):
    monkeypatch.delenv("WISER_PRECISION")  # So that it tags in int8.
    tagger = load_tagger(student)
    expected = spans_of(tagger.predict(LINES[:30]))
    assert sum(map(len, expected)) > 20
    assert spans_of(map(tagger.tag, LINES[:30])) == expected
    wiser_ext.export(student, tmp_path / "onnx", to="onnx")
    exported = spans_of(load_tagger(tmp_path / "onnx").predict(LINES[:30]))
    assert sum(ours != theirs for ours, theirs in zip(expected, exported, strict=True)) <= 1


def test_it_sees_capitals_and_so_does_its_export(student, tmp_path):
    wiser_ext.export(student, tmp_path / "onnx", to="onnx")
    texts = ["She saw blorp today.", "She saw Blorp today."]
    exact = load_tagger(
        student, overrides={"model.text_field_embedder.token_embedders.words.precision": "fp32"}
    )
    small, capital = (document.posterior.unary for document in exact.predict(texts, marginals=True))
    assert np.abs(small - capital).max() > 0.003
    exported = load_tagger(tmp_path / "onnx").predict(texts[1:], marginals=True)[0]
    np.testing.assert_allclose(exported.posterior.unary, capital, atol=3e-4)


def test_its_folder_holds_no_rare_word_of_the_text(student):
    contents = [path.read_bytes() for path in student.rglob("*") if path.is_file()]
    contents.append(gzip.decompress((student / "model.tar.gz").read_bytes()))
    assert not any(PLANTED.lower().encode() in content.lower() for content in contents)


def test_an_unknown_size_is_refused(trained, text, tmp_path):
    with pytest.raises(WiserError, match="--size quick or --size close"):
        wiser_ext.distil(trained, text, tmp_path / "student", size="large")
