import pytest
import torch
import transformers
from support import SAMPLE, assert_same_weights

import wiser_ext
from wiser_ext.taggers.networks import frozen_layers
from wiser_ext.taggers.networks.frozen_layers import AboveFrozenLayers, FrozenLayers
from wiser_ext.taggers.networks.transformer import _freeze

NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
PIECES = torch.tensor([[5, 6, 7, 8, 9], [5, 9, 7, 1, 1]])
INPUTS = {"input_ids": PIECES, "attention_mask": (PIECES != 1).long(), "output_hidden_states": False}
IS_PIECE = PIECES != 1


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))


def partly_frozen(kind="roberta", **settings):
    sizes = {"vocab_size": 10, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}
    settings = NO_DROPOUT | {"num_hidden_layers": 3, "initializer_range": 0.3} | settings
    torch.manual_seed(0)
    transformer = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(kind, **sizes, **settings)
    )
    _freeze(transformer, 2)
    return transformer


def states_of(transformer):
    return AboveFrozenLayers(transformer, FrozenLayers.of(transformer, "fp32"))(**INPUTS)[0][IS_PIECE]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("kind", frozen_layers._PLAIN_STACKS)
def test_states_and_gradients_are_those_of_the_whole_transformer(kind, attention):
    transformer = partly_frozen(kind, attn_implementation=attention)
    tuned = transformer.encoder.layer[2].attention.self.query.weight
    results = states_of(transformer), transformer(**INPUTS)[0][IS_PIECE]
    gradients = [torch.autograd.grad(states[:, 0].sum(), tuned)[0] for states in results]
    torch.testing.assert_close(*results, atol=0.01, rtol=0.01)
    torch.testing.assert_close(*gradients, atol=0.03, rtol=0.01)


@pytest.mark.parametrize("in_bf16", [False, True])
def test_the_cache_changes_no_bit_and_serves_only_the_same_weights(in_bf16):
    transformer, runs = partly_frozen(), []
    lowest = transformer.encoder.layer[0]
    lowest.register_forward_hook(lambda *_: runs.append(1))
    with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
        assert torch.equal(states_of(transformer), states_of(transformer))
        assert len(runs) == len(PIECES)
        for weight in (lowest.output.dense.weight, transformer.embeddings.word_embeddings.weight):
            weight.data[5, 0] += 1
            states_of(transformer)
    assert len(runs) == 3 * len(PIECES)


def test_nothing_is_kept_that_could_differ_from_step_to_step():
    tuned_embeddings = partly_frozen()
    tuned_embeddings.embeddings.requires_grad_()
    others = [tuned_embeddings, partly_frozen(hidden_dropout_prob=0.1), partly_frozen("electra")]
    assert [FrozenLayers.of(transformer, "fp32") for transformer in others] == [None] * 3


def test_training_keeps_them_only_for_sentences_that_come_again(tmp_path, tiny_bert, monkeypatch):
    words = {"type": "pretrained_transformer_mismatched", "model_name": str(tiny_bert)}
    words |= {"frozen_layers": 1, "transformer_kwargs": NO_DROPOUT}
    config = {
        "dataset_reader": {},
        "train_data_path": str(SAMPLE / "dev.jsonl"),
        "model": {"type": "wiser_crf_tagger", "text_field_embedder": {"token_embedders": {"words": words}}},
        "data_loader": {"batch_size": 8},
        "trainer": {"num_epochs": 2},
    }
    uses, states = [], FrozenLayers.states
    monkeypatch.setattr(FrozenLayers, "states", lambda *given: uses.append(1) or states(*given))
    wiser_ext.train(config, tmp_path / "once", {"trainer.num_epochs": 1})
    assert not uses
    for name in ("cold", "warm"):
        wiser_ext.train(config, tmp_path / name)
    assert uses
    assert_same_weights(tmp_path / "cold", tmp_path / "warm")
