"""Rules as they are kept with a label model: stock rules as data, and the user's modules as text.

Opening them runs no code unless the modules are trusted.
"""

import ast
import base64
import contextlib
import json
import logging
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.config.recipe import check
from wiser_ext.core.cache import filling
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import absolute, data_root
from wiser_ext.core.storage import Format
from wiser_ext.core.user_files import is_library_file
from wiser_ext.data.document import Document
from wiser_ext.parallel.shipping import FileBundle, files_to_send
from wiser_ext.rules.applier import Applier, learns
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, name_of
from wiser_ext.rules.loading import load_rules

logger = logging.getLogger(__name__)

FORMAT = Format("wiser stored rules", 1)
RULES_FILE = "stored_rules.json"
_LARGEST_FILE = 2**26
_one_folder = threading.RLock()  # A process has one working folder.


class RuleSettings(NamedTuple):
    modules: list[str]
    files: list[str]  # That the rules are known to be made from.
    excluded: list[str]
    entity_types: list[str] | None
    spacy_model: str


def stored_rules(rules: Sequence[Rule], settings: RuleSettings) -> dict[str, Any]:
    entries = list(map(_entry, rules))
    content = FORMAT.stamp() | settings._asdict() | {"rules": entries, "files": {}}
    if any(entry["kind"] == "code" for entry in entries):
        files = [Path(name) for name in files_to_send(settings.files) if not is_library_file(name)]
        kept = [path for path in files if path.is_file() and path.stat().st_size <= _LARGEST_FILE]
        content["files"] = {
            str(absolute(path)): base64.b64encode(path.read_bytes()).decode() for path in kept
        }
        content["folders"] = [str(Path.cwd()), str(absolute(data_root()))]
    return content


def _entry(rule: Rule) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": name_of(rule), "links": isinstance(rule, LinkingRule), "kind": "absent"}
    if rule.left_out_because or not rule._votes_on_new_text:
        return entry
    if type(rule).__module__.startswith("wiser_ext.rules.stock.") and "apply_instance" not in vars(rule):
        config = (rule._arguments or {}) | {
            "type": rule.registered_name(),
            "name": name_of(rule),
            "helper": rule.helper,
        }
        with contextlib.suppress(TypeError):
            return entry | {
                "kind": "stock",
                "config": json.loads(json.dumps(config, default=_plain)),
                "data": rule._data(),
            }
    if not learns(rule):
        return entry | {"kind": "code"}
    own = {name: value for name, value in vars(rule).items() if name not in ("_project", "_arguments")}
    return entry | {"kind": "code", "learned": {name: _literal(value) for name, value in own.items()}}


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):
        return str(value)
    raise TypeError


def _literal(value: object) -> list[Any] | None:
    """None for what Python cannot write as a literal. The rule's constructor then has to make it."""
    text = repr(dict(value) if isinstance(value, dict) else value)
    try:
        return [text, isinstance(value, Counter)] if ast.literal_eval(text) == value else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


class StoredRules:
    """`untrusted` names the rules that are left out, since their modules may not run."""

    def __init__(self, content: Mapping[str, Any], trusts_modules: bool, source: object) -> None:
        FORMAT.verify(content, source)
        self._bundle: FileBundle | None = None
        try:
            coded = [entry["name"] for entry in content["rules"] if entry["kind"] == "code"]
            loaded = self._run_modules(content) if coded and trusts_modules else {}
            self.untrusted = [] if trusts_modules else coded
            self._rules = [_rule(entry, loaded) for entry in content["rules"]]
            self._settings = RuleSettings(*(content[key] for key in RuleSettings._fields))
        except (KeyError, TypeError, ValueError, AttributeError, SyntaxError) as error:
            raise DataError(f"The rules in {source} are damaged ({error!r}). Label or train again.") from None
        self._appliers: dict[frozenset[str], Applier] = {}

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        """Votes that the documents hold already are kept, and their rules are not run."""
        voted, by_rules_held = list(documents), dict[frozenset[str], list[int]]()
        names = frozenset(map(name_of, self._rules))
        for position, document in enumerate(documents):
            by_rules_held.setdefault(names & {*document.tag_votes, *document.link_votes}, []).append(position)
        with _one_folder, self._among_its_files():
            for held, positions in by_rules_held.items():
                results = self._applier(held).apply(
                    [documents[i] for i in positions], [False] * len(positions)
                )
                for position, document in zip(positions, results, strict=True):
                    voted[position] = document.without_votes(self._settings.excluded)
        return voted

    def _applier(self, held: frozenset[str]) -> Applier:
        if held not in self._appliers:
            rules, settings = [rule for rule in self._rules if name_of(rule) not in held], self._settings
            applier = Applier(rules, settings.entity_types, settings.spacy_model, False, settings.excluded)
            applier.unfitted.clear()
            self._appliers = {held: applier}
        return self._appliers[held]

    def _run_modules(self, content: Mapping[str, Any]) -> dict[str, Rule]:
        files = {name: base64.b64decode(text) for name, text in content["files"].items()}
        if any(".." in Path(name).parts for name in (*files, *content["folders"])):
            raise ValueError("a path points outside")
        self._folder, self._bundle = tempfile.TemporaryDirectory(), FileBundle(files, *content["folders"])
        self._bundle.unpack(Path(self._folder.name))
        with _one_folder, self._among_its_files():
            return {name_of(rule): rule for rule in load_rules(content["modules"])}

    @contextlib.contextmanager
    def _among_its_files(self) -> Iterator[None]:
        with (
            filling(False),
            self._bundle.entered(Path(self._folder.name)) if self._bundle else contextlib.nullcontext(),
        ):
            yield


def _rule(entry: Mapping[str, Any], loaded: Mapping[str, Rule]) -> Rule:
    if entry["kind"] == "stock":
        rule = check(Rule, entry["config"], f"rules.{entry['name']}").build()
        rule._set_data(entry["data"])
        return rule
    if entry["kind"] == "code" and entry["name"] in loaded:
        rule = loaded[entry["name"]]
        for name, stored in entry.get("learned", {}).items():
            if stored is not None:
                value = ast.literal_eval(stored[0])
                setattr(rule, name, Counter(value) if stored[1] else value)
            else:
                logger.warning(
                    "If the rule '%s' keeps what it learned in '%s', that is lost: only plain values are "
                    "stored.",
                    entry["name"],
                    name,
                )
        return rule
    # It abstains, so that rules which read its votes still run.
    rule = (LinkingRule if entry["links"] else TaggingRule)(entry["name"])
    rule.left_out_because = "it is not stored"
    return rule
