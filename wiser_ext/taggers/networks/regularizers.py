"""Penalties on the parameters whose names match a pattern."""

import re
from collections.abc import Iterable

import torch

from wiser_ext.core.config.bounds import Weight
from wiser_ext.core.config.registry import Configurable, Registrable
from wiser_ext.core.errors import ConfigError


class Penalty(Registrable):
    default_type = "l2"

    def __init__(self, alpha: Weight = 0.01) -> None:
        self.alpha = alpha

    def __call__(self, parameter: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


@Penalty.register("l1")
class L1(Penalty):
    def __call__(self, parameter: torch.Tensor) -> torch.Tensor:
        return self.alpha * parameter.abs().sum()


@Penalty.register("l2")
class L2(Penalty):
    def __call__(self, parameter: torch.Tensor) -> torch.Tensor:
        return self.alpha * parameter.square().sum()


class Regularizer(Configurable):
    """A parameter takes the penalty of the first pattern that its name matches."""

    def __init__(self, regexes: list[tuple[str, Penalty]]) -> None:
        self._penalties = [(name_pattern(pattern, "regexes"), penalty) for pattern, penalty in regexes]

    def __call__(self, parameters: Iterable[tuple[str, torch.Tensor]]) -> torch.Tensor | None:
        terms = []
        for name, parameter in parameters:
            penalty = next((penalty for pattern, penalty in self._penalties if pattern.search(name)), None)
            if penalty is not None and parameter.requires_grad:
                terms.append(penalty(parameter))
        return torch.stack(terms).sum() if terms else None


def name_pattern(pattern: str, key: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ConfigError(f"{pattern!r} is not a regular expression: {error}.", key) from None
