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
        (200, False, "cpu", (8, 24, 50)),
        (200, False, "cuda", (12, 24, 50)),
        (200, True, "cpu", (8, 8, 150)),
        (8000, True, "cpu", (12, 16, 500)),
    ],
)
def test_depth_batches_and_steps_follow_the_gold_and_the_device(write, gold, is_all_gold, device, expected):
    config = load_config(write("c.jsonnet", f"(import '{ROOT}/configs/parts/fine_tuned.libsonnet')()"))
    model, loader = map(scaled(config, gold, is_all_gold, device).get, ("model", "data_loader"))
    depth = model["text_field_embedder"]["token_embedders"]["words"]["transformer_kwargs"][
        "num_hidden_layers"
    ]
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


def test_a_tagger_that_is_worse_than_its_labels_says_so(caplog):
    good, bad = ({f"estimated_f1{end}": f1 for end in ("", "_low", "_high")} for f1 in (0.8, 0.5))
    assert with_estimate(good, bad)["estimated_f1"] == 0.65 and not caplog.text
    assert with_estimate(bad, good, is_nested=True) == good and not caplog.text
    assert with_estimate(bad, good) == bad and "F1 50.0 against 80.0 on your random answers" in caplog.text
    with_estimate({"best_validation_f1-measure-overall": 0.6}, {"validation_f1-measure-overall": 0.7})
    assert "F1 60.0 against 70.0 on the validation data" in caplog.text
