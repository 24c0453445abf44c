"""Runs the real AllenNLP, in subprocesses."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, needs_pipeline, read_jsonl, run, run_quickly, small_config

import wiser_ext
from wiser_ext.core.storage import read_json
from wiser_ext.sequences.tag_set import TagSet

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("allennlp"), reason="needs `wiser setup allennlp`"
)

PYTHON = Path(sys.executable).name
PLUGIN = ("--include-package", "wiser_ext")
F1 = "f1-measure-overall"


def allennlp_train(config, folder, *flags, **options):
    path = folder.with_suffix(".json")
    path.write_text(json.dumps(config))
    return run_quickly("allennlp", "train", path, "-s", folder, *PLUGIN, *flags, cwd=folder.parent, **options)


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    """The shipped config, unchanged, with the plugin found through `.allennlp_plugins`."""
    folder = tmp_path_factory.mktemp("allennlp") / "run"
    run_quickly("allennlp", "train", "configs/sample/bilstm_crf.jsonnet", "-s", folder, cwd=ROOT)
    return folder


def test_both_trainers_reach_like_scores(demo_run, tmp_path):
    ours, theirs = (
        wiser_ext.train("configs/sample/bilstm_crf.jsonnet", tmp_path),
        read_json(demo_run / "metrics.json"),
    )
    assert min(ours[f"test_{F1}"], theirs[f"test_{F1}"]) > 0.8
    assert ours[f"test_{F1}"] == pytest.approx(theirs[f"test_{F1}"], abs=0.08)
    assert ours.keys() <= theirs.keys()


def test_both_commands_evaluate_and_predict_with_its_archive(demo_run, tmp_path, write):
    archive, text = (
        demo_run / "model.tar.gz",
        write("in.jsonl", '{"sentence": "No rash. She takes  warfarin."}\n'),
    )
    for program in ("allennlp", "wiser"):
        run_quickly(
            program,
            "evaluate",
            archive,
            SAMPLE / "test.jsonl",
            "--output-file",
            f"{program}.json",
            *PLUGIN,
            cwd=tmp_path,
        )
        assert (
            read_json(tmp_path / f"{program}.json")[F1] == read_json(demo_run / "metrics.json")[f"test_{F1}"]
        )
        run_quickly(
            program, "predict", archive, text, "--output-file", f"{program}.jsonl", *PLUGIN, cwd=tmp_path
        )
        assert read_jsonl(tmp_path / f"{program}.jsonl")[0]["predicted_offsets"][-1] == [20, 28]


@pytest.mark.parametrize(
    "model",
    [{"type": "wiser_crf_tagger"}, {"type": "softmax_tagger", "prior_knowledge": {"weight": 3}}],
    ids=["crf", "pkl"],
)
def test_both_trainers_compute_the_same_loss_on_one_batch(tmp_path, model):
    """One seed gives both the same weights, which a learning rate of zero keeps."""
    config = small_config(
        dataset_reader__max_instances=8,
        data_loader={"batch_size": 8},
        model__dropout=0,
        model__regularizer={"regexes": [["encoder", {"type": "l2", "alpha": 0.1}]]},
        trainer={"optimizer": {"type": "sgd", "lr": 0}, "num_epochs": 1},
    )
    config["model"] |= model
    allennlp_train(config, tmp_path / "theirs")
    ours, theirs = wiser_ext.train(config, tmp_path / "ours"), read_json(tmp_path / "theirs/metrics.json")
    assert theirs["training_reg_loss"] > 1
    for name in ("training_loss", "validation_loss"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-5)


def test_an_ordinary_allennlp_config_trains_under_both(tmp_path, write, tiny_bert):
    tag_set, lines = TagSet(["Condition", "Drug"], "BIO"), ["-DOCSTART- -X- -X- O", ""]
    for document in wiser_ext.read_documents(SAMPLE / "dev.jsonl"):
        tags = tag_set.names(tag_set.encode(document.spans, len(document.tokens)))
        lines += [*(f"{token} NN I-NP {tag}" for token, tag in zip(document.tokens, tags, strict=True)), ""]
    data = str(write("data.conll", "\n".join(lines)))
    bert = {"type": "pretrained_transformer_mismatched", "model_name": str(tiny_bert), "max_length": 20}
    characters = {
        "type": "character_encoding",
        "embedding": {"embedding_dim": 8, "vocab_namespace": "token_characters"},
        "encoder": {
            "type": "cnn",
            "embedding_dim": 8,
            "num_filters": 8,
            "ngram_filter_sizes": [3],
            "conv_layer_activation": "relu",
        },
    }
    config = {
        "dataset_reader": {
            "type": "conll2003",
            "tag_label": "ner",
            "coding_scheme": "BIOUL",
            "token_indexers": {
                "tokens": {"type": "single_id", "lowercase_tokens": True},
                "token_characters": {"type": "characters", "min_padding_length": 3},
                "bert": bert,
            },
        },
        "train_data_path": data,
        "validation_data_path": data,
        "model": {
            "type": "crf_tagger",
            "label_encoding": "BIOUL",
            "constrain_crf_decoding": True,
            "calculate_span_f1": True,
            "include_start_end_transitions": False,
            "text_field_embedder": {
                "token_embedders": {
                    "tokens": {"type": "embedding", "embedding_dim": 16},
                    "token_characters": characters,
                    "bert": bert,
                }
            },
            "encoder": {"type": "gru", "input_size": 40, "hidden_size": 16, "bidirectional": True},
            "regularizer": {"regexes": [["transitions", {"type": "l2", "alpha": 0.01}]]},
        },
        "data_loader": {"batch_sampler": {"type": "bucket", "batch_size": 4, "sorting_keys": ["tokens"]}},
        "trainer": {
            "optimizer": {"type": "huggingface_adamw", "lr": 0.02},
            "checkpointer": {"keep_most_recent_by_count": 1},
            "validation_metric": f"+{F1}",
            "num_epochs": 12,
            "grad_norm": 5.0,
            "cuda_device": -1,
        },
    }
    allennlp_train(config, tmp_path / "theirs")
    wiser_ext.train(config, tmp_path / "ours")
    for name in ("ours", "theirs"):
        reported = read_json(tmp_path / name / "metrics.json")[f"best_validation_{F1}"]
        assert wiser_ext.evaluate(tmp_path / name, data)[F1] == reported > 0.9


def test_a_users_own_classes_work_under_both(tmp_path, write):
    write("mine/__init__.py", "")
    write(
        "mine/parts.py",
        """
