"""Rules and their label model, which label new text with no network."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import filling
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.data.document import Document
from wiser_ext.label_models import LabelModel
from wiser_ext.rules.stored import RULES_FILE, StoredRules
from wiser_ext.terms.concepts import CONCEPTS_FILE, Concepts

logger = logging.getLogger(__name__)

# AllenNLP packs all of this folder and ignores its hidden files, so the archives of both trainers have them.
IN_ARCHIVE = {name: f"vocabulary/.wiser_{name}" for name in (RULES_FILE, "label_model.json")}
CONCEPTS_IN_ARCHIVE = f"vocabulary/.wiser_{CONCEPTS_FILE}"


class Labeller:
    def __init__(self, rules: StoredRules, model: LabelModel) -> None:
        self.rules, self.model = rules, model

    @classmethod
    def of_labels(cls, folder: Path, trust_rules: bool) -> "Labeller":
        return cls._open(folder / RULES_FILE, folder / "label_model.json", trust_rules)

    @classmethod
    def of_archive(cls, folder: Path, trust_rules: bool) -> "Labeller | None":
        rules, model = (folder / name for name in IN_ARCHIVE.values())
        if not rules.exists():
            return None
        labeller = cls._open(rules, model, trust_rules)
        if untrusted := labeller.rules.untrusted:
            logger.warning(
                "This tagger holds Python rules (%s), which are not run, so it may find less. "
                "If you trust where it came from, pass --trust-rules.",
                ", ".join(untrusted),
            )
        return labeller

    @classmethod
    def _open(cls, rules: Path, model: Path, trust_rules: bool) -> "Labeller":
        return cls(StoredRules(read_json(rules), trust_rules, rules.name), LabelModel.load(model))

    def label(self, documents: Sequence[Document]) -> list[Document]:
        """With votes, a posterior and its spans. A document that no rule could look at gets neither."""
        voted, types = self.rules.apply(documents), {*self.model.tag_set.entity_types, "O"}
        usable = [_with_known_types(document, types) for document in voted if document.tag_votes]
        with filling(False):
            labelled = iter(self.model.label(usable) if usable else [])
        return [
            next(labelled) if document.tag_votes else document.replace(posterior=None, predicted_spans=None)
            for document in voted
        ]


def copy_into_archive(labels: Path, archive: Path, with_rules: bool) -> None:
    Concepts.load(labels / CONCEPTS_FILE).save(archive / CONCEPTS_IN_ARCHIVE)
    for name, place in IN_ARCHIVE.items() if with_rules else ():
        write_json(archive / place, read_json(labels / name), indent=None)


def _with_known_types(document: Document, types: set[str]) -> Document:
    """A rule may vote for a type that it never did in training."""
    votes: dict[str, Any] = {
        rule: [span for span in spans if types.issuperset(span.label.split("|"))]
        for rule, spans in document.tag_votes.items()
    }
    return document.replace(tag_votes=votes)
