import shutil

import pytest
from support import SAMPLE, small_config

import wiser_ext
from wiser_ext.core.errors import ConfigError, WiserError
from wiser_ext.core.storage import read_json


def test_the_folder_and_the_metrics_follow_the_protocol(trained):
    names = {
        "config.json",
        "meta.json",
        "out.log",
        "vocabulary",
        "metrics_epoch_0.json",
        "metrics.json",
        "model.tar.gz",
    }
    assert names <= {path.name for path in trained.iterdir()}
    metrics = read_json(trained / "metrics.json")
    scores = ("loss", "precision-overall", "recall-overall", "f1-measure-overall")
    expected = {
        f"{prefix}_{score}"
        for prefix in ("training", "validation", "best_validation", "test")
        for score in scores
    }
    assert expected | {"best_epoch", "epoch", "training_duration"} <= metrics.keys()
    assert metrics["best_validation_f1-measure-overall"] > 0.8


def test_the_vocabulary_comes_from_the_training_text(tmp_path):
    wiser_ext.train(small_config(vocabulary={}, datasets_for_vocab_creation=None), tmp_path, dry_run=True)
    words = (tmp_path / "vocabulary/tokens.txt").read_text().split()
    assert "metformin" in words and "perindopril" not in words


def test_predictions_have_character_offsets_and_confidences(trained):
    document = wiser_ext.load_tagger(trained).tag("He sleeps well.  She takes   metformin for diabetes.")
    assert [(document.character_range(span), span.label) for span in document.predicted_spans] == [
        ((29, 38), "Drug"),
        ((43, 51), "Condition"),
    ]
    assert all(0.3 < confidence <= 1 for confidence in document.predicted_confidences)


def test_training_from_a_posterior_dataset_equals_training_from_its_rules(tmp_path):
    wiser_ext.label(small_config(), tmp_path / "labels")
    stored = small_config(
        dataset_reader={
            "type": "posterior",
            "token_indexers": small_config()["dataset_reader"]["token_indexers"],
        },
        **{
            f"{key}_data_path": str(tmp_path / f"labels/{name}.parquet")
            for key, name in (("train",) * 2, ("validation", "dev"), ("test",) * 2)
        },
    )
    first, second = wiser_ext.train(small_config(), tmp_path / "a"), wiser_ext.train(stored, tmp_path / "b")
    assert first["test_loss"] == second["test_loss"]
    assert wiser_ext.predict(tmp_path / "b", SAMPLE / "train.txt")[0].predicted_spans


@pytest.mark.parametrize("scheme", ["IO", "BILUO"])
def test_a_tagger_learns_what_a_lone_rule_says(tmp_path, write, scheme):
    config = small_config(
        dataset_reader__rules=[{"type": "dictionary", "name": "cities", "terms": ["Oslo"], "i_label": "LOC"}],
        train_data_path=str(write("text.txt", "We flew to Oslo .")),
        validation_data_path=None,
        test_data_path=None,
        model__label_encoding=scheme,
        trainer__num_epochs=30,
        trainer__checkpointer=None,
    )
    wiser_ext.train(config, tmp_path / "run")
    assert wiser_ext.load_tagger(tmp_path / "run").tag("We flew to Oslo .").predicted_spans == [(3, 4, "LOC")]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"trainer.num_epoch": 1}, "trainer.num_epoch: unknown key. Did you mean 'num_epochs'"),
        ({"dataset_reader.rule": []}, "dataset_reader.rule: unknown key. Did you mean 'rules'"),
        ({"dataset_reader.label_model": "linked-hmm"}, "label_model.type: .*Did you mean 'linked_hmm'"),
        ({"dataset_reader.label_model.init_acc": 2}, "label_model.init_acc: should be less than 1"),
        ({"model.encoder.type": "lsmt"}, "model.encoder.type: .*Did you mean 'lstm'"),
        (
            {"model.encoder.input_size": 7},
            "model.encoder: its input size is 7, but the layer before it gives 82",
        ),
        ({"model.encoder.hidden_size": "big"}, "model.encoder.hidden_size: should be a valid integer"),
        (
            {"dataset_reader.token_indexers": {"words": {}}},
            "token_embedders.token_characters: it needs an indexer",
        ),
        ({"trainer.validation_metric": "+f1-measure"}, "Did you mean 'f1-measure-overall'"),
        ({"trainer.validation_metric": "loss"}, "trainer.validation_metric: start it with"),
        ({"trainer.cuda_device": 99}, "trainer.cuda_device: there is no GPU 99"),
        ({"trainer.optimizer.parameter_groups": [[["a"], {"lrr": 1}]]}, "parameter_groups.0.1.lrr"),
        ({"validation_data_path": "absent.txt"}, "validation_data_path: absent.txt does not exist"),
        ({"iterator": {}}, "iterator: .*AllenNLP 0.8. Use 'data_loader'"),
        ({"trainer.num_serialized_models_to_keep": 1}, "keep_most_recent_by_count"),
        ({"model.text_field_embedder.embedder_to_indexer_map": {}}, "AllenNLP 0.8"),
        (
            {"dataset_reader.token_indexers.tokens.type": "bert-pretrained"},
            "pretrained_transformer_mismatched",
        ),
    ],
)
def test_a_config_mistake_stops_the_run_before_anything_is_written(tmp_path, overrides, message):
    with pytest.raises(ConfigError, match=message):
        wiser_ext.train(small_config(), tmp_path / "run", overrides)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"overrides": {"train_data_path": "data/sample/dev.jsonl"}}, "another experiment"),
        ({"recover": True, "force": True}, "Pass one of them"),
        ({"recover": True}, "differs at: trainer.num_epochs"),
    ],
)
def test_an_earlier_run_is_protected(trained, flags, message):
    with pytest.raises(WiserError, match=message):
        wiser_ext.train(small_config(), trained, **flags)
    assert (trained / "model.tar.gz").exists()


def test_force_deletes_only_what_a_run_wrote(trained, tmp_path, write):
    notes = write("other/config.json", "{}")
    with pytest.raises(WiserError, match="no run made"):
        wiser_ext.train(small_config(), notes.parent, force=True)
    assert notes.read_text() == "{}"

    folder = shutil.copytree(trained, tmp_path / "run")
    with pytest.raises(WiserError, match="would delete it"):
        wiser_ext.train(
            small_config(train_data_path=str(folder / "labels/train.parquet")), folder, force=True
        )
    notes = write("run/notes.txt", "mine")
    wiser_ext.train(small_config(), folder, force=True)
    assert notes.exists() and not (folder / "metrics_epoch_7.json").exists()
