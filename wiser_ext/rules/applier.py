"""Runs rules over documents."""

import dataclasses
import logging
from collections.abc import Collection, Iterable, Sequence

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import RuleError, abridge
from wiser_ext.core.progress import with_progress
from wiser_ext.data.document import Document
from wiser_ext.rules.analysis import DEFAULT_PIPELINE, Analyser, document_key
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.loading import describe, load_rules
from wiser_ext.rules.outputs import to_link_votes, to_tag_votes
from wiser_ext.rules.vote_cache import VoteCache

logger = logging.getLogger(__name__)


def apply_rules(
    rules: Iterable[str | Rule],
    documents: Sequence[Document],
    entity_types: Collection[str] | None = None,
    spacy_model: str = DEFAULT_PIPELINE,
    corpus: Sequence[Document] | None = None,
    cache: bool = False,
) -> list[Document]:
    """Copies of the documents with the votes added. Rules run in order, and may read earlier votes.

    Rules that learn from text learn from `corpus`, or else from the documents.
    With `cache`, a rule runs only if it, or something that it read, has changed.
    """
    loaded = load_rules(rules)
    if not loaded:
        return list(documents)
    corpus = documents if corpus is None else corpus
    needed = {
        id(document): document for document in (*documents, *(corpus if any(map(_learns, loaded)) else []))
    }
    texts = content_key([(d.id, d.text, d.predicate, document_key(d)) for d in needed.values()])
    analyser = Analyser(spacy_model, texts if cache else None)
    instances = {key: Instance(document, analyser) for key, document in needed.items()}
    numbers = {key: number for number, key in enumerate(instances)}
    context = [
        texts,
        [numbers.get(id(d)) for d in corpus],
        entity_types and sorted(entity_types),
        analyser.identity,
    ]
    stored = VoteCache(list(instances.values()), context)
    keys = [
        stored.key(rule) if cache else None for rule in loaded
    ]  # Before running changes any rule's state.
    for rule, key in with_progress(list(zip(loaded, keys, strict=True)), "Rules"):
        _check_name_is_free(name_of(rule), documents)
        if rule.left_out_because:
            logger.warning("The rule '%s' is left out: %s.", name_of(rule), rule.left_out_because)
        if not stored.restore(rule, key):
            with stored.storing(rule, key):
                if _learns(rule) and not rule.left_out_because:
                    _fit(rule, [instances[id(document)] for document in corpus])
                for instance in instances.values():
                    _vote(rule, instance, entity_types)
    analyser.save_columns()
    uncounted = {name_of(rule) for rule in loaded if rule.helper or rule.left_out_because}
    return [_with_votes(document, instances[id(document)], uncounted) for document in documents]


def _learns(rule: Rule) -> bool:
    return type(rule).fit is not Rule.fit


def _check_name_is_free(name: str, documents: Sequence[Document]) -> None:
    for document in documents:
        if name in document.tag_votes or name in document.link_votes:
            raise RuleError(
                f"Document '{document.id}' already holds votes of a rule named '{name}'. "
                "Stored votes count as rules, so rename the new one, or read the files that have no votes."
            )


def _fit(rule: Rule, corpus: list[Instance]) -> None:
    try:
        rule.fit(corpus)
    except Exception as error:
        raise RuleError(f"Rule '{name_of(rule)}' failed on the training text: {describe(error)}") from error


def _vote(rule: Rule, instance: Instance, entity_types: Collection[str] | None) -> None:
    name = name_of(rule)
    failure = f"Rule '{name}' failed on document '{instance.id}':"
    try:
        output = _run(rule, instance)
    except Exception as error:
        raise RuleError(f"{failure} {describe(error)}") from error
    try:
        if isinstance(rule, LinkingRule):
            instance._add_votes(name, to_link_votes(output, len(instance)))
        else:
            known_types = None if rule.helper else entity_types  # A helper's types are its own.
            instance._add_votes(name, to_tag_votes(output, len(instance), known_types))
    except ValueError as error:
        raise RuleError(f"{failure} {error}") from None


def _with_votes(document: Document, instance: Instance, uncounted: Collection[str]) -> Document:
    return dataclasses.replace(
        document,
        tag_votes={name: votes for name, votes in instance._tag_votes.items() if name not in uncounted},
        link_votes={name: votes for name, votes in instance._link_votes.items() if name not in uncounted},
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
