"""The keys of a reader's section that say where training labels come from."""

import dataclasses
from collections.abc import Mapping, Sequence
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
        if self.entity_types is not None and (
            "O" in self.entity_types or len({*self.entity_types}) < len(self.entity_types)
        ):
            raise ConfigError("list each entity type once, and leave out 'O'.", "entity_types")

    def needs_labelling(self, train: Sequence[Document]) -> bool:
        """Whether a label model is to be fitted: one is asked for, or there are votes and no posteriors."""
        if self.rules or self.exclude_rules or self.label_model or self.grid_search:
            return True
        has_votes = any(document.tag_votes for document in train)
        return has_votes and all(document.posterior is None for document in train)

    def without_excluded(self, splits: Mapping[str, list[Document]]) -> dict[str, list[Document]]:
        """The documents, less the votes of `exclude_rules`."""
        documents = [document for split in splits.values() for document in split]
        known = {rule for document in documents for rule in (*document.tag_votes, *document.link_votes)}
        for rule in self.exclude_rules:
            if rule not in known:
                raise ConfigError(
                    f"no rule is named '{rule}'. {suggest(rule, known)}", "dataset_reader.exclude_rules"
                )
        return {
            name: [self._without_excluded(document) for document in split] for name, split in splits.items()
        }

    def _without_excluded(self, document: Document) -> Document:
        return dataclasses.replace(
            document,
            tag_votes={
                rule: votes for rule, votes in document.tag_votes.items() if rule not in self.exclude_rules
            },
            link_votes={
                rule: votes for rule, votes in document.link_votes.items() if rule not in self.exclude_rules
            },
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
