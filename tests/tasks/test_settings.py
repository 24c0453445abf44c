"""A config is completed and read once, and the code behind that takes typed values."""

import json
import pickle
from collections import Counter

import pytest
from clinic import correct, new_clinic

import wiser_ext
from wiser_ext.answers import file as answers_file
from wiser_ext.core.errors import ConfigError
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.settings import Seeds, Settings
from wiser_ext.tasks.task import Origin


def test_values_from_the_environment_are_typed_and_can_be_sent_to_a_worker():
    config = {
        "dataset_reader": {"learn_from_gold": "true"},
        "train_data_path": "a.txt",
        "test_data_path": "c.txt",
        "datasets_for_vocab_creation": ["validation"],
        "random_seed": "5",
        "pytorch_seed": None,
        "distributed": {"cuda_devices": [2, 3]},
    }
    settings = pickle.loads(pickle.dumps(Settings.read(config)))
    assert settings.reader.learn_from_gold is True and Experiment(settings).learns_from_gold
    assert settings.paths == {"train": "a.txt", "test": "c.txt"}
    assert settings.vocabulary_splits == ["dev"]
    assert settings.seeds == Seeds(5, 1337, None)
    assert settings.cuda_device == 2


@pytest.mark.parametrize(("key", "value"), [("corrections", 3), ("entity_types", "Drug"), ("schema", [])])
def test_a_wrong_key_of_the_reader_is_refused_at_the_door_with_its_place(key, value):
    with pytest.raises(ConfigError, match=f"dataset_reader.{key}"):
        Origin({"dataset_reader": {key: value}, "train_data_path": "missing.txt"}).load()


@pytest.mark.parametrize("command", ["label", "train"])
def test_a_run_parses_each_answer_once(tmp_path, monkeypatch, command):
    task = new_clinic(tmp_path / "project")
    correct(task, "He takes aspirin.", [2, 3, "Drug"])
    correct(task, "She is well.")
    parsed = Counter()
    from_line = answers_file.from_line

    def counting(line, default_id, number, tokenizer):
        parsed[number] += 1
        return from_line(line, default_id, number, tokenizer)

    monkeypatch.setattr(answers_file, "from_line", counting)
    assert getattr(wiser_ext, command)(task)["corrections"] == 2
    assert parsed == {1: 1, 2: 1}


def test_an_answer_without_tokens_is_cut_as_another_answer_has_taught(tmp_path):
    task = new_clinic(tmp_path / "project")
    lines = [
        {"text": "He takes coaspirin.", "spans": [{"start": 11, "end": 18, "label": "Drug"}]},
        {"text": "Say coaspirin", "spans": []},
        {"tokens": ["coaspirin", "again"], "spans": []},
    ]
    (task / "corrections.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    experiment = Experiment.of(Origin.of(task))
    assert experiment.tokenizer_settings["tokenizer"]["split_words"] == ["co|aspirin"]
    passages = [answer.passage.tokens for answer in experiment.answers.current[1:]]
    assert passages == [["Say", "co", "aspirin"], ["coaspirin", "again"]]
