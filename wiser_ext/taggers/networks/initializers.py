"""Starts a model from trained weights, under AllenNLP's key `initializer`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch

from wiser_ext.core.config.registry import Configurable
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.paths import find_file
from wiser_ext.taggers.networks.regularizers import name_pattern

logger = logging.getLogger(__name__)


@dataclass
class Pretrained(Configurable):
    """`weights_file_path` is an archive, or a file of weights of either trainer."""

    type: Literal["pretrained"]
    weights_file_path: str
    parameter_name_overrides: dict[str, str] = field(default_factory=dict)


@dataclass
class Initializer(Configurable):
    """A parameter comes from the file of the first pattern that its name matches."""

    regexes: list[tuple[str, Pretrained]] = field(default_factory=list)
    prevent_regexes: list[str] = field(default_factory=list)

    @torch.no_grad()
    def apply(self, model: torch.nn.Module, read: Callable[[Path], dict[str, torch.Tensor]]) -> None:
        prevented = [name_pattern(pattern, "model.initializer") for pattern in self.prevent_regexes]
        left = {
            name: own
            for name, own in model.state_dict().items()
            if not any(p.search(name) for p in prevented)
        }
        for pattern, source in self.regexes:
            weights = read(find_file(source.weights_file_path))
            if not (names := list(filter(name_pattern(pattern, "model.initializer").search, left))):
                logger.warning("The initializer's pattern %r matches no parameter.", pattern)
            for name in names:
                given = weights.get(source.parameter_name_overrides.get(name, name))
                if given is None or given.shape != left[name].shape:
                    raise ConfigError(
                        f"{source.weights_file_path} has no '{name}' of size {list(left[name].shape)}. "
                        "Leave it out with 'prevent_regexes', or use that run's vocabulary: "
                        "{type: 'from_files', directory: ...}.",
                        "model.initializer",
                    )
                left.pop(name).copy_(given)
