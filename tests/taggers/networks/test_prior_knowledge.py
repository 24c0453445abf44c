import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from support import all_paths

from wiser_ext import Model
from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import SingleIdIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.inference.network_tagger import tagger_for
from wiser_ext.taggers.networks.batch import Batch
from wiser_ext.taggers.networks.prior_knowledge import PriorKnowledgeLayer, prior_knowledge_matrix
from wiser_ext.workflows.evaluate import evaluate

# The paper's figures, a row a string. Tags are ordered by prefix, and PER comes before LOC.
FIGURE_1 = ["00011", "00001", "00010", "00001", "00010"]
FIGURE_2 = ["000111100", "100010111", "100101011", "111010111", "111101011", *["000111100"] * 4]


def as_matrix(figure):
    return np.array([[cell == "1" for cell in row] for row in figure])


def test_the_bio_matrix_is_figure_1():
    assert np.array_equal(prior_knowledge_matrix(TagSet(["PER", "LOC"], "BIO")), as_matrix(FIGURE_1))


@pytest.mark.parametrize("scheme", ["BILUO", "BIOES"])
def test_the_biluo_matrix_is_figure_2_but_for_b_after_b(scheme):
    derived = prior_knowledge_matrix(TagSet(["PER", "LOC"], scheme))
    assert np.argwhere(derived != as_matrix(FIGURE_2)).tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
    assert derived[1:3, 1:3].all()


@given(
    seed=st.integers(0, 10**6),
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    forbidden=st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=6).map(tuple), max_size=6),
)
def test_the_layer_is_the_expected_count_of_forbidden_sequences(seed, lengths, forbidden):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(3), (len(lengths), max(lengths)))
    expected = 0.0
    for row, length in enumerate(lengths):
        for path in all_paths(length, 3):
            count = sum(tuple(path[t : t + len(bad)]) == bad for bad in set(forbidden) for t in range(length))
            expected += count * math.prod(probabilities[row, np.arange(length), path])
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    layer = PriorKnowledgeLayer(forbidden)
    padded = torch.tensor(probabilities).masked_fill(~mask[..., None], torch.nan)
    assert layer(padded, mask).item() == pytest.approx(expected / len(lengths))
    assert not layer.state_dict()


def test_a_long_forbidden_sequence_needs_no_dense_tensor():
    layer = PriorKnowledgeLayer([range(40)])
    assert layer(torch.eye(100)[None, :50], torch.ones(1, 50, dtype=torch.bool)) == 1


VOCAB = Vocabulary.from_entries({"tokens": ["a"], "labels": ["O", "I-X"]})
BATCH = Batch.collate([Example(["a"] * 3, [Span(0, 1, "X")])], {"tokens": SingleIdIndexer()}, VOCAB)


def tagger(embedder=None, **settings):
    torch.manual_seed(0)
    embedders = {"token_embedders": {"tokens": embedder or {"embedding_dim": 4}}}
    config = {"type": "softmax_tagger", "text_field_embedder": embedders, **settings}
    return check(Model, config, "model").build(vocab=VOCAB)


def test_the_penalty_is_weighted_counts_words_and_applies_only_in_training(tiny_bert):
    embedder = {
        "type": "pretrained_transformer_mismatched",
        "model_name": str(tiny_bert),
        "train_parameters": False,
    }
    model = tagger(embedder, prior_knowledge={"weight": 7})
    torch.nn.init.zeros_(model.tag_projection_layer.weight)
    torch.nn.init.zeros_(model.tag_projection_layer.bias)
    batch = Batch([Example(["many", "pieces", "each"], []), Example(["one"], [])], {})
    cross_entropy = 4 * math.log(3) / 2
    assert model.eval()(batch).loss.item() == pytest.approx(cross_entropy)
    # Two pairs of words in two sentences, each with one forbidden pair of tags among nine.
    assert model.train()(batch).loss.item() == pytest.approx(cross_entropy + 7 * (2 / 9) / 2)


def decoded(model, probabilities):
    logits = torch.tensor([probabilities]).log()
    return model.tag_set.names(
        model.chain(logits, torch.ones(1, len(probabilities), dtype=torch.bool)).viterbi()
    )


def test_argmax_may_be_illegal_and_constrained_decoding_is_not():
    probabilities = [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
    assert decoded(tagger(), probabilities) == ["O", "I-X"]
    assert decoded(tagger(constrained_decoding=True), probabilities) == ["O", "B-X"]


@pytest.mark.parametrize(
    "knowledge",
    [{"forbidden_sequences": [["X", "X"]]}, {"matrix": {"tags": ["X", "O"], "rows": [[1, 0], [0, 0]]}}],
)
def test_knowledge_from_the_config_sets_the_illegal_transition_rate(knowledge):
    for constrained, rate in ((False, 1), (True, 0)):
        model = tagger(label_encoding="IO", prior_knowledge=knowledge, constrained_decoding=constrained)
        model.tag_projection_layer.bias.data = torch.tensor([0.0, 50.0])
        model(BATCH)
        assert model.get_metrics()["illegal-transition-rate"] == rate


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_encoding": "IO", "prior_knowledge": {}}, "forbids nothing"),
        ({"prior_knowledge": {"forbidden_sequences": [["O", "B-Y"]]}}, "no tag 'B-Y'"),
        ({"prior_knowledge": {"matrix": {"tags": ["O"], "rows": [[0, 1]]}}}, "matrix.rows"),
    ],
)
def test_bad_knowledge(settings, message):
    with pytest.raises(ConfigError, match=f"model.prior_knowledge.*{message}"):
        tagger(**settings)


def test_strict_scoring_gives_nothing_for_ill_formed_tags(write):
    embedder = {"token_embedders": {"tokens": {"embedding_dim": 2}}}
    recipe = check(Model, {"type": "softmax_tagger", "text_field_embedder": embedder})
    model = recipe.build(vocab=Vocabulary({"labels": ["O", "I-X"]}))
    with torch.no_grad():
        model.tag_projection_layer.bias[model.tag_set.index["I-X"]] = 100
    tagger, gold = (
        tagger_for(model, {"dataset_reader": {}}),
        write("f", '{"tokens": ["a"], "spans": [[0, 1, "X"]]}'),
    )
    assert [evaluate(tagger, gold, strict=strict)["recall-overall"] for strict in (False, True)] == [1, 0]
