"""Every model that is shipped gives inner spans, attributes and relations, with no task beside it."""

import gzip
import importlib.util
import json
import re
import shutil
from pathlib import Path

import pytest
from pharmacy import DRUGS, ILLNESSES, WARDS, write_notes
from support import read_jsonl, run_quickly

import wiser_ext
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans

TEXT = "She has no asthma and we gave codeine 17 mg and then insulin 4 mg at Clinic of Lima ."


def config_for(folder):
    return {
        "dataset_reader": {"type": "auto", "token_indexers": {"tokens": {"type": "hashed_id"}}},
        "train_data_path": str(write_notes(folder / "train.jsonl", 120)),
        "validation_data_path": str(write_notes(folder / "dev.jsonl", 20, seed=1)),
        "model": {
            "type": "wiser_crf_tagger",
            "text_field_embedder": {
                "token_embedders": {"tokens": {"type": "embedding", "embedding_dim": 16}}
            },
            "encoder": {"type": "lstm", "hidden_size": 16, "bidirectional": True},
        },
        "data_loader": {"batch_size": 8, "shuffle": True},
        "trainer": {"optimizer": {"type": "adam", "lr": 0.03}, "num_epochs": 3},
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pharmacy")
    wiser_ext.train(config_for(folder), folder / "run")
    return folder / "run"


def check_structure(document):
    text_of = document.text_of
    assert [(text_of(span), span.label) for span in document.predicted_spans[-2:]] == [
        ("Clinic of Lima", "Site"),
        ("Lima", "City"),
    ]
    attributes = {text_of(span): chosen for span, chosen in predicted_attributes_by_span(document).items()}
    assert attributes["asthma"] == {"negated": "yes"}
    assert attributes["codeine"] == {}
    relations = [
        (text_of(head), text_of(tail), name) for head, tail, name in predicted_relations_of_spans(document)
    ]
    assert sorted(relations) == [("codeine", "17 mg", "has_dose"), ("insulin", "4 mg", "has_dose")]


def test_an_archive_gives_all_three_and_its_run_scores_them(run, tmp_path):
    tagger = wiser_ext.load_tagger(shutil.copy(run / "model.tar.gz", tmp_path))
    check_structure(tagger.tag(TEXT))
    assert tagger.tag("").predicted_spans == []
    metrics = json.loads((run / "metrics.json").read_text())
    for key in ("inner-recall", "attribute-f1-measure-negated=yes", "relation-f1-measure-overall"):
        assert metrics[f"best_validation_{key}"] > 0.9
    scores = wiser_ext.evaluate(run, run.parent / "dev.jsonl")
    assert scores["f1-measure-overall"] == metrics["best_validation_f1-measure-overall"]


def test_a_changed_attribute_is_learned_again(tmp_path):
    config = config_for(tmp_path)
    wiser_ext.train(config, tmp_path / "run")
    notes = tmp_path / "train.jsonl"
    notes.write_text(notes.read_text().replace('"negated"', '"denied"'))
    wiser_ext.train(config, tmp_path / "run")
    assert wiser_ext.load_tagger(tmp_path / "run").tag(TEXT).predicted_attributes[0] == {"denied": "yes"}


@pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs ONNX")
def test_a_student_and_the_exports_give_them_too_and_hold_no_word_of_the_text(run, tmp_path):
    text = write_notes(tmp_path / "text.jsonl", 100, seed=2)
    assert wiser_ext.distil(run, text, tmp_path / "student")["agreement"] > 0.9
    wiser_ext.export(run, tmp_path / "onnx", to="onnx")
    wiser_ext.export(tmp_path / "student", tmp_path / "student-onnx", to="onnx")
    other_tokens = wiser_ext.Document("1", re.findall(r"\d+ mg|\S+", TEXT))
    for name in ("student", "onnx", "student-onnx"):
        tagger = wiser_ext.load_tagger(tmp_path / name)
        check_structure(tagger.predict(["", TEXT, "Nothing"])[1])
        if "student" in name:
            check_structure(tagger.predict([other_tokens])[0])
    shipped = [run / "model.tar.gz", *tmp_path.glob("student*/*"), *tmp_path.glob("onnx/**/*")]
    for file in filter(Path.is_file, shipped):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not [
            word
            for word in (*DRUGS, *ILLNESSES, *WARDS)
            if len(word) > 4 and word.lower().encode() in content.lower()
        ]


@pytest.mark.skipif(not importlib.util.find_spec("allennlp"), reason="needs `wiser setup allennlp`")
def test_allennlp_trains_such_a_config(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config_for(tmp_path)))
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": TEXT}))
    plugin = ("--include-package", "wiser_ext")
    run_quickly("allennlp", "train", "config.json", "-s", "run", *plugin, cwd=tmp_path)
    expected = wiser_ext.load_tagger(tmp_path / "run/model.tar.gz").tag(TEXT)
    check_structure(expected)
    arguments = ("run/model.tar.gz", "in.jsonl", "--output-file", "out.jsonl")
    run_quickly("allennlp", "predict", *arguments, *plugin, cwd=tmp_path)
    assert read_jsonl(tmp_path / "out.jsonl")[0]["predicted_attributes"] == expected.predicted_attributes


def test_relabelling_keeps_the_structure(tmp_path):
    config = config_for(tmp_path)
    config["dataset_reader"] |= {
        "rules": [
            {"type": "dictionary", "name": "drugs", "terms": [[drug] for drug in DRUGS], "i_label": "Drug"}
        ],
        "corrections": str(write_notes(tmp_path / "answers.jsonl", 60, seed=3)),
    }
    config["trainer"] |= {"type": "relabelling", "rounds": 1, "epochs_per_round": 1}
    wiser_ext.train(config, tmp_path / "run")
    check_structure(wiser_ext.load_tagger(tmp_path / "run").tag(TEXT))
