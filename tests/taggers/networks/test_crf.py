import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from support import marginals_of, random_markov_chain

from wiser_ext import WiserError
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.networks.batch import Batch
from wiser_ext.taggers.networks.crf import ConditionalRandomField

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["compiled", "batched", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    """The CPU with either implementation, and a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "batched":
            patch.setattr("wiser_ext.taggers.networks.crf._is_compiled", lambda emissions: False)
        yield "cuda" if request.param == "cuda" else "cpu"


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
def test_the_batched_chain_equals_the_compiled_one(seed, scheme, lengths, constrained):
    _, crf, emissions, mask = random_case(seed, scheme, lengths, constrained)
    compiled, batched = crf._chain(emissions, mask), crf._batched_chain(emissions, mask)
    assert batched.offsets.tolist() == compiled.offsets.tolist()
    for found, expected in zip(batched.marginals(), compiled.marginals(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_the_batched_loss_never_leaves_its_device(monkeypatch):
    """Tensors on torch's meta device have no values, so a copy to the CPU fails. Only the mask is copied."""
    monkeypatch.setattr("wiser_ext.taggers.networks.crf._check_mask", lambda mask: None)
    _, crf, emissions, mask = random_case(0, "BIO", [3, 2], constrained=True)
    emissions, mask = emissions.detach().to("meta").requires_grad_(), mask.to("meta")
    loss = crf.to("meta").expected_nll(emissions, mask, emissions.detach(), emissions.new_zeros(2, 2, 3, 3))
    loss.sum().backward()
    assert emissions.grad.is_meta and crf.transitions.grad.is_meta


def test_huge_emissions_cannot_buy_an_illegal_path(device):
    tag_set = TagSet(["A", "B"], "BIO")
    crf, mask = ConditionalRandomField(tag_set).to(device), torch.ones(1, 3, dtype=torch.bool, device=device)
    favoured = [tag_set.index[tag] for tag in ("I-A", "O", "I-B")]
    emissions = (1e5 * torch.eye(5)[favoured])[None].to(device).requires_grad_()
    path = crf.chain(emissions, mask).viterbi()
    assert tag_set.allowed_starts[path[0]] and tag_set.allowed_transitions[path[:-1], path[1:]].all()
    loss = crf.expected_nll(emissions, mask, emissions.new_zeros(1, 3, 5), emissions.new_zeros(1, 2, 5, 5))
    assert torch.autograd.grad(loss.sum(), emissions)[0].isfinite().all()


def test_under_mixed_precision_the_crf_keeps_full_precision(device):
    _, crf, emissions, mask = random_case(0, "BILUO", [200, 3], constrained=True)
    crf, emissions, mask = crf.float().to(device), emissions.bfloat16().to(device), mask.to(device)
    targets = torch.zeros(2, 200, 5, device=device), torch.zeros(2, 199, 5, 5, device=device)
    with torch.autocast(device, torch.bfloat16):
        loss, path = crf.expected_nll(emissions, mask, *targets), crf.chain(emissions, mask).viterbi()
    torch.testing.assert_close(loss, crf.expected_nll(emissions.float(), mask, *targets))
    assert path.tolist() == crf.chain(emissions.float(), mask).viterbi().tolist()


def test_a_mask_with_holes_is_refused():
    _, crf, emissions, mask = random_case(0, "BIO", [3], True)
    mask[0, 1] = False
    with pytest.raises(WiserError, match="padding at the end"):
        crf.chain(emissions, mask)


@pytest.mark.parametrize("types", [2, 30])
@pytest.mark.parametrize("lengths", [[1], [4, 1, 2]])
def test_summed_pairs_give_the_loss_of_each_tokens_pairs(types, lengths):
    tag_set, random = TagSet(map(str, range(types)), "BIO"), np.random.default_rng(0)
    posteriors = (
        Posterior.independent(tag_set.tags, random.dirichlet([1] * len(tag_set), n)) for n in lengths
    )
    batch = Batch([Example(["word"] * len(one.unary), posterior=one) for one in posteriors], {})
    cpu, crf = torch.device("cpu"), ConditionalRandomField(tag_set)
    torch.manual_seed(0)
    crf.transitions.data.normal_()
    emissions, mask = torch.randn(len(lengths), max(lengths), len(tag_set)), batch.mask(cpu)
    summed = batch.targets(tag_set, cpu, sums_pairs=True)
    assert summed[1].shape[1] <= 1
    expected = crf.expected_nll(emissions, mask, *batch.targets(tag_set, cpu))
    for loss in (crf.expected_nll, crf._batched_expected_nll):
        torch.testing.assert_close(loss(emissions, mask, *summed), expected, atol=1e-4, rtol=1e-5)
