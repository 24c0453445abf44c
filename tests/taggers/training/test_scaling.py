import pytest
from clinic import made_small
from letter_corpus import documents
from support import ROOT

import wiser_ext
from wiser_ext.core.config.loading import load_config
from wiser_ext.taggers.training import trainer
from wiser_ext.taggers.training.estimate import with_estimate
from wiser_ext.taggers.training.plan import scaled


@pytest.mark.parametrize(
    ("gold", "is_all_gold", "device", "expected"),
    [
        (200, False, "cpu", (8, 16, 50)),
        (200, False, "cuda", (12, 16, 50)),
        (200, True, "cpu", (8, 8, 100)),
        (8000, True, "cpu", (12, 16, 500)),
    ],
)
def test_depth_batches_and_steps_follow_the_gold_and_the_device(write, gold, is_all_gold, device, expected):
    config = load_config(write("c.jsonnet", f"(import '{ROOT}/configs/parts/fine_tuned.libsonnet')()"))
    model, loader = map(scaled(config, gold, is_all_gold, device).get, ("model", "data_loader"))
    depth = model["text_field_embedder"]["token_embedders"]["words"]["transformer_kwargs"][
        "num_hidden_layers"
    ]
    assert ("low_rank" in model["text_field_embedder"]["token_embedders"]["words"]) == (depth == 8)
    assert (depth, loader["batch_sampler"]["batch_size"], loader["batches_per_epoch"]) == expected


@pytest.mark.parametrize("unlabelled", [0, 200])
def test_no_gold_is_cut_off(tmp_path, monkeypatch, unlabelled):
    corpus = [one.replace(tag_votes={}) for one in documents(100 + unlabelled)]
    wiser_ext.write_documents(
        [*corpus[:100], *(one.replace(spans=None) for one in corpus[100:])], tmp_path / "t.jsonl"
    )
    wiser_ext.init(task := tmp_path / "task", tmp_path / "t.jsonl", language="en")
    (task / "rules.py").write_text("from wiser_ext import *\nx = RegexRule('x', r'\\w+', 'X')")
    seen, step = set(), trainer._Run._step

    def noting(run, batches):
        seen.update(tuple(run.job.train[i].tokens) for batch in batches for i in batch)
        return step(run, batches)

    monkeypatch.setattr(trainer._Run, "_step", noting)
    wiser_ext.train(made_small(task), overrides={"data_loader.batches_per_epoch": 1})
    assert seen >= {tuple(one.tokens) for one in corpus[:100]}


def estimate(f1, counted=None):
    interval = {"estimated_f1": f1, "estimated_f1_low": f1 - 0.1, "estimated_f1_high": f1 + 0.1}
    return interval | {"random_answers_f1": counted or f1}


def test_a_taggers_own_score_cannot_raise_its_estimate(caplog):
    modest, flattered = (with_estimate(estimate(own), estimate(0.6)) for own in (0.6, 0.9))
    assert 0.6 < modest["estimated_f1"] == flattered["estimated_f1"] < 0.65 and not caplog.text
    assert modest["estimated_f1_high"] - modest["estimated_f1_low"] > 0.2


def test_a_tagger_is_compared_with_its_labels_on_the_same_answers(caplog):
    assert with_estimate(estimate(0.5), estimate(0.7, counted=0.5))["estimated_f1"] > 0.7 and not caplog.text


def test_a_shortfall_that_the_last_stage_can_make_up_is_not_held_against_it(caplog):
    assert with_estimate(estimate(0.8), estimate(0.9))["estimated_f1"] > 0.9 and not caplog.text


def test_a_tagger_that_is_worse_than_its_labels_says_so(caplog):
    assert (
        with_estimate(estimate(0.5), estimate(0.8), is_nested=True)["estimated_f1"] > 0.8 and not caplog.text
    )
    assert with_estimate(estimate(0.5), estimate(0.8))["estimated_f1"] == pytest.approx(0.5)
    assert "F1 50.0 against 80.0 on your random answers" in caplog.text
    with_estimate({"best_validation_f1-measure-overall": 0.6}, {"validation_f1-measure-overall": 0.7})
    assert "F1 60.0 against 70.0 on the validation data" in caplog.text
