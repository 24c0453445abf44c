import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import marginals_of, random_markov_chain

from wiser_ext.core.tag_set import TagSet
from wiser_ext.models.crf import ConditionalRandomField, batched_log_partition

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]


def random_case(seed, scheme, lengths, constrained):
    torch.manual_seed(seed)
    tag_set = TagSet(["A"], scheme)
    crf = ConditionalRandomField(tag_set, constrained).double()
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return tag_set, crf, torch.randn(*mask.shape, len(tag_set), dtype=torch.float64, requires_grad=True), mask


def log_probabilities(crf, emissions, paths):
    """Of each path among `paths`, by the definition of a CRF."""
    paths = torch.tensor(np.array(paths))
    scores = emissions[torch.arange(paths.shape[1]), paths].sum(dim=1) + crf.transitions[
        paths[:, :-1], paths[:, 1:]
    ].sum(dim=1)
    return (scores + crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]).log_softmax(
        dim=0
    )


CASES = {
    "seed": st.integers(0, 10**6),
    "scheme": st.sampled_from(["IO", "BIO", "BILUO"]),
    "lengths": st.lists(st.integers(1, 4), min_size=1, max_size=3),
    "constrained": st.booleans(),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("one_hot", [False, True])
@given(**CASES)
def test_loss_gradient_and_decoding_equal_enumeration(device, one_hot, seed, scheme, lengths, constrained):
    """With one-hot marginals the expectation is the ordinary negative log-likelihood of one path."""
    tag_set, crf, emissions, mask = random_case(seed, scheme, lengths, constrained)
    num_tags = len(tag_set)
    unary = torch.full(emissions.shape, torch.nan, dtype=torch.float64)
    pairwise = torch.full(
        (len(lengths), max(lengths) - 1, num_tags, num_tags), torch.nan, dtype=torch.float64
    )
    expected, best_paths = [], []
    for row, length in enumerate(lengths):
        paths, weights = random_markov_chain(seed + row, length, num_tags)
        kept = [
            i
            for i, p in enumerate(paths)
            if not constrained or np.array_equal(tag_set.encode(tag_set.decode(p), length), p)
        ]
        paths, weights = [paths[i] for i in kept], weights[kept]
        weights = np.eye(len(paths))[weights.argmax()] if one_hot else weights / weights.sum()
        unary[row, :length], pairwise[row, : length - 1] = map(
            torch.tensor, marginals_of(paths, weights, num_tags)
        )
        model_log_probabilities = log_probabilities(crf, emissions[row], paths)
        expected.append(-torch.tensor(weights) @ model_log_probabilities)
        best_paths += paths[model_log_probabilities.argmax()].tolist()
    scale = torch.arange(1, len(lengths) + 1, dtype=torch.float64)
    expected_gradients = torch.autograd.grad(scale @ torch.stack(expected), [emissions, *crf.parameters()])

    crf.to(device)
    padded, mask = emissions.masked_fill(~mask[..., None], torch.nan).to(device), mask.to(device)
    loss = crf.expected_nll(padded, mask, unary.to(device), pairwise.to(device)).cpu()
    torch.testing.assert_close(loss, torch.stack(expected))
    gradients = torch.autograd.grad(scale @ loss, [emissions, *crf.parameters()])
    torch.testing.assert_close(gradients, expected_gradients, check_device=False)
    assert crf.chain(padded, mask).viterbi().tolist() == best_paths


@given(**CASES)
def test_the_forward_algorithm_for_gpus_equals_the_compiled_one(seed, scheme, lengths, constrained):
    _, crf, emissions, mask = random_case(seed, scheme, lengths, constrained)
    results = (
        crf.log_partition(emissions, mask),
        batched_log_partition(*crf._constrained_scores(emissions, mask), mask),
    )
    torch.testing.assert_close(*results)
    inputs = [emissions, *crf.parameters()]
    torch.testing.assert_close(
        *(torch.autograd.grad(result.sum(), inputs, materialize_grads=True) for result in results)
    )


def test_huge_emissions_cannot_buy_an_illegal_path():
    tag_set = TagSet(["A", "B"], "BIO")
    crf, mask = ConditionalRandomField(tag_set), torch.ones(1, 3, dtype=torch.bool)
    emissions = (1e5 * torch.eye(5)[[tag_set.index[tag] for tag in ("I-A", "O", "I-B")]])[
        None
    ].requires_grad_()
    path = crf.chain(emissions, mask).viterbi()
    assert tag_set.allowed_starts[path[0]] and tag_set.allowed_transitions[path[:-1], path[1:]].all()
    assert torch.autograd.grad(crf.log_partition(emissions, mask).sum(), emissions)[0].isfinite().all()
