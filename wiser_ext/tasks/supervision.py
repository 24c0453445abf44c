"""The keys of a reader's section that say where training labels come from."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.core.config.recipe import Recipe, check
from wiser_ext.core.config.registry import Configurable, registering_modules
from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.core.file_reads import Read, noting_reads, watch_opened_files
from wiser_ext.core.paths import absolute
from wiser_ext.documents.document import Document
from wiser_ext.documents.renaming import of_types
from wiser_ext.label_models import LabelModel
from wiser_ext.label_models.grid_search import candidates
from wiser_ext.rules import Rule
from wiser_ext.rules.base import name_of
from wiser_ext.rules.modules import load_rules
from wiser_ext.rules.rule_files import RuleFiles
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE
from wiser_ext.rules.stored import RuleSet, RuleSettings, python_rules, store_rules
from wiser_ext.tasks.settings import ReaderSettings


@dataclass
class Teacher(Configurable):
    """A trained model whose posteriors take the place of rules."""

    archive: str
    trust_rules: bool = False


@dataclass
class Supervision(Configurable):
    """The loaded rules, and the label models to try on their votes."""

    rules: list[str | Rule] = field(default_factory=list)
    exclude_rules: list[str] = field(default_factory=list)
    label_model: Recipe[LabelModel] | None = None
    grid_search: bool | dict[str, list[Any]] = False
    entity_types: list[str] | None = None
    spacy_model: str = DEFAULT_PIPELINE
    use_gold: bool = False
    corrections: str | None = None
    schema: str | None = None
    renamed_types: dict[str, str] = field(default_factory=dict)  # The schema's. O stands for a removed type.
    learn_from_gold: bool = False
    teacher: Teacher | None = None

    def __post_init__(self) -> None:
        if self.teacher is not None and self.asks_for_labelling:
            raise ConfigError("it takes the place of rules and a label model. Remove those keys.", "teacher")
        self.rules = _without_repeated_modules(self.rules)
        self.reads: set[Read] = set()  # The files that the rules have read so far.
        self.private_files: list[Path] = []  # The text and the corrections.
        recipe = self.label_model or check(LabelModel, {})
        self.candidates = candidates(recipe, self.grid_search)
        for candidate in self.candidates:
            candidate.recipe.build()  # A constructor's own checks come before slow work too.
        self.loaded_rules = load_rules(self.rules)
        self.trusted_rules = [
            name_of(rule)
            for rule in self.loaded_rules
            if rule._is_trusted and not rule.helper and name_of(rule) not in self.exclude_rules
        ]
        if self.trusted_rules and "trusted_rules" in inspect.signature(recipe.cls).parameters:
            for candidate in self.candidates:
                arguments = candidate.recipe.arguments
                listed = arguments.get("trusted_rules") or []
                arguments["trusted_rules"] = list(dict.fromkeys([*listed, *self.trusted_rules]))
        types = self.entity_types or []
        if "O" in types or len(set(types)) < len(types):
            raise ConfigError("list each entity type once, and leave out 'O'.", "entity_types")

    @property
    def asks_for_labelling(self) -> bool:
        return bool(
            self.rules or self.exclude_rules or self.label_model or self.grid_search or self.learn_from_gold
        )

    @property
    def accepted_types(self) -> list[str] | None:
        """The names that a rule may vote for, which are the types' present and earlier ones."""
        return None if self.entity_types is None else [*self.entity_types, *of_types(self.renamed_types)]

    @property
    def settings(self) -> RuleSettings:
        return RuleSettings(self.exclude_rules, self.accepted_types, self.spacy_model, self.renamed_types)

    def files_for_voting(self) -> list[str]:
        """The files that the rules are known to need, those for training included."""
        return list(map(str, RuleFiles(self.loaded_rules, self.reads).files))

    def files_of_rules(self) -> list[str]:
        """The rules' modules, and the project's files that they read. What libraries read is left out."""
        files = RuleFiles(self.loaded_rules, self.reads)
        return list(map(str, [*files.files, *files.undeclared]))

    def project_files(self) -> set[Path]:
        """The files that Python rules have read from the user's own folders."""
        files = self._files_of_python_rules()
        return {*files.files, *files.undeclared}

    def try_rules(self, documents: Sequence[Document]) -> list[Document]:
        """Votes as on new text, and notes the files that this takes."""
        rules = RuleSet(self.loaded_rules, self.settings)
        voted = rules.apply(documents)
        self.reads |= rules.reads
        return voted

    def store_rules(self, folder: Path) -> None:
        store_rules(self.loaded_rules, self.settings, self._files_of_python_rules(), folder)

    def _files_of_python_rules(self) -> RuleFiles:
        in_python = python_rules(self.loaded_rules)
        if not in_python:
            return RuleFiles([], [], self.private_files)
        as_data = [rule for rule in self.loaded_rules if rule not in in_python]
        pipeline = absolute(self.spacy_model)
        reads = [
            read
            for read in self.reads
            if read.reader not in as_data and not read.path.is_relative_to(pipeline)
        ]
        return RuleFiles(in_python, reads, self.private_files)

    def without_excluded(self, documents: list[Document]) -> tuple[list[Document], list[str]]:
        """Gives the documents less the votes of `exclude_rules`, and those of these rules that had any."""
        with_votes = [
            rule
            for rule in self.exclude_rules
            if any(rule in document.tag_votes or rule in document.link_votes for document in documents)
        ]
        if not with_votes:
            return documents, []
        return [document.without_votes(with_votes) for document in documents], with_votes

    def check_excluded(self, with_votes: Collection[str], others: Iterable[str]) -> None:
        """Refuses to exclude a rule that neither is loaded nor has votes in the data."""
        for rule in self.exclude_rules:
            if rule not in with_votes and rule not in map(name_of, self.loaded_rules):
                raise ConfigError(
                    f"no rule is named '{rule}'. {suggest(rule, others)}", "dataset_reader.exclude_rules"
                )


def _without_repeated_modules(rules: list[str | Rule]) -> list[str | Rule]:
    """A config may add a module that the config which it imports has already."""
    kept: list[str | Rule] = []
    for rule in rules:
        if not (isinstance(rule, str) and rule in kept):
            kept.append(rule)
    return kept


def build_supervision(reader: ReaderSettings) -> Supervision:
    """Loads the rules, and notes the files that they read meanwhile."""
    keys = reader.supervision_keys
    recipe = check(Supervision, keys, reader.place)
    if registering_modules():
        watch_opened_files()
    reads = set[Read]()
    with noting_reads(reads):
        supervision = recipe.build()
    supervision.reads |= reads
    # A rule that the config describes is stored as that description.
    described_rules = [rule for rule in supervision.rules if isinstance(rule, Rule)]
    descriptions = [entry for entry in keys.get("rules") or [] if not isinstance(entry, str)]
    for rule, description in zip(described_rules, descriptions, strict=True):
        rule._section = description
    return supervision
