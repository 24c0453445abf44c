import gzip
import json

import pytest
import torch
import transformers
from hypothesis import given, strategies as st
from support import small_config

import wiser_ext
from wiser_ext import Model
from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import DataError
from wiser_ext.documents.encoders.pieces import windows
from wiser_ext.documents.encoders.word_pieces import WordEncoder
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import CharactersIndexer, SingleIdIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.taggers.networks.batch import Batch
from wiser_ext.taggers.networks.embedders import Embedding
from wiser_ext.taggers.networks.gazetteer import Gazetteer
from wiser_ext.taggers.networks.transformer import TransformerEmbedder

VOCAB = Vocabulary.from_entries(
    {"tokens": ["a", "bc"], "token_characters": list("abc"), "labels": ["O", "I-X"]}
)
INDEXERS = {"tokens": SingleIdIndexer(), "characters": CharactersIndexer()}


def build_model(tiny_bert, model_type, frozen, character_encoder):
    embedders = {
        "tokens": {"embedding_dim": 4},
        "characters": {
            "type": "character_encoding",
            "embedding": {"embedding_dim": 4},
            "encoder": character_encoder,
        },
        "bert": {
            "type": "pretrained_transformer_mismatched",
            "model_name": str(tiny_bert),
            "train_parameters": not frozen,
            "last_layer_only": False,
        },
    }
    config = {
        "type": model_type,
        "text_field_embedder": {"token_embedders": embedders},
        "encoder": {"type": "gru", "hidden_size": 4, "bidirectional": True},
        "feedforward": {"num_layers": 1, "hidden_dims": 5, "activations": "tanh"},
    }
    model = check(Model, config).build(vocab=VOCAB)
    model.prepare_for_training()
    return model


@pytest.fixture(
    params=[
        ("crf_tagger", True, {"type": "cnn", "embedding_dim": 4, "num_filters": 3}),
        ("softmax_tagger", False, {"type": "lstm", "input_size": 4, "hidden_size": 3, "bidirectional": True}),
    ]
)
def model(request, tiny_bert):
    return build_model(tiny_bert, *request.param)


def run(model, *sentences):
    return model(Batch.collate([Example(tokens, []) for tokens in sentences], INDEXERS, VOCAB))


@pytest.mark.parametrize("tokens", [["", "\u200b", "a" * 5000, "[SEP]"], [""], ["word"] * 2000])
def test_any_input_gets_a_tag_per_token_and_finite_gradients(model, tokens):
    output = run(model, tokens)
    output.loss.backward()
    assert len(output.predictions[0].path) == len(tokens)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_sentence_is_tagged_the_same_beside_longer_ones(model):
    alone = run(model.eval(), ["a", "bc"]).predictions[0]
    padded = run(model, ["a", "bc"], ["abcabcabc"] * 9).predictions[0]
    assert padded.posterior.unary == pytest.approx(alone.posterior.unary, abs=1e-4)


@given(length=st.integers(1, 200), size=st.integers(1, 40))
def test_windows_keep_every_piece_once(length, size):
    cuts = windows(length, size)
    assert [piece for cut in cuts for piece in range(cut.keep_start, cut.keep_end)] == list(range(length))
    assert all(0 <= cut.start <= cut.keep_start < cut.keep_end <= cut.end <= cut.start + size for cut in cuts)


@pytest.mark.parametrize("mode", ["avg", "first"])
def test_word_vectors_are_those_of_the_transformer(tiny_bert, mode):
    pieces = transformers.AutoTokenizer.from_pretrained(tiny_bert)("ab c", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(tiny_bert)(**pieces).last_hidden_state[0]
    embedder = TransformerEmbedder(str(tiny_bert), sub_token_mode=mode).eval()
    embedder.prepare_for_training()
    expected = torch.stack([states[1:3].mean(dim=0) if mode == "avg" else states[1], states[3]])
    torch.testing.assert_close(embedder({}, [Example(["ab", "c"])])[0], expected)


def test_a_frozen_transformer_runs_once_for_each_sentence(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    encoded, encode = [], WordEncoder.encode
    monkeypatch.setattr(
        WordEncoder, "encode", lambda self, net, batch, _: encoded.extend(batch) or encode(self, net, batch)
    )
    examples = [Example(["one", "two"]), Example(["three"]), Example(["three"])]
    outputs = []
    for mode, total in (("avg", 2), ("avg", 2), ("first", 4)):
        embedder = TransformerEmbedder(str(tiny_bert), train_parameters=False, sub_token_mode=mode)
        embedder.prepare_for_training()
        embedder.precompute(examples)
        outputs.append(embedder({}, examples))
        assert len(encoded) == total
    assert torch.equal(outputs[0], outputs[1])
    assert not list(embedder.parameters())


def test_pretrained_vectors(write):
    path = write("vectors.txt.gz", gzip.compress(b"2 2\nbc 1.5 2\nother 0 0\n"))
    embedding = Embedding(VOCAB, 2, pretrained_file=str(path))
    embedding.prepare_for_training()
    assert embedding.weight[VOCAB.ids(["bc"], "tokens")].tolist() == [[1.5, 2]]
    with pytest.raises(DataError, match="embedding_dim is 3"):
        Embedding(VOCAB, 3, pretrained_file=str(path)).prepare_for_training()


def test_a_gazetteer_teaches_names_outside_the_training_text_and_stays_in_the_archive(tmp_path, write):
    terms = write("terms.txt", "zopra\nvelmitor forte\nquinzel\nNO\n")
    assert Gazetteer(str(terms)).tags_of("Velmitor forte , no NO".split()).tolist() == [1, 3, 0, 0, 4]
    records = [
        {"tokens": ["took", word], "spans": [[1, 2, "Drug"]] * (word == "zopra")}
        for word in ("zopra", "water")
    ]
    path = str(write("train.jsonl", "\n".join(map(json.dumps, records * 40))))
    config = small_config(
        dataset_reader={"type": "jsonl"},
        model__text_field_embedder={
            "token_embedders": {"listed": {"type": "gazetteer", "terms": str(terms)}}
        },
        trainer__num_epochs=4,
        **{f"{split}_data_path": path for split in ("train", "validation", "test")},
    )
    wiser_ext.train(config, tmp_path / "run")
    terms.unlink()
    tagger = wiser_ext.load_tagger(tmp_path / "run")
    assert [tagger.tag(f"took {word}").predicted_spans for word in ("quinzel", "juice")] == [
        [(1, 2, "Drug")],
        [],
    ]
