import json

import numpy as np
import pytest
from letter_corpus import UNLISTED, documents
from support import run_quickly

import wiser_ext
from wiser_ext import (
    Votes,
    WiserError,
    read_terms,
    write_documents,
)
from wiser_ext.analysis.text_classifier import FOLDS, Sample, Text, TextClassifier, l2_penalty
from wiser_ext.documents.encoders.service import Encoder


@pytest.fixture
def labels(tmp_path, stand_ins, monkeypatch):
    monkeypatch.chdir(stand_ins(tmp_path))
    write_documents([one.replace(spans=None) for one in documents(400)], "train.jsonl")
    wiser_ext.label({"dataset_reader": {}, "train_data_path": "train.jsonl"}, "labels")
    return tmp_path / "labels"


def test_suggestions_are_the_unlisted_names_and_load_as_a_dictionary(labels, tmp_path):
    run_quickly("wiser", "suggest", labels, "--output-file", tmp_path / "terms.jsonl", "--limit", 20)
    records = [json.loads(line) for line in (tmp_path / "terms.jsonl").read_text().splitlines()]
    assert len(records) == 20 and {record["text"] for record in records} <= UNLISTED
    assert all(record["text"] in record["examples"][0] and record["count"] for record in records)
    assert read_terms(tmp_path / "terms.jsonl") == [(record["text"], "X") for record in records]
    with pytest.raises(WiserError):
        wiser_ext.suggest(labels, labels / "train.parquet")


@pytest.mark.parametrize("name", ["terms.csv", "terms.tsv", "terms.json", "terms.jsonl.gz"])
def test_the_file_is_what_its_ending_says_and_is_never_replaced_unasked(labels, tmp_path, name):
    found, path = wiser_ext.suggest(labels, tmp_path / name, 5), tmp_path / name
    assert read_terms(path) == [(term.text, "X") for term in found] != []
    assert (
        path.read_bytes()[:1]
        == {"csv": b"\xef", "tsv": b"\xef", "json": b"[", "gz": b"\x1f"}[path.suffix[1:]]
    )
    with pytest.raises(WiserError, match="--force"):
        wiser_ext.suggest(labels, path, 2)
    assert len(read_terms(path)) == 5 and len(wiser_ext.suggest(labels, path, 2, force=True)) == len(
        read_terms(path)
    )


def test_the_text_classifier_equals_scikit_learns(tiny_bert):
    from sklearn.linear_model import LogisticRegression

    votes = Votes.from_documents(documents(300))
    text, tags = (
        Text([one.tokens for one in documents(300)], Encoder(str(tiny_bert))),
        votes.has_entity_vote.astype(int),
    )
    sample = Sample.of(text)
    ours = TextClassifier.fit(text, sample, tags, 2).probabilities(text)[sample.tokens, 1]
    held_out, features = text.word_ids[sample.tokens] % FOLDS == 0, sample.features[:, :-1]
    # Two classes with weights w and -w have half the penalty of one with 2w.
    peer = LogisticRegression(C=2 / l2_penalty(len(features))).fit(
        features[~held_out], tags[sample.tokens][~held_out]
    )
    np.testing.assert_allclose(ours[held_out], peer.predict_proba(features[held_out])[:, 1], atol=0.01)
