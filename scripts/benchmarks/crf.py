"""Loss, gradients and best paths for 32 sentences of 5 to 50 words, under the same weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.measure import Case, Contender, close

_WEIGHTS = ("transitions", "start_transitions", "end_transitions")


def _contender(crf: Any, num_tags: int, make_step: Callable[..., Callable[[], tuple[Any, Any]]]) -> Contender:
    torch.manual_seed(0)
    mask = torch.arange(50) < torch.linspace(5, 50, 32).round()[:, None]
    emissions, tags = torch.randn(32, 50, num_tags, requires_grad=True), torch.randint(num_tags, (32, 50))
    inputs = [emissions, *(torch.nn.init.normal_(getattr(crf, name)) for name in _WEIGHTS)]
    step = make_step(emissions, tags, mask)

    def work() -> tuple[Any, ...]:
        loss, paths = step()
        return loss, torch.autograd.grad(loss, inputs), paths

    def output(result: tuple[Any, ...]) -> list[Any]:
        loss, gradients, paths = result
        tags = [tag for path in paths for tag in path]
        return [loss.item(), *(gradient.numpy() for gradient in gradients), tags]

    return Contender(work, output)


def _ours(num_tags: int) -> Contender:
    from wiser_ext.sequences.tag_set import TagSet
    from wiser_ext.taggers.networks.crf import ConditionalRandomField

    crf = ConditionalRandomField(TagSet(map(str, range(num_tags // 2)), "BIO"), constrained=False)

    def make_step(emissions: Any, tags: Any, mask: Any) -> Callable[[], tuple[Any, Any]]:
        unary = torch.eye(num_tags)[tags]  # Our targets are marginals, and gold is their one-hot case.
        pairwise = unary[:, :-1, :, None] * unary[:, 1:, None]
        return lambda: (
            crf.expected_nll(emissions, mask, unary, pairwise).sum(),
            [crf.chain(emissions, mask).viterbi()],
        )

    return _contender(crf, num_tags, make_step)


def _allennlp(num_tags: int) -> Contender:
    from wiser_ext.integrations.allennlp.compat import mend

    mend()
    from allennlp.modules import ConditionalRandomField

    crf = ConditionalRandomField(num_tags)

    def step(emissions: Any, tags: Any, mask: Any) -> tuple[Any, Any]:
        return -crf(emissions, tags, mask), [path for path, _ in crf.viterbi_tags(emissions, mask)]

    return _contender(crf, num_tags, lambda *batch: partial(step, *batch))


def _pytorch_crf(num_tags: int) -> Contender:
    from torchcrf import CRF

    crf = CRF(num_tags, batch_first=True)

    def step(emissions: Any, tags: Any, mask: Any) -> tuple[Any, Any]:
        loss = -crf(emissions, tags, mask)
        with torch.no_grad():
            return loss, crf.decode(emissions, mask)

    return _contender(crf, num_tags, lambda *batch: partial(step, *batch))


CASES = [
    Case(
        f"CRF on 32 sentences, {num_tags} tags",
        partial(_ours, num_tags),
        {"AllenNLP's CRF": partial(_allennlp, num_tags), "pytorch-crf": partial(_pytorch_crf, num_tags)},
        close,
        rounds=15,
        calls=30,
    )
    for num_tags in (5, 17)
]
