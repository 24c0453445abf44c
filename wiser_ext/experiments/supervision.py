"""The keys of a reader's section that say where training labels come from."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.core.recipe import Recipe, check
from wiser_ext.core.registry import Configurable
from wiser_ext.data.document import Document
from wiser_ext.data.readers import DatasetReader
from wiser_ext.experiments.grid_search import candidates
from wiser_ext.label_models import LabelModel
from wiser_ext.rules import Rule
from wiser_ext.rules.analysis import DEFAULT_PIPELINE
from wiser_ext.rules.loading import load_rules


@dataclass
class Supervision(Configurable):
    rules: list[str | Rule] = field(default_factory=list)
    exclude_rules: list[str] = field(default_factory=list)
    label_model: Recipe[LabelModel] | None = None
    grid_search: bool | dict[str, list[Any]] = False
    entity_types: list[str] | None = None
    spacy_model: str = DEFAULT_PIPELINE
    use_gold: bool = False

    def __post_init__(self) -> None:
        self.candidates = candidates(self.label_model or check(LabelModel, {}), self.grid_search)
        for candidate in self.candidates:
            candidate.recipe.build()  # A constructor's own checks come before slow work too.
        self.loaded_rules = load_rules(self.rules)
        self.files: set[str] = set()  # What making the rules has read.
        if self.entity_types is not None and (
            "O" in self.entity_types or len({*self.entity_types}) < len(self.entity_types)
        ):
            raise ConfigError("list each entity type once, and leave out 'O'.", "entity_types")

    @property
    def asks_for_labelling(self) -> bool:
        return bool(self.rules or self.exclude_rules or self.label_model or self.grid_search)

    def without_excluded(self, documents: list[Document]) -> tuple[list[Document], list[str]]:
        """The documents less the votes of `exclude_rules`, and those of these rules that had any."""
        found = [
            rule
            for rule in self.exclude_rules
            if any(rule in d.tag_votes or rule in d.link_votes for d in documents)
        ]
        return [document.without_votes(found) for document in documents] if found else documents, found

    def check_excluded(self, found: Collection[str], others: Iterable[str]) -> None:
        for rule in self.exclude_rules:
            if rule not in found:
                raise ConfigError(
                    f"no rule is named '{rule}'. {suggest(rule, others)}", "dataset_reader.exclude_rules"
                )


SUPERVISION_KEYS = tuple(key.name for key in dataclasses.fields(Supervision))


def build_reader(section: Any, place: str) -> DatasetReader:
    """The reader alone. Its rule modules are not run, and need not exist."""
    return check(DatasetReader, section, place, shared_with=SUPERVISION_KEYS).build()


def check_supervision(section: Any, place: str) -> Recipe[Supervision]:
    own_keys = {
        key: section[key] for key in SUPERVISION_KEYS if isinstance(section, Mapping) and key in section
    }
    if isinstance(own_keys.get("rules"), str):
        own_keys["rules"] = [own_keys["rules"]]
    if own_keys.get("use_gold") is True:
        own_keys = {"use_gold": True}  # The supervised benchmark must not need the rules' resources.
    return check(Supervision, own_keys, place)
