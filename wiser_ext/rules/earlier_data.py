"""Reads the data of built-in rules in versions 1 and 2 of the stored rules, where every term is readable."""

from collections.abc import Iterable, Mapping
from typing import Any

from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.rules.built_in.repetition import hashed_phrases

_WITH_TERMS = ("dictionary", "phrase_link", "consistency", "umls")


def with_current_data(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The rules' entries as this release writes them.

    Those versions do not say which terms came from the text, so all are hashed. A student or an
    export that is made from such a model then holds none that can be read.
    """
    current = []
    for entry in map(dict, entries):
        rule_type = entry["config"]["type"] if entry["kind"] == "stock" else None
        if rule_type == "mined_phrase_link" and "phrases" in entry["data"]:
            entry["data"] = hashed_phrases(entry["data"]["phrases"])
        elif rule_type in _WITH_TERMS and not isinstance(entry["data"].get("listed"), dict):
            index = TermIndex(bool(entry["config"].get("uncased")))
            for label, terms in entry["data"].items():
                index.add(map(TakenTerm, terms), label)
            entry["data"] = index.stored()
        current.append(entry)
    return current
