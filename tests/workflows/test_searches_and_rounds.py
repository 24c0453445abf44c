import json

import pytest
from support import SAMPLE, small_config

import wiser_ext
from wiser_ext import WiserError, read_documents
from wiser_ext.core.storage import read_json

F1 = "validation_f1-measure-overall"


def test_the_grid_search_keeps_the_best_on_dev(tmp_path):
    grid = {"init_acc": [0.05, 0.9], "balance_prior": [100, 10]}
    metrics = wiser_ext.label(small_config(dataset_reader__grid_search=grid), tmp_path / "all")
    assert len(metrics["grid_search"]) == 4
    assert (
        metrics[F1] == max(tried["f1"] for tried in metrics["grid_search"]) > metrics["grid_search"][0]["f1"]
    )
    assert read_json(tmp_path / "all/label_model.json")["settings"]["init_acc"] == 0.9


@pytest.mark.parametrize(
    ("model", "tried"),
    [("majority_vote", 0), ("hmm", 18), ({"type": "naive_bayes", "init_acc": 0.8}, 9), (None, 4)],
)
def test_true_searches_the_models_own_grid_less_what_is_fixed(tmp_path, model, tried):
    config = small_config(dataset_reader__grid_search=True, dataset_reader__label_model=model)
    assert len(wiser_ext.label(config, tmp_path).get("grid_search", [])) == tried


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"dataset_reader__grid_search": {"acc_prio": [1]}},
            "dataset_reader.grid_search.acc_prio.*'acc_prior'",
        ),
        ({"dataset_reader__grid_search": {"init_acc": [2]}}, "grid_search.init_acc.*less than 1"),
        ({"dataset_reader__grid_search": {"init_acc": []}}, "at least one"),
        ({"dataset_reader__grid_search": True, "validation_data_path": None}, "dev gold"),
        (
            {
                "trainer__type": "relabelling",
                "dataset_reader__use_gold": True,
                "train_data_path": str(SAMPLE / "dev.jsonl"),
            },
            "pseudo_labelling",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    with pytest.raises(WiserError, match=message):
        wiser_ext.train(small_config(**changes), tmp_path)


def test_in_a_later_round_the_tagger_votes(tmp_path):
    config = small_config(trainer__type="relabelling", trainer__num_epochs=4, trainer__epochs_per_round=1)
    metrics = wiser_ext.train(config, tmp_path)
    before, after = (
        read_documents(tmp_path / folder / "train.parquet") for folder in ("labels", "round_1/labels")
    )
    tagger = wiser_ext.load_tagger(tmp_path, weights_file=tmp_path / "round_0/best.safetensors")
    expected = [
        [
            span
            for span, confidence in zip(d.predicted_spans, d.predicted_confidences, strict=True)
            if confidence >= 0.5
        ]
        for d in tagger.predict(before)
    ]
    assert [document.tag_votes["previous_round"] for document in after] == expected and any(expected)
    (tmp_path / "round_1/metrics.json").unlink()
    assert wiser_ext.train(config, tmp_path, recover=True)[f"best_{F1}"] == metrics[f"best_{F1}"]


def test_only_the_marked_predicate_tells_these_roles_apart(tmp_path, write):
    records = [{"tokens": ["a"] * 6, "predicate": i, "spans": [[i - 1, i, "ARG0"]]} for i in range(1, 6)]
    path = str(write("roles.jsonl", "\n".join(map(json.dumps, records * 8))))
    config = small_config(
        dataset_reader={"type": "jsonl"},
        model__text_field_embedder={
            "token_embedders": {"predicate": {"type": "predicate", "embedding_dim": 8}}
        },
        trainer__num_epochs=12,
        **{f"{split}_data_path": path for split in ("train", "validation", "test")},
    )
    assert wiser_ext.train(config, tmp_path / "run")["test_f1-measure-overall"] == 1
    with pytest.raises(WiserError, match="'predicate'"):
        wiser_ext.load_tagger(tmp_path / "run").tag("a a")
