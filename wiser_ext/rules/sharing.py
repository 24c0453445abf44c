"""Copies stored rules into a model that is made to be shared, without words of the user's text."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import RuleError, WiserError
from wiser_ext.core.storage import write_json
from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.rules.earlier_data import with_current_data
from wiser_ext.rules.rule_files import drop_frequent_words
from wiser_ext.rules.stored import FILES_FOLDER, FORMAT, RULES_FILE

# The endings of the term lists that `init`, `review` and `suggest` write.
_TERM_LISTS = (".tsv", ".csv", ".xlsx", ".json", ".jsonl")
_LARGEST_TERM_LIST = 20 * 2**20


def copy_for_sharing(content: Mapping[str, Any], source: Path, target: Path) -> None:
    """Writes the rules of `content` to `target`, with the files of Python rules that lie in `source`."""
    # A shared model's structure has its own built-in rules, and has learned what the Python ones said.
    rules = with_current_data(content["rules"])
    of_tokens = [entry for entry in rules if not entry.get("needs_spans")]
    needs_files = len(of_tokens) == len(rules) or any(map(_is_python, of_tokens))
    if needs_files:
        check_rule_files(source)
        # The modules make the built-in rules again, and take their data from here.
        shared = {
            **content,
            "rules": [entry for entry in rules if entry in of_tokens or not _is_python(entry)],
        }
    else:
        shared = {**content, "rules": of_tokens, "modules": [], "places": {}, "problems": []}
    if content["format_version"] > 1:  # Version 1 has another layout of files.
        shared |= FORMAT.stamp()
    write_json(target / RULES_FILE, shared, indent=None)
    if needs_files and (source / FILES_FOLDER).is_dir():
        unwanted = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(source / FILES_FOLDER, target / FILES_FOLDER, ignore=unwanted, dirs_exist_ok=True)
        for module in (target / FILES_FOLDER).rglob("*.py"):
            drop_frequent_words(module)


def _is_python(entry: Mapping[str, Any]) -> bool:
    return entry["kind"] in ("code", "registered")


def check_rule_files(folder: Path) -> None:
    """Refuses Python rules that need a list of terms from the text. Their code could not read its hashes."""
    for file in sorted((folder / FILES_FOLDER).rglob("*")):
        if _has_taken_terms(file):
            raise RuleError(
                f"A Python rule needs {file.name}, whose terms were taken from your text, and a shared model "
                "would list them. Give the file to a DictionaryMatcher with helper=True, and read its "
                "votes. Or copy the terms that may be shared to a plain list."
            )


def _has_taken_terms(file: Path) -> bool:
    if file.is_file() and file.suffix in _TERM_LISTS and file.stat().st_size <= _LARGEST_TERM_LIST:
        with contextlib.suppress(WiserError):  # It is no list of terms.
            return any(isinstance(term.text, TakenTerm) for term in read_terms(file))
    return False
