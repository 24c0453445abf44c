import contextlib
import re

import numpy as np
import pytest
import torch
from support import SAMPLE, assert_same_weights, read_jsonl, small_config, weights

import wiser_ext
from wiser_ext.core.config.recipe import check
from wiser_ext.core.storage import read_json
from wiser_ext.taggers.networks.data_loader import DataLoader
from wiser_ext.taggers.training.checkpoints import WEIGHTS_FORMAT, load_tensors
from wiser_ext.taggers.training.optimizers import Optimizer
from wiser_ext.taggers.training.schedulers import LearningRateScheduler, Progress


class Killed(BaseException):
    pass


def pseudo_labelling(**overrides):
    settings = {"type": "pseudo_labelling", "rounds": 2, "threshold": 0.3, "epochs_per_round": 2}
    config = small_config(dataset_reader__max_instances=48, **overrides)
    return config | {"trainer": settings | config["trainer"]}


@pytest.mark.parametrize("kind", ["crf", "pseudo_labelling"])
def test_recovery_after_a_stop_at_any_write_ends_as_an_unbroken_run(kind, tmp_path, monkeypatch, tiny_bert):
    frozen = {
        "type": "pretrained_transformer_mismatched",
        "model_name": str(tiny_bert),
        "train_parameters": False,
    }
    settings = {
        "model__text_field_embedder__token_embedders__bert": frozen,
        "trainer__learning_rate_scheduler": {"type": "reduce_on_plateau", "patience": 0},
        "trainer__checkpointer": {"keep_most_recent_by_count": 1},
    }
    config = small_config(dataset_reader__max_instances=48, trainer__num_epochs=3, **settings)
    config = config if kind == "crf" else pseudo_labelling(validation_data_path=None)
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "first cache"))
    unbroken = wiser_ext.train(config, tmp_path / "unbroken")

    # Each attempt dies at its first write of a file that no earlier attempt died at.
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "second cache"))
    folder, deaths, replace = tmp_path / "broken", set(), type(tmp_path).replace

    def die_once(temporary, target):
        cached = len(list((tmp_path / "second cache").rglob("*/*/*")))
        place = re.sub(r"\.wiser\.\w+", "", str(target))  # Scratch folders have random names.
        moment = place if target.is_relative_to(folder) else cached // 40
        if moment not in deaths:
            deaths.add(moment)
            raise Killed
        return replace(temporary, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "replace", die_once)
        recovered = None
        while recovered is None:
            with contextlib.suppress(Killed):
                recovered = wiser_ext.train(config, folder, recover=True)
    assert len(deaths) > 20
    assert_same_weights(tmp_path / "unbroken", folder)
    assert recovered | {"training_duration": ""} == unbroken | {"training_duration": ""}


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    # The loss falls, so asking for the highest makes the first epoch the best.
    config = small_config(trainer__num_epochs=9, trainer__patience=3, trainer__validation_metric="+loss")
    metrics = wiser_ext.train(config, tmp_path)
    assert (metrics["best_epoch"], metrics["epoch"]) == (0, 3)
    torch.testing.assert_close(
        weights(tmp_path), load_tensors(tmp_path / "weights_epoch_0.safetensors", WEIGHTS_FORMAT)[0]
    )
    assert sorted(path.stem[-1] for path in tmp_path.glob("weights_*")) == ["0", "2", "3"]


@pytest.mark.parametrize(
    ("dev", "reason"),
    [(None, "the last, since there is no validation data"), (SAMPLE / "train.txt", "the best by -loss")],
)
def test_without_dev_gold_the_log_says_how_the_weights_were_chosen(tmp_path, dev, reason):
    metrics = wiser_ext.train(small_config(validation_data_path=dev and str(dev)), tmp_path)
    assert reason in (tmp_path / "out.log").read_text()
    assert "validation_f1-measure-overall" not in metrics


@pytest.mark.parametrize("seed", ["random_seed", "pytorch_seed"])
def test_a_seed_changes_the_run(tmp_path, seed):
    losses = [
        wiser_ext.train(small_config(trainer__num_epochs=1, **{seed: value}), tmp_path, force=True)[
            "training_loss"
        ]
        for value in (1, 1, 2)
    ]
    assert losses[0] == losses[1] != losses[2]


def test_accumulated_batches_equal_one_large_batch(tmp_path):
    embedder = {"token_embedders": {"tokens": {"embedding_dim": 4}}}
    common = {
        "model": {"type": "softmax_tagger", "text_field_embedder": embedder},
        "dataset_reader__max_instances": 32,
        "trainer__optimizer": {"type": "sgd", "lr": 0.1},
        "trainer__callbacks": ["tensorboard"],
        "validation_data_path": None,
    }
    variants = {
        "large": {"data_loader": {"batch_size": 16}},
        "accumulated": {"data_loader": {"batch_size": 8}, "trainer__num_gradient_accumulation_steps": 2},
        "distributed": {"data_loader": {"batch_size": 8}, "distributed": {"cuda_devices": [-1, -1]}},
    }
    for name, settings in variants.items():
        wiser_ext.train(small_config(**common, **settings), tmp_path / name)
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "large"))
    assert list((tmp_path / "large/log/train").iterdir())


