"""The keys of a reader's section that say where training labels come from."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.core.config.earlier_formats import without_contextual_hmm
from wiser_ext.core.config.recipe import Recipe, check
from wiser_ext.core.config.registry import Configurable, registering_modules
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.core.file_reads import Read, noting_reads, watch_opened_files
from wiser_ext.core.paths import absolute
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.sections import SUPERVISION_KEYS
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.label_models import LabelModel
from wiser_ext.label_models.grid_search import candidates
from wiser_ext.rules import Rule
from wiser_ext.rules.base import name_of
from wiser_ext.rules.modules import load_rules
from wiser_ext.rules.rule_files import RuleFiles
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE
from wiser_ext.rules.stored import RuleSet, RuleSettings, python_rules, store_rules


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
    schema: str | None = None
    renamed_types: dict[str, str] = field(default_factory=dict)  # The schema's. O stands for a removed type.
    learn_from_gold: bool = False
    teacher: Teacher | None = None

    def __post_init__(self) -> None:
        if self.teacher is not None and self.asks_for_labelling:
            raise ConfigError("it takes the place of rules and a label model. Remove those keys.", "teacher")
        # A config may add a module that the one it imports has already.
        self.rules = [r for i, r in enumerate(self.rules) if not (isinstance(r, str) and r in self.rules[:i])]
        self.reads: set[Read] = set()  # The files that the rules have read so far.
        self.private_files: list[Path] = []  # The text and the corrections.
        recipe = self.label_model or check(LabelModel, {})
        self.candidates = candidates(recipe, self.grid_search)
        for candidate in self.candidates:
            candidate.recipe.build()  # A constructor's own checks come before slow work too.
        self.loaded_rules = load_rules(self.rules)
        counted = [r for r in self.loaded_rules if not r.helper and name_of(r) not in self.exclude_rules]
        self.trusted_rules = [name_of(rule) for rule in counted if rule._is_trusted]
        if self.trusted_rules and "trusted_rules" in inspect.signature(recipe.cls).parameters:
            for arguments in (candidate.recipe.arguments for candidate in self.candidates):
                listed = arguments.get("trusted_rules") or []
                arguments["trusted_rules"] = list(dict.fromkeys([*listed, *self.trusted_rules]))
        if self.entity_types is not None and (
            "O" in self.entity_types or len({*self.entity_types}) < len(self.entity_types)
        ):
            raise ConfigError("list each entity type once, and leave out 'O'.", "entity_types")

    @property
    def asks_for_labelling(self) -> bool:
        return bool(
            self.rules or self.exclude_rules or self.label_model or self.grid_search or self.learn_from_gold
        )

    @property
    def accepted_types(self) -> list[str] | None:
        """The names that a rule may vote for, which are the types' present and earlier ones."""
        return None if self.entity_types is None else [*self.entity_types, *self.renamed_types]

    @property
    def settings(self) -> RuleSettings:
        return RuleSettings(self.exclude_rules, self.accepted_types, self.spacy_model, self.renamed_types)

    def files_for_voting(self) -> list[str]:
        """All that the rules are known to need, in training too."""
        return list(map(str, RuleFiles(self.loaded_rules, self.reads).files))

    def files_of_rules(self) -> list[str]:
        """The rules' modules, and the project's files that they read. What libraries read is left out."""
        files = RuleFiles(self.loaded_rules, self.reads)
        return list(map(str, [*files.files, *files.undeclared]))

    def project_files(self) -> set[Path]:
        """Those that Python rules have read where they lie."""
        files = self._files_of_python_rules()
        return {*files.files, *files.undeclared}

    def try_rules(self, documents: Sequence[Document]) -> list[Document]:
        """Votes as on new text, and notes the files that this takes."""
        voted = (rules := RuleSet(self.loaded_rules, self.settings)).apply(documents)
        self.reads |= rules.reads
        return voted

    def store_rules(self, folder: Path) -> None:
        store_rules(self.loaded_rules, self.settings, self._files_of_python_rules(), folder)

    def _files_of_python_rules(self) -> RuleFiles:
        coded = python_rules(self.loaded_rules)
        as_data = [rule for rule in self.loaded_rules if rule not in coded]
        pipeline = absolute(self.spacy_model)
        reads = [
            r for r in self.reads if coded and r.reader not in as_data and not r.path.is_relative_to(pipeline)
        ]
        return RuleFiles(coded, reads, self.private_files)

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


def build_supervision(section: Any, place: str) -> Supervision:
    own_keys = {
        key: section[key] for key in SUPERVISION_KEYS if isinstance(section, Mapping) and key in section
    }
    own_keys = without_contextual_hmm(own_keys)
    if isinstance(own_keys.get("rules"), str):
        own_keys["rules"] = [own_keys["rules"]]
    if (language := language_of({"dataset_reader": section})) != ENGLISH:
        # So that `is_stop` and the like are the language's own.
        own_keys.setdefault("spacy_model", f"blank:{language}")
    if own_keys.get("use_gold") is True:
        # The supervised benchmark must not need the rules' resources.
        own_keys = {"use_gold": True, "corrections": own_keys.get("corrections")}
    recipe, reads = check(Supervision, own_keys, place), set[Read]()
    if registering_modules():
        watch_opened_files()
    with noting_reads(reads):
        supervision = recipe.build()
    supervision.reads |= reads
    sections = (one for one in own_keys.get("rules") or [] if not isinstance(one, str))
    for rule, rule_section in zip(
        (r for r in supervision.rules if isinstance(r, Rule)), sections, strict=True
    ):
        rule._section = rule_section
    return supervision
