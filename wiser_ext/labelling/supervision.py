"""The keys of a reader's section that say where training labels come from."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.config.recipe import Recipe, check
from wiser_ext.config.registry import Configurable
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.core.user_files import file_stamp
from wiser_ext.data.document import Document
from wiser_ext.data.readers.sections import SUPERVISION_KEYS
from wiser_ext.label_models import LabelModel
from wiser_ext.labelling.grid_search import candidates
from wiser_ext.rules import Rule
from wiser_ext.rules.base import name_of
from wiser_ext.rules.loading import load_rules
from wiser_ext.rules.purity import code_files, declared_files
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE
from wiser_ext.rules.stored import RuleSettings


@dataclass
class Teacher(Configurable):
    """A trained model whose posteriors take the place of rules."""

    archive: str
    trust_rules: bool = False


@dataclass
class Supervision(Configurable):
    rules: list[str | Rule] = field(default_factory=list)
    exclude_rules: list[str] = field(default_factory=list)
    label_model: Recipe[LabelModel] | None = None
    grid_search: bool | dict[str, list[Any]] = False
    entity_types: list[str] | None = None
    spacy_model: str = DEFAULT_PIPELINE
    use_gold: bool = False
    corrections: str | None = None
    teacher: Teacher | None = None

    def __post_init__(self) -> None:
        if self.teacher is not None and self.asks_for_labelling:
            raise ConfigError("it takes the place of rules and a label model. Remove those keys.", "teacher")
        self.candidates = candidates(self.label_model or check(LabelModel, {}), self.grid_search)
        for candidate in self.candidates:
            candidate.recipe.build()  # A constructor's own checks come before slow work too.
        # A config may add a module that the one it imports has already.
        self.rules = [r for i, r in enumerate(self.rules) if not (isinstance(r, str) and r in self.rules[:i])]
        self.loaded_rules = load_rules(self.rules)
        # What the rules are known to be made from.
        self.files = {
            file for rule in self.loaded_rules for file in (*code_files(rule), *declared_files(rule))
        }
        if self.entity_types is not None and (
            "O" in self.entity_types or len({*self.entity_types}) < len(self.entity_types)
        ):
            raise ConfigError("list each entity type once, and leave out 'O'.", "entity_types")

    @property
    def asks_for_labelling(self) -> bool:
        return bool(self.rules or self.exclude_rules or self.label_model or self.grid_search)

    @property
    def reads_text(self) -> bool:
        return self.candidates[0].recipe.cls.reads_text

    def settings(self) -> RuleSettings:
        modules = [source for source in self.rules if isinstance(source, str)]
        return RuleSettings(
            modules, sorted(self.files), self.exclude_rules, self.entity_types, self.spacy_model
        )

    def stamps(self) -> dict[str, Any]:
        """By file name alone, so that a project may move."""
        by_name: dict[str, Any] = {}
        for file in self.files:
            by_name.setdefault(Path(file).name, []).append(content_key(file_stamp(file)))
        return {name: sorted(stamps) for name, stamps in by_name.items()}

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
            if rule not in found and rule not in map(name_of, self.loaded_rules):
                raise ConfigError(
                    f"no rule is named '{rule}'. {suggest(rule, others)}", "dataset_reader.exclude_rules"
                )


def check_supervision(section: Any, place: str) -> Recipe[Supervision]:
    own_keys = {
        key: section[key] for key in SUPERVISION_KEYS if isinstance(section, Mapping) and key in section
    }
    if isinstance(own_keys.get("rules"), str):
        own_keys["rules"] = [own_keys["rules"]]
    if own_keys.get("use_gold") is True:
        # The supervised benchmark must not need the rules' resources.
        own_keys = {"use_gold": True, "corrections": own_keys.get("corrections")}
    return check(Supervision, own_keys, place)
