"""Runs rules over documents."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence

from wiser_ext.core.cache import content_key, is_filling
from wiser_ext.core.errors import RuleError, abridge
from wiser_ext.core.progress import with_progress
from wiser_ext.data.document import Document
from wiser_ext.rules.analysis import DEFAULT_PIPELINE, Analyser
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.fingerprint import fingerprint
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
    warn_of_left_out(loaded := load_rules(rules))
    applier = Applier(loaded, entity_types, spacy_model, lambda: corpus or [], cache)
    if corpus is None:
        return applier.apply_to_corpus(documents)
    texts = {document.text for document in corpus}
    return applier.apply(documents, [document.text in texts for document in documents])


class Applier:
    """Runs the same rules over one set of documents after another."""

    def __init__(
        self,
        rules: list[Rule],
        entity_types: Collection[str] | None,
        spacy_model: str,
        corpus: Callable[[], Sequence[Document]],
        cache: bool,
    ) -> None:
        self._rules, self._entity_types, self._read_corpus, self._caches = rules, entity_types, corpus, cache
        self._analyser = Analyser(spacy_model)
        # Taken before running changes any rule's state.
        self.fingerprints = {
            name_of(rule): fingerprint(rule) if cache and rule.is_cacheable else None for rule in rules
        }
        self.files: set[str] = set()  # That the rules have read.
        self._corpus: list[Document] | None = None  # With all votes, those of helpers too.
        self._origins: dict[str, str] = {}  # Of each rule's votes on the corpus.
        self._unfitted = {name_of(rule) for rule in rules if learns(rule)}

    def apply_to_corpus(self, corpus: Sequence[Document]) -> list[Document]:
        voted, self._origins = self._run(corpus, [True] * len(corpus), is_corpus=True)
        self._corpus = voted if any(map(learns, self._rules)) else []
        return self._counted(voted)

    def apply(self, documents: Sequence[Document], is_training: Sequence[bool]) -> list[Document]:
        if self._corpus is None and self._unfitted:
            self.apply_to_corpus(self._read_corpus())
        return self._counted(self._run(documents, is_training, is_corpus=False)[0])

    def _run(
        self, documents: Sequence[Document], is_training: Sequence[bool], is_corpus: bool
    ) -> tuple[list[Document], dict[str, str]]:
        if not self._rules:
            return list(documents), {}
        instances = [
            Instance(document, self._analyser, flag)
            for document, flag in zip(documents, is_training, strict=True)
        ]
        texts = None
        if self._caches and is_filling():
            texts = content_key([(one.id, one.text, one.predicate, one._key) for one in instances])
        self._analyser.start(texts)
        context = [
            texts,
            is_training,
            self._entity_types and sorted(self._entity_types),
            self._analyser.identity,
        ]
        stored = VoteCache(instances, self.files)
        for position, rule in enumerate(with_progress(self._rules, "Rules")):
            name = name_of(rule)
            _check_name_is_free(name, documents)
            # What a rule has learned goes with whatever its votes on the corpus came from.
            identity = self._origins.get(name) if learns(rule) and not is_corpus else self.fingerprints[name]
            key = identity and texts and content_key(identity, context)
            if stored.restore(rule, key):
                continue
            with stored.storing(rule, key):
                if name in self._unfitted:
                    _fit(rule, instances if is_corpus else self._corpus_before(position))
                    self._unfitted.remove(name)
                for instance in instances:
                    _vote(rule, instance, self._entity_types)
        self._analyser.save_columns()
        return list(map(Instance._finish, instances, documents)), stored.origins

    def _corpus_before(self, position: int) -> list[Instance]:
        later = set(map(name_of, self._rules[position:]))
        return [
            Instance(document.without_votes(later), self._analyser, True) for document in self._corpus or []
        ]

    def _counted(self, documents: list[Document]) -> list[Document]:
        uncounted = {name_of(rule) for rule in self._rules if rule.helper or rule.left_out_because}
        return [document.without_votes(uncounted) for document in documents] if uncounted else documents


def warn_of_left_out(rules: list[Rule]) -> None:
    for rule in rules:
        if rule.left_out_because:
            logger.warning("The rule '%s' is left out: %s.", name_of(rule), rule.left_out_because)


def learns(rule: Rule) -> bool:
    return type(rule).fit is not Rule.fit and not rule.left_out_because and rule._needs_corpus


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


def _run(rule: Rule, instance: Instance) -> list[object]:
    if not len(instance) or rule.left_out_because:
        return []
    output = rule.apply_instance(instance)
    if output is None or isinstance(output, str | dict) or not isinstance(output, Iterable):
        raise RuleError(
            f"it returned {abridge(output)}. Return a vote per token or a list of spans, [] for none."
        )
    return output if isinstance(output, list) else list(output)
