"""torch's optimizers under AllenNLP's names and defaults."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch

from wiser_ext.core.config.bounds import BelowOne, Weight
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.taggers.networks.regularizers import name_pattern

logger = logging.getLogger(__name__)

_LARGE_MODEL = 1_000_000


@dataclass(kw_only=True)
class Optimizer(Registrable):
    """Each of `parameter_groups` is patterns of parameter names, and settings for those that match."""

    default_type = "adam"
    torch_class: ClassVar[Any]

    parameter_groups: list[tuple[list[str], dict[str, float | bool | list[float]]]] = field(
        default_factory=list
    )
    weight_decay: Weight = 0.0

    def __post_init__(self) -> None:
        self._settings = {name: value for name, value in vars(self).items() if name != "parameter_groups"}
        self._patterns = [
            [name_pattern(pattern, "parameter_groups") for pattern in patterns]
            for patterns, _ in self.parameter_groups
        ]
        known = [*self._settings, "requires_grad"]
        for index, (_, settings) in enumerate(self.parameter_groups):
            for key in settings.keys() - known:
                raise ConfigError(f"unknown key. {suggest(key, known)}", f"parameter_groups.{index}.1.{key}")

    def create(self, parameters: Iterable[tuple[str, torch.nn.Parameter]]) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [{**settings, "params": []} for _, settings in self.parameter_groups]
        rest = []
        for name, parameter in parameters:
            matching = [
                index
                for index, patterns in enumerate(self._patterns)
                if any(pattern.search(name) for pattern in patterns)
            ]
            if len(matching) > 1:
                raise ConfigError(
                    f"'{name}' matches two groups. Narrow one.", "trainer.optimizer.parameter_groups"
                )
            if not parameter.requires_grad:
                continue
            if matching:
                group = groups[matching[0]]
                parameter.requires_grad_(group.get("requires_grad", True))
                group["params"].append(parameter)
            else:
                rest.append(parameter)
        for (patterns, _), group in zip(self.parameter_groups, groups, strict=True):
            if not group["params"]:
                logger.warning("The parameter group %s matches no trainable parameter.", patterns)
        groups.append({"params": rest})
        size = sum(parameter.numel() for group in groups for parameter in group["params"])
        # A fused update is one pass over the weights. A plain one takes as long as the gradient.
        fused = {"fused": True} if size > _LARGE_MODEL and isinstance(self, Adam) else {}
        return self.torch_class(groups, **self._settings, **fused)


@Optimizer.register("adam")
@dataclass(kw_only=True)
class Adam(Optimizer):
    torch_class: ClassVar[Any] = torch.optim.Adam
    lr: Weight = 1e-3
    betas: tuple[BelowOne, BelowOne] = (0.9, 0.999)
    eps: Weight = 1e-8
    amsgrad: bool = False


@Optimizer.register("adamw")
@dataclass(kw_only=True)
class AdamW(Adam):
    torch_class = torch.optim.AdamW
    weight_decay: Weight = 0.01


@Optimizer.register("huggingface_adamw")
@dataclass(kw_only=True)
class HuggingfaceAdamW(Adam):
    torch_class = torch.optim.AdamW
    lr: Weight = 1e-5


@Optimizer.register("sgd")
@dataclass(kw_only=True)
class Sgd(Optimizer):
    torch_class = torch.optim.SGD
    lr: Weight
    momentum: Weight = 0.0
    dampening: Weight = 0.0
    nesterov: bool = False


@Optimizer.register("adagrad")
@dataclass(kw_only=True)
class Adagrad(Optimizer):
    torch_class = torch.optim.Adagrad
    lr: Weight = 0.01
    lr_decay: Weight = 0.0
    eps: Weight = 1e-10


@Optimizer.register("adadelta")
@dataclass(kw_only=True)
class Adadelta(Optimizer):
    torch_class = torch.optim.Adadelta
    lr: Weight = 1.0
    rho: BelowOne = 0.9
    eps: Weight = 1e-6


@Optimizer.register("rmsprop")
@dataclass(kw_only=True)
class RmsProp(Optimizer):
    torch_class = torch.optim.RMSprop
    lr: Weight = 0.01
    alpha: Weight = 0.99
    momentum: Weight = 0.0
    eps: Weight = 1e-8