@pytest.mark.parametrize("model_type", ["wiser_crf_tagger", "softmax_tagger"])
def test_pseudo_labelling_from_a_few_gold_sentences(tmp_path, model_type):
    config = pseudo_labelling(
        dataset_reader__use_gold=True,
        train_data_path=str(SAMPLE / "dev.jsonl"),
        validation_data_path=None,
        model__type=model_type,
        trainer__num_epochs=24,
        trainer__rounds=1,
        trainer__threshold=0.8,
        trainer__unlabelled_data_path=str(SAMPLE / "train.txt"),
    )
    metrics = wiser_ext.train(config, tmp_path)
    teacher = wiser_ext.load_tagger(tmp_path, weights_file=tmp_path / "round_0/best.safetensors")
    tagged = wiser_ext.predict(teacher, SAMPLE / "train.txt", marginals=True)
    confident = {
        tuple(d.tokens): d.predicted_spans for d in tagged if d.posterior.unary.max(axis=1).min() >= 0.8
    }
    kept = read_jsonl(tmp_path / "round_1/pseudo_labels.jsonl")
    assert {tuple(r["tokens"]): list(map(tuple, r["predicted_spans"])) for r in kept} == confident
    assert 0 < metrics["pseudo_labelled"] == len(kept) < len(tagged)
    assert metrics["best_round"] == 1


def test_pseudo_labelling_keeps_the_best_round(tmp_path):
    metrics = wiser_ext.train(pseudo_labelling(trainer__restart=True), tmp_path)
    key = "best_validation_f1-measure-overall"
    best = max(read_json(tmp_path / f"round_{number}/metrics.json")[key] for number in range(3))
    assert wiser_ext.evaluate(tmp_path, SAMPLE / "dev.jsonl")["f1-measure-overall"] == metrics[key] == best


@pytest.mark.parametrize(
    ("section", "oracle"),
    [
        ({"type": "step", "step_size": 3, "gamma": 0.5}, torch.optim.lr_scheduler.StepLR),
        ({"type": "exponential", "gamma": 0.5}, torch.optim.lr_scheduler.ExponentialLR),
        ({"type": "multi_step", "milestones": [2, 5]}, torch.optim.lr_scheduler.MultiStepLR),
        (
            {"type": "reduce_on_plateau", "mode": "max", "patience": 1, "cooldown": 2, "min_lr": 0.005},
            torch.optim.lr_scheduler.ReduceLROnPlateau,
        ),
    ],
)
def test_schedules_by_epoch_equal_torch(section, oracle):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = oracle(optimizer, **{key: value for key, value in section.items() if key != "type"})
    ours, scores = check(LearningRateScheduler, section).build(), np.random.default_rng(1).random(20).tolist()
    for epoch, score in enumerate(scores):
        assert ours.rate(1, Progress(1, 1, epoch, scores[:epoch])) == pytest.approx(
            optimizer.param_groups[0]["lr"]
        )
        optimizer.step()
        theirs.step(*([score] if "mode" in section else []))


@pytest.mark.parametrize(
    ("section", "rates"),
    [
        ({"type": "linear_with_warmup", "warmup_steps": 2}, [0.5, 1, 0.5, 0]),
        ({"type": "constant_with_warmup", "num_warmup_steps": 2}, [0.5, 1, 1, 1]),
        ({"type": "slanted_triangular", "cut_frac": 0.5, "ratio": 5}, [0.6, 1, 0.6, 0.2]),
    ],
)
def test_schedules_by_step(section, rates):
    scheduler = check(LearningRateScheduler, section).build()
    assert [scheduler.rate(1, Progress(step, 4, 0, [])) for step in range(1, 5)] == pytest.approx(rates)


def test_parameter_groups():
    layer = torch.nn.Linear(1, 1)
    section = {"type": "adamw", "lr": 0.5, "parameter_groups": [[["bi.s"], {"lr": 0.1, "weight_decay": 0}]]}
    groups = check(Optimizer, section).build().create(layer.named_parameters()).param_groups
    assert [(group["params"][0].dim(), group["lr"], group["weight_decay"]) for group in groups] == [
        (1, 0.1, 0),
        (2, 0.5, 0.01),
    ]


def test_short_epochs_go_through_all_the_data():
    loader = check(
        DataLoader, {"batch_sampler": {"type": "bucket", "batch_size": 2}, "batches_per_epoch": 2}
    ).build()
    seen = [i for epoch in range(5) for batch in loader.epoch(range(1, 11), 0, epoch) for i in batch]
    assert sorted(seen) == sorted([*range(10)] * 2)


def test_a_very_long_text_is_tagged_in_a_batch_of_its_own():
    assert DataLoader(3).evaluation_batches([50_000, 1, 2, 3, 4]) == [[1, 2, 3], [4], [0]]
