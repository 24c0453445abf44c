import sys
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLE, run, small_config

import wiser_ext
from wiser_ext import WiserError, load_tagger, read_documents
from wiser_ext.taggers.exports import onnx_export

TEXTS = ["", "x", "She takes aspirin " * 60 + "pneumonoultramicroscopicsilicovolcanoconiosis 🙂 [SEP]."]


def embedders(bert):
    transformer = {"type": "pretrained_transformer_mismatched", "model_name": str(bert), "max_length": 40}
    characters = {"type": "character_encoding", "embedding": {"embedding_dim": 4}}
    return {
        "token_characters": characters
        | {"encoder": {"type": "lstm", "input_size": 4, "hidden_size": 3, "bidirectional": True}},
        "tuned": transformer,
        "frozen": transformer
        | {"train_parameters": False, "last_layer_only": False, "sub_token_mode": "first"},
        "listed": {"type": "gazetteer", "terms": str(SAMPLE / "train.txt")},
    }


def assert_same(archive, folder):
    documents = [*TEXTS, *read_documents(SAMPLE / "dev.jsonl")]
    ours, exported = (load_tagger(model).predict(documents, marginals=True) for model in (archive, folder))
    assert any(one.predicted_spans for one in ours)
    for one, other in zip(ours, exported, strict=True):
        assert one.predicted_spans == other.predicted_spans
        np.testing.assert_allclose(one.posterior.unary, other.posterior.unary, atol=5e-3)


def test_the_crf_and_the_character_cnn_run_without_torch(trained, tmp_path):
    wiser_ext.export(trained, tmp_path / "onnx", to="onnx")
    assert_same(trained, tmp_path / "onnx")
    scores = [wiser_ext.evaluate(model, SAMPLE / "dev.jsonl") for model in (trained, tmp_path / "onnx")]
    assert scores[0]["f1-measure-overall"] == scores[1]["f1-measure-overall"]


@pytest.mark.parametrize(
    "tagger",
    [
        {"type": "wiser_crf_tagger", "label_encoding": "BILUO"},
        {"type": "softmax_tagger", "constrained_decoding": True},
    ],
)
def test_every_other_part(tagger, tiny_bert, tmp_path):
    model = tagger | {"text_field_embedder": {"token_embedders": embedders(tiny_bert)}, "entity_bias": 2}
    model["encoder"] = {"type": "gru", "hidden_size": 5, "num_layers": 2, "bidirectional": True}
    wiser_ext.train(small_config(trainer__num_epochs=1) | {"model": model}, tmp_path / "run")
    wiser_ext.export(tmp_path / "run", tmp_path / "onnx", to="onnx")
    assert_same(tmp_path / "run", tmp_path / "onnx")
    code = "import sys, wiser_ext; wiser_ext.predict('onnx', sys.argv[1]); "
    code += "print({'torch', 'transformers'} & {*sys.modules})"
    assert run(Path(sys.executable).name, "-c", code, SAMPLE / "dev.jsonl", cwd=tmp_path).stdout == "set()\n"


def test_int8_is_measured_and_a_large_loss_is_refused(trained, tmp_path, monkeypatch, caplog):
    with caplog.at_level("INFO", "wiser_ext"):
        wiser_ext.export(trained, tmp_path / "small", to="onnx", int8=True)
    assert (
        "agrees with the original on" in caplog.text
        and b"Quantize" in (tmp_path / "small/tagger.onnx").read_bytes()
    )
    monkeypatch.setattr(onnx_export, "_agreement", lambda *_: 0.9)
    with pytest.raises(WiserError, match=r"only 90.0% of spans"):
        wiser_ext.export(trained, tmp_path / "poor", to="onnx", int8=True)
    assert not (tmp_path / "poor").exists()


def test_a_student_needs_no_rules(tmp_path):
    config = small_config(
        model__text_field_embedder__token_embedders__votes={"type": "rule_votes"}, trainer__num_epochs=5
    )
    wiser_ext.train(config, tmp_path / "teacher")
    student = small_config(trainer__num_epochs=8)
    del student["dataset_reader"]["rules"], student["dataset_reader"]["label_model"]
    student["dataset_reader"]["teacher"] = {"archive": str(tmp_path / "teacher"), "trust_rules": True}
    assert wiser_ext.train(student, tmp_path / "student")["test_f1-measure-overall"] > 0.7
    taught = read_documents(tmp_path / "student/labels/train.parquet")[:3]
    for one, other in zip(
        taught, load_tagger(tmp_path / "teacher", trust_rules=True).predict(taught, True), strict=True
    ):
        np.testing.assert_allclose(one.posterior.pairwise, other.posterior.pairwise, atol=1e-4)


def test_a_folder_of_labels_is_a_model_that_needs_trust_for_its_python(tmp_path):
    import spacy

    own = wiser_ext.label(small_config(), tmp_path / "labels")["validation_f1-measure-overall"]
    with pytest.raises(WiserError, match="--trust-rules"):
        load_tagger(tmp_path / "labels")
    tagger = load_tagger(tmp_path / "labels", trust_rules=True)
    assert wiser_ext.evaluate(tagger, SAMPLE / "dev.jsonl")["f1-measure-overall"] == own
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": str(tmp_path / "labels"), "trust_rules": True})
    nlp.to_disk(tmp_path / "nlp")
    assert [entity.text for entity in spacy.load(tmp_path / "nlp")("He was started on zorbex.").ents] == [
        "zorbex"
    ]


def test_a_model_keeps_a_term_list_from_a_parent_folder(tmp_path, write, monkeypatch):
    terms = write("lists/drugs.txt", "warfarin\n")
    rule = "lambda i: ['I-Drug' if w in DRUGS else 'ABS' for w in i.words]"
    module = "import wiser_ext\nDRUGS = open('../lists/drugs.txt').read().split()\n"
    write("project/listed.py", f"{module}drugs = wiser_ext.tagging_rule({rule}, name='drugs')\n")
    write("project/train.txt", "She takes warfarin now.\n")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("WISER_DATA", "../lists")
    wiser_ext.label({"dataset_reader": {"rules": ["listed.py"]}, "train_data_path": "train.txt"}, "labels")
    terms.unlink()
    tagged = wiser_ext.load_tagger("labels", trust_rules=True).tag("More warfarin.")
    assert tagged.predicted_spans == [(1, 2, "Drug")]