from wiser_ext import DatasetReader, MajorityVote, Model, Seq2SeqEncoder, TaggingRule, TokenEmbedder

@DatasetReader.register("semicolons")
class Semicolons(DatasetReader):
    def parse(self, source):
        return [self.tokenizer.tokenize(str(i), part) for i, part in enumerate(source.text.split(";"))]

@TaggingRule.register("word")
class Word(TaggingRule):
    def __init__(self, word: str, **kwargs):
        super().__init__(**kwargs)
        self.word = word

    def apply_instance(self, instance):
        return ["I-X" if word == self.word else "ABS" for word in instance.words]

@MajorityVote.register("my_vote")
class MyVote(MajorityVote): ...

@TokenEmbedder.register("my_embedding")
class MyEmbedding(TokenEmbedder.by_name("embedding")): ...

@Seq2SeqEncoder.register("doubling")
class Doubling(Seq2SeqEncoder):
    def __init__(self, input_dim: int):
        super().__init__()
        self.output_dim = input_dim

    def forward(self, inputs, mask):
        return 2 * inputs

@Model.register("my_tagger")
class MyTagger(Model.by_name("softmax_tagger")): ...
""",
    )
    embedder = {"token_embedders": {"tokens": {"type": "my_embedding", "embedding_dim": 4}}}
    config = {
        "dataset_reader": {
            "type": "semicolons",
            "rules": [{"type": "word", "word": "b"}],
            "label_model": "my_vote",
        },
        "train_data_path": str(write("text.txt", "a b;b c")),
        "model": {"type": "my_tagger", "text_field_embedder": embedder, "encoder": "doubling"},
        "data_loader": {"batch_size": 2},
        "trainer": {"optimizer": {"type": "adam", "lr": 0.1}, "num_epochs": 15},
    }
    allennlp_train(config, tmp_path / "theirs", "--include-package", "mine")
    run_quickly("wiser", "train", "theirs.json", "-s", "ours", "--include-package", "mine", cwd=tmp_path)
    for name in ("ours", "theirs"):
        assert read_json(tmp_path / name / "metrics.json")[f"training_{F1}"] == 1
        assert read_json(tmp_path / name / "labels/label_model.json")["type"] == "my_vote"


def test_distributed_training(tmp_path):
    allennlp_train(
        small_config(distributed={"cuda_devices": [-1, -1]}, trainer__num_epochs=12), tmp_path / "run"
    )
    assert wiser_ext.evaluate(tmp_path / "run", SAMPLE / "dev.jsonl")[F1] > 0.7


def test_allennlp_keeps_its_own_names_and_other_programs_are_untouched():
    code = """
