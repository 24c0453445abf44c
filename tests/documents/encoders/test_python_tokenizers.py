"""Encoders whose tokenizer is written in Python and gives no offsets, as BERTweet's."""

import string

import numpy as np
import pytest
import torch
import transformers
from clinic import correct, new_clinic
from support import SAMPLE

import wiser_ext
from wiser_ext import HuggingFaceVoter, WiserError, apply_rules, load_tagger
from wiser_ext.documents.encoders.word_pieces import texts_of_pieces
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.learner.vectors import SentenceEncoder


@pytest.fixture(scope="module")
def bertweet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bertweet")
    letters = string.ascii_letters + string.digits + ".,"
    pieces = [*letters, *(f"{letter}@@" for letter in letters), "in", "as@@"]
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    (folder / "bpe.codes").write_text("i n</w> 1\na s 1\n")
    tokenizer = transformers.BertweetTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.RobertaConfig(vocab_size=len(tokenizer), id2label={0: "O", 1: "B-Drug"}, **sizes)
    torch.manual_seed(0)
    model = transformers.AutoModelForTokenClassification.from_config(config)
    model.classifier.bias.data[1] = 10
    model.save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    return folder


@pytest.fixture(scope="module")
def task(bertweet, tmp_path_factory):
    task = new_clinic(tmp_path_factory.mktemp("project"), 40)
    config = (task / "config.jsonnet").read_text()
    (task / "config.jsonnet").write_text(config.replace("transformer = null", f"transformer = '{bertweet}'"))
    correct(task, "She takes zorvex daily.", [2, 3, "Drug"])
    wiser_ext.label(task)
    wiser_ext.train(task, overrides={"trainer.num_epochs": 1})
    return task


def test_each_token_gets_the_vectors_of_its_own_pieces(bertweet):
    encoder = SentenceEncoder({"model_name": str(bertweet)})
    model, tokenizer = encoder.model, encoder.config_and_tokenizer[1]
    (vectors,) = encoder.vectors([SpacyTokenizer().tokenize("1", "asp in.")])
    ids = tokenizer.convert_tokens_to_ids(["<s>", "as@@", "p", "in", ".", "</s>"])
    states = model(torch.tensor([ids]))[0][0].detach().numpy()
    np.testing.assert_allclose(vectors[:, 16:], [states[1:3].mean(axis=0), states[3], states[4]], atol=0.03)


def test_the_learner_the_tagger_and_a_voter_use_it(bertweet, task):
    for model in (task / "labels", task / "tagger"):
        tagger = load_tagger(model, trust_rules=True)
        assert type(tagger.transformer_and_tokenizer()[1]).__name__ == "BertweetTokenizer"
        assert (2, 3, "Drug") in tagger.tag("He takes aspirin, he says.").predicted_spans
    (voted,) = apply_rules([HuggingFaceVoter("model", str(bertweet))], ["Take aspirin"])
    assert voted.tag_votes["model"] == [(0, 1, "Drug"), (1, 2, "Drug")]


def test_an_onnx_export_is_refused_with_the_cause(task, tmp_path):
    with pytest.raises(WiserError, match="BertweetTokenizer, exists only as Python code"):
        wiser_ext.export(task, tmp_path / "onnx", to="onnx", trust_rules=True)
    assert not (tmp_path / "onnx").exists()


def test_pieces_that_mark_the_ends_of_words_may_stand_anywhere(bertweet):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bertweet)
    numbers = dict(reversed(texts_of_pieces(tokenizer)))
    pieces = tokenizer.convert_ids_to_tokens([numbers[text] for text in (" as", "as", " in", "in", " p")])
    assert pieces == ["as@@", "as@@", "in", "in", "p"]


def test_pieces_that_mark_the_insides_of_words_keep_their_places(write):
    vocabulary = write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nin\n##in\n")
    tokenizer = transformers.BertJapaneseTokenizer(str(vocabulary), word_tokenizer_type="basic")
    assert texts_of_pieces(tokenizer) == [(" a", 5), (" in", 6), ("in", 7)]


def test_a_student_starts_from_its_pieces(task, tmp_path):
    wiser_ext.distil(task, task.parent / "notes.txt", tmp_path / "student", trust_rules=True)
    lexicon = load_tagger(tmp_path / "student").student.lexicon
    assert [len(lexicon.pieces_of(word)) for word in ("in", "asin", "aspin", "spa")] == [1, 2, 3, 3]


def test_an_export_for_the_pipeline_is_refused_with_the_cause(bertweet, tmp_path):
    embedder = {"type": "pretrained_transformer_mismatched", "model_name": str(bertweet)}
    config = {
        "dataset_reader": {},
        "train_data_path": str(SAMPLE / "dev.jsonl"),
        "model": {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": {"words": embedder}}},
        "data_loader": {"batch_size": 32},
        "trainer": {"num_epochs": 1, "optimizer": "adam"},
    }
    wiser_ext.train(config, tmp_path / "run")
    with pytest.raises(WiserError, match="BertweetTokenizer, gives no offsets"):
        wiser_ext.export(tmp_path / "run", tmp_path / "exported")
