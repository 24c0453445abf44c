"""Rules as they are kept with a label model: built-in ones as data, and the user's modules as files.

Opening them runs no code unless the modules are trusted.
"""

import ast
import contextlib
import json
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.cache import filling
from wiser_ext.core.config.earlier_formats import embedded_files
from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import DataError, RuleError
from wiser_ext.core.file_reads import Read, noting_reads
from wiser_ext.core.parallel.shipping import FileBundle
from wiser_ext.core.paths import private_scratch, relative_path
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.renaming import NewNames, with_renamed_votes
from wiser_ext.rules.applier import Applier
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, is_built_in, name_of, reusing
from wiser_ext.rules.earlier_data import with_current_data
from wiser_ext.rules.modules import load_rules
from wiser_ext.rules.rule_files import ModuleCopies, RuleFiles
from wiser_ext.rules.structure import StructureRule

FORMAT = Format("wiser stored rules", 3)
RULES_FILE, FILES_FOLDER = "stored_rules.json", "rule_files"
HOW_TO_DECLARE = (
    "Declare the files and folders that a rule reads, as in cache_inputs=[HERE / 'lists'] with "
    "HERE = Path(__file__).parent, and open them by those paths."
)
_one_folder = threading.RLock()  # A process has one working folder.


class RuleSettings(NamedTuple):
    excluded: list[str]
    entity_types: list[str] | None
    spacy_model: str
    renamed: NewNames | None = None  # The present names of types that the rules know by earlier ones.