import sys
import wiser_ext.integrations.allennlp.plugin
assert not {"allennlp", "torch", "transformers"} & sys.modules.keys()
import huggingface_hub
assert not hasattr(huggingface_hub, "HfFolder")

import allennlp.commands, importlib
from allennlp.data import DatasetReader
importlib.reload(wiser_ext.integrations.allennlp.plugin)
for name in ("conll2003", "sequence_tagging", "pubtator"):
    print(DatasetReader.by_name(name).__module__.split(".")[0])
"""
    assert run(PYTHON, "-c", code).stdout.split() == ["allennlp", "allennlp", "wiser_ext"]


CONFIGS = sorted((ROOT / "configs").rglob("*.jsonnet"))
QUICK = {"trainer.num_epochs": 1, "data_loader.batches_per_epoch": 2}
TRAIN_ALL = """
import sys
from allennlp.commands.train import train_model_from_file
from allennlp.common.plugins import import_plugins
from allennlp.common.util import import_module_and_submodules
from wiser_ext import WiserError
from wiser_ext.core.memory import collect_seldom

collect_seldom()
import_plugins()
import_module_and_submodules("wiser_ext.integrations.allennlp")
for number, config in enumerate(sys.argv[2:]):
    try:
        train_model_from_file(config, f"theirs/{number}", sys.argv[1])
    except WiserError as error:
        open(f"theirs/{number}/refusal", "w").write(str(error))
"""


@needs_pipeline
def test_every_shipped_config_runs_and_each_kind_under_both(made_up_corpora, trained, write, monkeypatch):
    monkeypatch.setenv("TEACHER", str(trained))
    monkeypatch.setenv("TEXT", str(SAMPLE / "dev.jsonl"))
    # Those of one name differ in their corpus and rules, which neither trainer sees.
    kinds = list({config.name: config for config in CONFIGS}.values())
    run_quickly(write("train_all.py", TRAIN_ALL), json.dumps(QUICK), *kinds)
    for number, config in enumerate([*kinds, *(config for config in CONFIGS if config not in kinds)]):
        metrics = wiser_ext.train(config, f"ours/{number}", QUICK)
        score = f"training_{F1}" if config.stem == "student" else f"test_{F1}"
        assert score in metrics
        if config not in kinds:
            continue
        if "best_round" in metrics:
            assert "Use `wiser train`" in Path(f"theirs/{number}/refusal").read_text()
        else:
            assert score in read_json(Path(f"theirs/{number}/metrics.json")), config
