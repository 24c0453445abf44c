import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
import torch
import transformers
from support import SAMPLE, small_config

import wiser_ext
from wiser_ext.core.config.earlier_formats import with_first_defaults
from wiser_ext.core.config.sections import model_section
from wiser_ext.taggers.networks.transformer import TransformerEmbedder


@pytest.fixture
def cased(tiny_bert, tmp_path):
    """As cased SciBERT is published: a vocabulary with capitals, and no settings for its tokenizer."""
    (folder := tmp_path / "cased").mkdir()
    shutil.copy(tiny_bert / "config.json", folder)
    (folder / "vocab.txt").write_text("\n".join("[PAD] [UNK] [CLS] [SEP] [MASK] a A".split()))
    return str(folder)


def keeps_case(**settings):
    _, tokenizer = TransformerEmbedder(**settings).transformer_and_tokenizer()
    return tokenizer("A")["input_ids"] != tokenizer("a")["input_ids"]


def config_with(embedder, indexer):
    kind = {"type": "pretrained_transformer_mismatched"}
    return {
        "dataset_reader": {"token_indexers": {"bert": kind | indexer}},
        "model": {"text_field_embedder": {"token_embedders": {"bert": kind | embedder}}},
    }


def embedder_of(config):
    settings = model_section(config)["text_field_embedder"]["token_embedders"]["bert"]
    return {key: value for key, value in settings.items() if key != "type"}


def test_a_cased_vocabulary_keeps_case_unless_a_setting_or_an_old_archive_says_otherwise(cased):
    plain = config_with({"model_name": cased}, {})
    assert keeps_case(**embedder_of(plain))
    guessed = transformers.AutoTokenizer.from_pretrained(
        cased
    )  # As the first release left it to transformers.
    assert keeps_case(**embedder_of(with_first_defaults(plain))) == (guessed("A") != guessed("a"))
    lowering = config_with({"model_name": cased}, {"tokenizer_kwargs": {"do_lower_case": True}})
    assert not keeps_case(**embedder_of(lowering))


def test_transformer_settings_and_the_revision_reach_the_library(tiny_bert, monkeypatch):
    revisions, load = [], transformers.AutoConfig.from_pretrained
    monkeypatch.setattr(
        transformers.AutoConfig,
        "from_pretrained",
        lambda *names, **keys: revisions.append(keys.get("revision")) or load(*names, **keys),
    )
    embedder = TransformerEmbedder(
        str(tiny_bert), transformer_kwargs={"hidden_dropout_prob": 0.4}, revision="v2"
    )
    assert embedder.transformer_model.config.hidden_dropout_prob == 0.4
    assert set(revisions) == {"v2"}


def test_an_exported_roberta_tagger_gives_the_same_spans(tmp_path):
    pieces = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces.train([str(SAMPLE / "train.txt")], vocab_size=900, special_tokens=special, show_progress=False)
    learned = json.loads(pieces.to_str())["model"]
    tokenizer = transformers.RobertaTokenizer(
        vocab=learned["vocab"], merges=list(map(tuple, learned["merges"]))
    )
    config = transformers.RobertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    torch.manual_seed(0)
    for part in (tokenizer, transformers.RobertaModel(config)):
        part.save_pretrained(tmp_path / "roberta")
    embedder = {"type": "pretrained_transformer_mismatched", "model_name": str(tmp_path / "roberta")}
    model = {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": {"roberta": embedder}}}
    wiser_ext.train(small_config(model=model, trainer__num_epochs=5), tmp_path / "run")
    wiser_ext.export(tmp_path / "run", tmp_path / "model")
    pipeline = transformers.pipeline("ner", str(tmp_path / "model"), aggregation_strategy="first", device=-1)
    text = "warfarin was given for asthma"
    tagged = wiser_ext.load_tagger(tmp_path / "run").tag(text)
    found = pipeline(text)
    assert [(text[e["start"] : e["end"]].strip(), e["entity_group"]) for e in found] == [
        (tagged.text_of(span), span.label) for span in tagged.predicted_spans
    ]
    assert found[0]["start"] == 0


def test_scores_do_not_depend_on_what_other_threads_tag(trained, caplog):
    caplog.set_level(logging.INFO, "wiser_ext")
    tagger, gold = wiser_ext.load_tagger(trained), SAMPLE / "test.jsonl"
    expected = wiser_ext.evaluate(tagger, gold)
    with ThreadPoolExecutor(3) as threads:
        tagging = [threads.submit(tagger.predict, ["She takes warfarin."] * 200) for _ in range(2)]
        scores = list(threads.map(lambda _: wiser_ext.evaluate(tagger, gold), range(4)))
    assert scores == [expected] * 4 and all(one.result() for one in tagging)
    assert "Scored as conlleval does" in caplog.text