class RuleSet:
    """Fitted rules, as they vote on new text. Those that vote only in training abstain."""

    _reads_in_loading: frozenset[Read] = frozenset()

    def __init__(
        self,
        rules: Sequence[Rule],
        settings: RuleSettings,
        among_their_files: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        self.rules = [rule if rule._votes_on_new_text else _abstaining(rule_as_data(rule)) for rule in rules]
        self.names = frozenset(map(name_of, rules))
        self._settings, self._among_their_files = settings, among_their_files
        self._appliers: dict[frozenset[str], Applier] = {}

    @property
    def voting(self) -> list[Rule]:
        """The tagging and linking rules that count."""
        rules = [rule for rule in self.rules if not (rule.helper or isinstance(rule, StructureRule))]
        return [rule for rule in rules if name_of(rule) not in self._settings.excluded]

    @property
    def reads(self) -> frozenset[Read]:
        return self._reads_in_loading.union(*(applier.reads for applier in self._appliers.values()))

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        """Votes that the documents hold already are kept, and their rules are not run."""
        voted, by_rules_held = list(documents), dict[frozenset[str], list[int]]()
        for position, document in enumerate(documents):
            held = self.names & {*document.tag_votes, *document.link_votes}
            by_rules_held.setdefault(held, []).append(position)
        with self.running():
            for held, positions in by_rules_held.items():
                results = self._applier(held).apply(
                    [documents[i] for i in positions], [False] * len(positions)
                )
                for position, document in zip(positions, results, strict=True):
                    counted = document.without_votes(self._settings.excluded)
                    voted[position] = with_renamed_votes(counted, self._settings.renamed or {})
        return voted

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Within the block, its Python rules find their files."""
        with _one_folder, filling(False), self._among_their_files():
            yield

    def split(self, documents: Sequence[Document]) -> list[Document]:
        """With the tokens that `apply` will give them."""
        with _one_folder:
            return self._applier(frozenset()).split(documents)

    def _applier(self, held: frozenset[str]) -> Applier:
        if held not in self._appliers:
            rules, settings = [rule for rule in self.rules if name_of(rule) not in held], self._settings
            applier = Applier(rules, settings.entity_types, settings.spacy_model, False, settings.excluded)
            applier.unfitted.clear()
            self._appliers = {held: applier}
        return self._appliers[held]


def python_rules(rules: Iterable[Rule]) -> list[Rule]:
    """Those that can be stored only as code."""
    return [rule for rule in rules if _kind(rule) in ("code", "registered")]


def store_rules(rules: Sequence[Rule], settings: RuleSettings, files: RuleFiles, folder: Path) -> None:
    """Labels are useful even if their rules cannot be stored, so the reason is kept until they are run."""
    problems = [
        f"What the rule '{name_of(rule)}' has learned in '{name}' cannot be stored. Keep it as plain values, "
        "such as strings and numbers in lists, sets and dictionaries."
        for rule in python_rules(rules)
        for name in rule._learned
        if _literal(vars(rule)[name]) is None
    ]
    if files.undeclared:
        names = ", ".join(relative_path(path, ".") for path in files.undeclared[:5])
        problems.append(f"Python rules read files that are not stored with them: {names}. {HOW_TO_DECLARE}")
    content = (
        FORMAT.stamp() | settings._asdict() | {"rules": list(map(rule_as_data, rules)), "problems": problems}
    )
    write_json(folder / RULES_FILE, content | files.copy_to(folder / FILES_FOLDER), indent=None)


def labels_by_people(folder: Path) -> list[str]:
    """The names of those rules in a folder of labels that only repeat a file's gold."""
    rules = read_json(folder / RULES_FILE)["rules"] if (folder / RULES_FILE).exists() else []
    return [entry["name"] for entry in rules if entry.get("is_trusted")]


def _kind(rule: Rule) -> str:
    if rule.left_out_because or not rule._votes_on_new_text:
        return "absent"
    if is_built_in(rule) and _arguments(rule) is not None:
        return "stock"
    return "code" if rule._section is None else "registered"


def _arguments(rule: Rule) -> dict[str, Any] | None:
    def plain(value: object) -> object:
        if isinstance(value, set | frozenset):
            return sorted(value)
        if isinstance(value, Path):
            return str(value)
        raise TypeError

    try:
        return dict(json.loads(json.dumps(rule._arguments or {}, default=plain)))
    except TypeError:
        return None


def rule_as_data(rule: Rule) -> dict[str, Any]:
    """JSON values that stand for a rule. A Python rule needs its module too."""
    entry: dict[str, Any] = {
        "name": name_of(rule),
        "links": isinstance(rule, LinkingRule),
        "kind": _kind(rule),
    }
    if isinstance(rule, StructureRule):
        entry["is_for_structure"] = True
    if isinstance(rule, StructureRule):
        entry["needs_spans"] = True
    if entry["kind"] == "absent":
        return entry | {"votes_in_training": not rule.left_out_because, "is_trusted": rule._is_trusted}
    if entry["kind"] == "stock":
        config: dict[str, Any] = {"type": rule.registered_name(), "name": name_of(rule)}
        if not isinstance(rule, StructureRule):
            config["helper"] = rule.helper
        return entry | {"config": (_arguments(rule) or {}) | config, "data": rule._data()}
    return entry | {
        "config": rule._section,
        "learned": {name: _literal(vars(rule)[name]) for name in rule._learned},
    }


def _literal(value: object) -> list[Any] | None:
    """None for what Python cannot write as a literal."""
    text = repr(
        dict(value) if isinstance(value, dict) else set(value) if isinstance(value, frozenset) else value
    )
    try:
        return [text, isinstance(value, Counter)] if ast.literal_eval(text) == value else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


class StoredRules(RuleSet):
    """`in_training_only` names the rules that voted on the training text, and are not stored."""

    def __init__(self, content: Mapping[str, Any], folder: Path, trusts_modules: bool) -> None:
        FORMAT.verify(content, folder / RULES_FILE)
        for problem in content.get("problems", []):
            raise RuleError(problem)
        self._among_their_files: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        try:
            entries = with_current_data(content["rules"])
            coded = [entry["name"] for entry in entries if entry["kind"] == "code"]
            if coded and not trusts_modules:
                raise RuleError(
                    f"This model needs Python rules ({', '.join(coded)}), "
                    "which can do whatever a program can. "
                    "If you trust where it came from, pass --trust-rules."
                )
            self.in_training_only = [entry["name"] for entry in entries if entry.get("votes_in_training")]
            self.model_voters = [
                entry["name"]
                for entry in entries
                if entry.get("votes_in_training")
                and not entry["is_trusted"]
                and entry["name"] not in content["excluded"]
            ]
            made = {
                entry["name"]: rule_of_data(entry)
                for entry in entries
                if entry["kind"] in ("stock", "absent")
            }
            if any(entry["kind"] in ("code", "registered") for entry in entries):
                made |= self._run_code(content, folder, made)
            settings = RuleSettings(**{key: content[key] for key in RuleSettings._fields if key in content})
            super().__init__([made[entry["name"]] for entry in entries], settings, self._among_their_files)
        except (TypeError, ValueError, AttributeError, SyntaxError, LookupError, OverflowError) as error:
            raise DataError(
                f"The rules in {RULES_FILE} are damaged ({error!r}). Label or train again."
            ) from None

    def _run_code(
        self, content: Mapping[str, Any], folder: Path, built_in: Mapping[str, Rule]
    ) -> dict[str, Rule]:
        self._scratch = private_scratch()  # Rules may write beside their files.
        root = self._scratch.path
        if content["format_version"] == 1:
            (bundle := FileBundle(embedded_files(content), *content["folders"])).unpack(root)
            sources, self._among_their_files = content["modules"], lambda: bundle.entered(root)
        else:
            if (folder / FILES_FOLDER).is_dir():
                shutil.copytree(folder / FILES_FOLDER, root, dirs_exist_ok=True)
            copies = ModuleCopies(content, root)
            sources, self._among_their_files = copies.sources, copies.entered
        made, reads = {}, set[Read]()
        with _one_folder, filling(False), self._among_their_files(), reusing(built_in), noting_reads(reads):
            loaded = {name_of(rule): rule for rule in load_rules(sources)}
            for entry in content["rules"]:
                name = entry["name"]
                if entry["kind"] == "registered":
                    made[name] = _with_learned(check(Rule, entry["config"], f"rules.{name}").build(), entry)
                elif entry["kind"] == "code" and name in loaded:
                    made[name] = _with_learned(loaded[name], entry)
                elif entry["kind"] == "code":
                    raise RuleError(f"The stored modules do not make the rule '{name}'. {HOW_TO_DECLARE}")
        self._reads_in_loading = frozenset(reads)
        return made


def rule_of_data(entry: Mapping[str, Any]) -> Rule:
    """A built-in rule as `rule_as_data` gave it. No code of the user's runs."""
    if entry["kind"] == "absent":
        return _abstaining(entry)
    rule = check(Rule, entry["config"], f"rules.{entry['name']}").build()
    if rule.left_out_because:
        raise RuleError(
            f"This model was scored with the rule '{entry['name']}', and {rule.left_out_because}."
        )
    rule._set_data(entry["data"])
    return rule


def _abstaining(entry: Mapping[str, Any]) -> Rule:
    """So that rules which read its votes still run."""
    rule = (LinkingRule if entry["links"] else TaggingRule)(entry["name"])
    rule.left_out_because = "it is not stored"
    return rule


def _with_learned(rule: Rule, entry: Mapping[str, Any]) -> Rule:
    for name, stored in entry.get("learned", {}).items():
        if stored is None:  # Version 1 lists what the constructor makes too.
            continue
        value, made = ast.literal_eval(stored[0]), getattr(rule, name, None)
        if isinstance(made, dict) and isinstance(value, dict) and not stored[1]:
            made.clear()  # It may be a defaultdict.
            made.update(value)
        else:
            setattr(rule, name, Counter(value) if stored[1] else value)
    return rule
