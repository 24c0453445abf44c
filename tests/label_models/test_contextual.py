import json

import numpy as np
import pytest
from letter_corpus import JUNK, LISTS, NAMES, UNLISTED, documents
from support import assert_same_labels, run_quickly

import wiser_ext
from wiser_ext import (
    AdaptiveHMM,
    ContextualHMM,
    Document,
    LabelModel,
    Span,
    Votes,
    WiserError,
    read_terms,
    write_documents,
)
from wiser_ext.label_models import confidence
from wiser_ext.label_models.text_classifier import FOLDS, Sample, Text, TextClassifier, l2_penalty

NOISY = LISTS | {"junk": JUNK, "rare": {NAMES[0]}}


@pytest.fixture(scope="module")
def labels(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("contextual")
    write_documents([one.replace(spans=None) for one in documents(400, lists=NOISY)], folder / "train.jsonl")
    reader = {"label_model": {"type": "contextual_hmm", "model_name": str(tiny_bert)}}
    wiser_ext.label(
        {"dataset_reader": reader, "train_data_path": str(folder / "train.jsonl")}, folder / "labels"
    )
    return folder / "labels"


def test_junk_is_named_and_changes_no_span(labels):
    table = wiser_ext.rule_table(labels)
    assert list(table["warning"].fillna("").str[:12]) == ["", "", "looks like j", "too few vote"]
    assert table["estimated_precision"]["junk"] < 0.3 < 0.7 < table["estimated_precision"]["first"]
    clean = AdaptiveHMM().fit(documents(400)).label(documents(30, 1))
    found = LabelModel.load(labels / "label_model.json").label(documents(30, 1, NOISY))
    assert [one.predicted_spans for one in found] == [one.predicted_spans for one in clean]
    assert "<b>junk</b>: looks like junk" in wiser_ext.report(labels).read_text()


def test_good_and_trusted_rules_are_kept(tiny_bert):
    assert ContextualHMM(str(tiny_bert)).fit(documents(400)).junk_rules == []
    assert ContextualHMM(str(tiny_bert), ["junk"]).fit(documents(400, lists=NOISY)).junk_rules == []


def test_suggestions_are_the_unlisted_names_and_load_as_a_dictionary(labels, tmp_path):
    run_quickly("wiser", "suggest", labels, "--output-file", tmp_path / "terms.jsonl", "--limit", 20)
    records = [json.loads(line) for line in (tmp_path / "terms.jsonl").read_text().splitlines()]
    assert len(records) == 20 and {record["text"] for record in records} <= UNLISTED
    assert all(record["text"] in record["examples"][0] and record["count"] for record in records)
    assert read_terms(tmp_path / "terms.jsonl") == [(record["text"], "X") for record in records]
    with pytest.raises(WiserError):
        wiser_ext.suggest(labels, labels / "train.parquet")


def test_shards_give_the_labels_of_the_whole(labels, tmp_path):
    wiser_ext.label(labels / "config.json", tmp_path, {"dataset_reader.shard_size": 6000})
    assert_same_labels(labels, tmp_path, 1e-4)


def test_the_posterior_gives_a_span_the_probability_that_was_meant(labels):
    model, votes = LabelModel.load(labels / "label_model.json"), Votes.from_documents(documents(20, 2))
    features = model.evidence(votes).span_features()
    meant = 1 / (
        1 + np.exp(-sum(weight * features[name] for name, weight in confidence.SPAN_IS_RIGHT.items()))
    )
    np.testing.assert_allclose(np.concatenate(model.labelled(votes).confidences), meant, atol=0.02)


def test_empty_and_unvoted_documents(labels):
    given = [
        Document("0", []),
        Document("1", ["a"]),
        Document("2", ["zz"], tag_votes={"first": [Span(0, 1, "X")]}),
    ]
    model = LabelModel.load(labels / "label_model.json")
    for group in ([one] for one in given):
        (found,) = model.label(group)
        np.testing.assert_allclose(found.posterior.unary.sum(axis=1), 1)


def test_the_text_classifier_equals_scikit_learns(tiny_bert):
    from sklearn.linear_model import LogisticRegression

    votes = Votes.from_documents(documents(300))
    text, tags = (
        Text(votes.sentences, ContextualHMM(str(tiny_bert))._encoder),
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


def test_without_the_encoder_the_error_names_the_way_on():
    with pytest.raises(WiserError, match="adaptive_hmm"):
        ContextualHMM("nobody/nothing").fit(documents(5))


def test_a_few_documents_do_not_pass_for_independent_rules():
    lists = {f"rule {n}": set(NAMES[25 * n : 25 * n + 40]) for n in range(5)}
    assert all(AdaptiveHMM().fit(documents(20, seed, lists)).is_anchored for seed in range(10))
