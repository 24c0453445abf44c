"""Runs rules over documents."""

import dataclasses
import logging
from collections.abc import Collection, Iterable, Sequence

from wiser_ext.core.errors import RuleError, abridge
from wiser_ext.core.progress import with_progress
from wiser_ext.data.document import Document
from wiser_ext.rules.analysis import DEFAULT_PIPELINE, Analyser
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.loading import describe, load_rules
from wiser_ext.rules.outputs import to_link_votes, to_tag_votes

logger = logging.getLogger(__name__)


def apply_rules(
    rules: Iterable[str | Rule],
    documents: Sequence[Document],
    entity_types: Collection[str] | None = None,
    spacy_model: str = DEFAULT_PIPELINE,
) -> list[Document]:
    """Copies of the documents with the votes added. Rules run in order, and may read earlier votes."""
    loaded, analyser = load_rules(rules), Analyser(spacy_model)
    if not loaded:
        return list(documents)
    for rule in loaded:
        if rule.left_out_because:
            logger.warning("The rule '%s' is left out: %s.", name_of(rule), rule.left_out_because)
    return [_vote(loaded, document, analyser, entity_types) for document in with_progress(documents, "Rules")]


def _vote(
    rules: list[Rule], document: Document, analyser: Analyser, entity_types: Collection[str] | None
) -> Document:
    instance = Instance(document, analyser)
    for rule in rules:
        name = name_of(rule)
        if name in document.tag_votes or name in document.link_votes:
            raise RuleError(
                f"Document '{document.id}' already holds votes of a rule named '{name}'. "
                "Stored votes count as rules, so rename the new one, or read the files that have no votes."
            )
        failure = f"Rule '{name}' failed on document '{document.id}':"
        try:
            output = _run(rule, instance)
        except Exception as error:
            raise RuleError(f"{failure} {describe(error)}") from error
        try:
            if isinstance(rule, LinkingRule):
                instance._add_votes(name, to_link_votes(output, len(instance)))
            else:
                # A helper's types are its own.
                known_types = None if rule.helper else entity_types
                instance._add_votes(name, to_tag_votes(output, len(instance), known_types))
        except ValueError as error:
            raise RuleError(f"{failure} {error}") from None
    helpers = {name_of(rule) for rule in rules if rule.helper or rule.left_out_because}
    return dataclasses.replace(
        document,
        tag_votes={name: votes for name, votes in instance._tag_votes.items() if name not in helpers},
        link_votes={name: votes for name, votes in instance._link_votes.items() if name not in helpers},
    )


def _run(rule: Rule, instance: Instance) -> list[object]:
    if not len(instance) or rule.left_out_because:
        return []
    output = rule.apply_instance(instance)
    if output is None or isinstance(output, str | dict) or not isinstance(output, Iterable):
        raise RuleError(
            f"it returned {abridge(output)}. Return a vote per token or a list of spans, [] for none."
        )
    return list(output)
