"""Encoders that are not built as BERT is."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from clinic import LINES, new_clinic

import wiser_ext
from wiser_ext import Document, WiserError, load_tagger
from wiser_ext.documents.encoders import devices
from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.taggers.networks.transformer import TransformerEmbedder

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "pad_token_id": 0}


@pytest.fixture
def encoder_of(tiny_bert, tmp_path):
    def save(model_type, **settings):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert)
        config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **SIZES, **settings)
        torch.manual_seed(0)
        for part in (tokenizer, transformers.AutoModel.from_config(config)):
            part.save_pretrained(tmp_path / model_type)
        return str(tmp_path / model_type)

    return save


def trained_with(encoder, tmp_path):
    task = new_clinic(tmp_path, 8)
    config = (task / "config.jsonnet").read_text()
    (task / "config.jsonnet").write_text(config.replace("transformer = null", f"transformer = '{encoder}'"))
    wiser_ext.train(task, overrides={"trainer.num_epochs": 1})
    return task


def test_modernbert_gets_an_archive_and_an_export_that_agrees_at_any_length(encoder_of, tmp_path):
    ids = {"bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
    encoder = encoder_of("modernbert", num_hidden_layers=10, local_attention=32, initializer_range=0.5, **ids)
    task = trained_with(encoder, tmp_path)
    wiser_ext.export(task, tmp_path / "onnx", to="onnx")
    documents = [Document("1", " ".join(LINES[:count]).split()) for count in (1, 3, 20)]
    ours, exported = (
        load_tagger(model).predict(documents, marginals=True) for model in (task, tmp_path / "onnx")
    )
    for one, other in zip(ours, exported, strict=True):
        np.testing.assert_allclose(one.posterior.unary, other.posterior.unary, atol=2e-3)


def test_the_models_own_depth_bounds_the_layers(encoder_of, tmp_path):
    tagger = load_tagger(trained_with(encoder_of("bert", num_hidden_layers=6), tmp_path))
    layers = tagger.model.embedders[-1].transformer_model.encoder.layer
    is_tuned = [any(weight.requires_grad for weight in layer.parameters()) for layer in layers]
    assert is_tuned == [False] * 3 + [True] * 3


def test_roberta_has_two_positions_fewer_than_it_says(encoder_of):
    encoder = Encoder(encoder_of("roberta", num_hidden_layers=1, max_position_embeddings=34))
    assert len(encoder.encode([["word"] * 50])[0]) == 50


def test_shared_layers_cannot_be_half_frozen(encoder_of):
    with pytest.raises(WiserError, match="share their weights"):
        TransformerEmbedder(encoder_of("albert", num_hidden_layers=4, embedding_size=8), frozen_layers=2)


def test_a_config_without_a_model_type_is_named_as_the_cause(tiny_bert, tmp_path):
    config = shutil.copytree(tiny_bert, tmp_path / "model") / "config.json"
    config.write_text(
        json.dumps({k: v for k, v in json.loads(config.read_text()).items() if k != "model_type"})
    )
    with pytest.raises(WiserError, match="model_type") as raised:
        TransformerEmbedder(str(config.parent))
    assert "reach" not in str(raised.value)


def test_a_tokenizer_with_only_a_sentencepiece_model_loads(tmp_path):
    import sentencepiece

    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_prefix=tmp_path / "spm",
        vocab_size=100,
        pad_id=0,
        unk_id=3,
        minloglevel=2,
        **names,
    )
    config = transformers.DebertaV2Config(vocab_size=110, num_hidden_layers=1, **SIZES)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    assert Encoder(str(tmp_path)).encode([["She", "takes", "aspirin"]])[0].shape == (3, 1, 16)


def test_a_frozen_model_of_the_hub_is_pinned(tiny_bert, tmp_path):
    commit, repository = "a" * 40, tmp_path / "models--some--encoder"
    shutil.copytree(tiny_bert, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    location = {"cache_dir": str(tmp_path), "local_files_only": True}
    embedder = TransformerEmbedder("some/encoder", train_parameters=False, transformer_kwargs=location)
    assert embedder.archived(tmp_path / "assets") == {
        "revision": commit,
        "transformer_kwargs": {},
        "tokenizer_kwargs": {},
    }


@pytest.mark.parametrize("device", [-1, 1])
def test_the_encoders_of_rules_use_the_trainers_device(tiny_bert, tmp_path, write, monkeypatch, device):
    asked = set()
    monkeypatch.setattr(devices, "choose_device", lambda number, _: asked.add(number) or torch.device("cpu"))
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))
    rules = ["rules.sample", {"type": "similarity_link", "name": "alike", "model_name": str(tiny_bert)}]
    config = {"dataset_reader": {"rules": rules}, "train_data_path": str(write("text.txt", LINES[0]))}
    wiser_ext.label(config | {"trainer": {"cuda_device": device}}, tmp_path / "labels")
    assert asked == {device}
