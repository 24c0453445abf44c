"""Tells the user which words can be read in a model that they may share."""

import logging
from collections.abc import Sized
from pathlib import Path
from typing import Any

from wiser_ext.core.storage import read_json
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tagger_inputs.indexers import SingleIdIndexer
from wiser_ext.learner.structure.model import Structure
from wiser_ext.rules.stored import FILES_FOLDER, RULES_FILE
from wiser_ext.taggers.archives.layout import RULES_FOLDER
from wiser_ext.taggers.inference.shipped_structure import structure_in
from wiser_ext.taggers.networks.gazetteer import Gazetteer
from wiser_ext.taggers.networks.model import Model

logger = logging.getLogger(__name__)


def announce_readable(folder: Path, model: Model, reader_section: Any) -> None:
    """Logs what is readable in the unpacked archive or the export in `folder`."""
    if (folder / RULES_FOLDER / RULES_FILE).exists():
        announce_rules(folder / RULES_FOLDER)
    announce_structure(structure_in(folder))
    for key, embedder in model.text_field_embedder.embedders.items():
        if isinstance(embedder, Gazetteer):
            announce_terms(embedder.term_tags.listed, f"The gazetteer '{key}'")
    indexers = reader_section.get("token_indexers") if isinstance(reader_section, dict) else None
    for indexer in build_reader({"token_indexers": indexers}, "dataset_reader").token_indexers.values():
        if type(indexer) is SingleIdIndexer and (folder / f"vocabulary/{indexer.namespace}.txt").exists():
            logger.info(
                "The model lists the words of your text in vocabulary/%s.txt, since its config asks for the "
                "indexer 'single_id'. With 'hashed_id' it would list none.",
                indexer.namespace,
            )


def announce_rules(folder: Path) -> None:
    for entry in read_json(folder / RULES_FILE)["rules"]:
        if entry.get("needs_spans"):  # The structure names its own.
            continue
        listed = entry.get("data", {}).get("listed", {})
        announce_terms([term for terms in listed.values() for term in terms], f"The rule '{entry['name']}'")
        if entry.get("learned"):
            logger.warning(
                "The Python rule '%s' travels with what it learned from your text, in %s, and that can be "
                "read. To share no word of the text, have the rule keep hashes.",
                entry["name"],
                ", ".join(entry["learned"]),
            )
    if files := sorted(file.name for file in (folder / FILES_FOLDER).rglob("*") if file.is_file()):
        logger.info(
            "These files of your Python rules travel with the model, and can be read: %s.", ", ".join(files)
        )


def announce_structure(structure: Structure | None) -> None:
    if structure is None:
        return
    for rule, count in structure.listed_words.items():
        announce_terms(range(count), f"The rule '{rule}'")


def announce_terms(listed: Sized, holder: str) -> None:
    if listed:
        logger.info(
            "%s holds terms of your own lists (%s). They travel with the model, and can be read.",
            holder,
            f"{len(listed):,}",
        )
