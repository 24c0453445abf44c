"""Runs rules over documents."""

import contextlib
import logging
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from wiser_ext.core.cache import content_key, is_filling
from wiser_ext.core.errors import RuleError, abridge
from wiser_ext.core.file_reads import Read, noting_reads, reading_for
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, as_documents
from wiser_ext.rules.base import LinkingRule, Rule, is_built_in, name_of
from wiser_ext.rules.corpus import SpooledCorpus
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.modules import describe, load_rules
from wiser_ext.rules.outputs import OrderedSpans, TypeNames, to_link_votes, to_tag_votes
from wiser_ext.rules.purity import rule_key
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE, Analyser
from wiser_ext.rules.structure import StructureRule
from wiser_ext.rules.vote_cache import VoteCache
from wiser_ext.sequences.spans import OUTSIDE

logger = logging.getLogger(__name__)


def apply_rules(
    rules: Iterable[str | Rule],
    documents: Sequence[Document | str],
    entity_types: Collection[str] | None = None,
    spacy_model: str = DEFAULT_PIPELINE,
    corpus: Sequence[Document | str] | None = None,
    cache: bool = False,
) -> list[Document]:
    """Runs rules over documents, in order. A rule may read the votes of those before it.

    Args:
        rules: Rule objects, paths of Python files, or dotted module names.
        documents: Documents, or texts to tokenise.
        entity_types: If given, a vote for any other type is an error.
        spacy_model: The pipeline for rules that read lemmas, parts of speech or a parse.
        corpus: The text that rules learn from. The default is `documents`.
        cache: Keep the votes of pure rules on disk.

    Returns:
        Copies of the documents with the votes added.

    Examples:
        >>> apply_rules([RegexRule("doses", r"[0-9]+ mg", "Dose")], ["Take 20 mg."])[0].tag_votes
        {'doses': [Span(start=1, end=3, label='Dose')]}
    """
    warn_of_left_out(loaded := load_rules(rules))
    applier, tokenizer = Applier(loaded, entity_types, spacy_model, cache), SpacyTokenizer()
    given = as_documents(documents, tokenizer)
    if corpus is None:
        return applier.apply(given, [True] * len(given), is_whole_corpus=True)
    training = as_documents(corpus, tokenizer)
    applier.fit(lambda: [training])
    texts = {document.text for document in training}
    return applier.apply(given, [document.text in texts for document in given])


class Applier:
    """Runs the same rules over one set of documents after another. `excluded` ones run only to be read."""

    def __init__(
        self,
        rules: list[Rule],
        entity_types: Collection[str] | None,
        spacy_model: str,
        cache: bool,
        excluded: Collection[str] = (),
    ) -> None:
        # Attribute and relation rules need the spans, and run once those are known.
        rules = [rule for rule in rules if not isinstance(rule, StructureRule)]
        self.rules = rules
        self._entity_types = entity_types
        self._caches = cache
        self._excluded = excluded
        self._analyser = Analyser(spacy_model)
        # Taken before running changes any rule's state.
        self.keys = {name_of(rule): rule_key(rule) if cache else None for rule in rules}
        self.reads: set[Read] = set()  # While the rules vote.
        self._seen_types: set[str] = set()
        self._type_names = {
            # A helper's types are its own.
            name_of(rule): TypeNames(name_of(rule), None if rule.helper else entity_types, self._seen_types)
            for rule in rules
        }
        self._corpus: Callable[[], Iterable[Sequence[Document]]] | None = None
        self.unfitted = {name_of(rule) for rule in rules if learns(rule)}

    def fit(self, corpus: Callable[[], Iterable[Sequence[Document]]]) -> None:
        """Lets the rules learn from the training text, which `corpus` gives shard by shard."""
        self._corpus = corpus
        for position, rule in enumerate(self.rules):
            if name_of(rule) in self.unfitted and name_of(rule) not in self._excluded:
                self._fit_on_shards(position)

    def apply(
        self, documents: Sequence[Document], is_training: Sequence[bool], is_whole_corpus: bool = False
    ) -> list[Document]:
        """With `is_whole_corpus`, rules learn from these documents on the way."""
        if not self.rules:
            return list(documents)
        documents = self.split(documents)
        if is_whole_corpus and self.unfitted:
            self._corpus = lambda: [documents]
        voted = self._run(self.rules, documents, is_training, is_whole_corpus)
        uncounted = {name_of(rule) for rule in self.rules if rule.helper or rule.left_out_because}
        uncounted |= {name for name in self._excluded if name in self.keys}
        return [_without_breaks_in_votes(document.without_votes(uncounted)) for document in voted]

    def split(self, documents: Sequence[Document]) -> list[Document]:
        """With their tokens cut where a rule's match needs it."""
        rules = [
            rule
            for rule in self.rules
            if type(rule)._cuts is not Rule._cuts and name_of(rule) not in self._excluded
        ]
        return [
            with_cuts(document, (cut for rule in rules for cut in rule._cuts(document)))
            if document.splittable and not (document.tag_votes or document.link_votes)
            else document
            for document in documents
        ]

    def _fit_on_shards(self, position: int) -> None:
        rule, earlier = self.rules[position], self.rules[:position]
        if self._corpus is None:
            raise RuleError(
                f"The excluded rule '{name_of(rule)}' learns from text, and another reads it. "
                "Make it a helper."
            )

        def instances_of(documents: list[Document]) -> list[Instance]:
            self._analyser.save_columns()
            return self._instances(documents, [True] * len(documents), earlier)[0]

        shards = (
            self._run(earlier, self.split(shard), [True] * len(shard), False) for shard in self._corpus()
        )
        self._fit(rule, SpooledCorpus(shards, instances_of))

    def _fit(self, rule: Rule, corpus: Sequence[Instance]) -> None:
        before = None if is_built_in(rule) else _fingerprints(rule)
        with in_project(rule):
            try:
                rule.fit(corpus)
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                fail(rule, "the training text", error)
        if before is not None:
            rule._learned = [name for name, mark in _fingerprints(rule).items() if mark != before.get(name)]
        self.unfitted.remove(name_of(rule))

    def _run(
        self,
        rules: list[Rule],
        documents: Sequence[Document],
        is_training: Sequence[bool],
        is_whole_corpus: bool,
    ) -> list[Document]:
        for rule in rules:
            _check_name_is_free(name_of(rule), documents)
        instances, cache = self._instances(documents, is_training, [])
        for rule in with_progress(rules, "Rules"):
            if name_of(rule) in self._excluded:
                self._defer(rule, instances, cache)
                continue
            if name_of(rule) in self.unfitted and is_whole_corpus:
                self._fit(rule, instances)
            self._cast(rule, instances, cache)
        self._analyser.save_columns()
        return list(map(Instance._finish, instances, documents))

    def _instances(
        self, documents: Sequence[Document], is_training: Sequence[bool], earlier: list[Rule]
    ) -> tuple[list[Instance], VoteCache | None]:
        """The documents have the votes of the `earlier` rules, but perhaps not of excluded ones."""
        pairs = zip(documents, is_training, strict=True)
        instances = [Instance(document, self._analyser, flag) for document, flag in pairs]
        texts = cache = None
        if self._caches and is_filling():
            texts = content_key(
                [(instance.id, instance.text, instance.predicate, instance._key) for instance in instances]
            )
            types = self._entity_types and sorted(self._entity_types)
            cache = VoteCache([texts, is_training, types, self._analyser.identity])
        self._analyser.start(texts, [instance._document for instance in instances])
        for instance in instances:
            instance._deferred = instances[0]._deferred
        if documents:
            for rule in earlier:
                if name_of(rule) not in {*documents[0].tag_votes, *documents[0].link_votes}:
                    self._defer(rule, instances, cache)
        return instances, cache

    def _defer(self, rule: Rule, instances: list[Instance], cache: VoteCache | None) -> None:
        name, position = name_of(rule), list(self.keys).index(name_of(rule))

        def run() -> None:
            if name in self.unfitted:
                with self._analyser.set_aside():
                    self._fit_on_shards(position)
            with _hiding(list(self.keys)[position + 1 :], instances):
                self._cast(rule, instances, cache)

        if instances:
            instances[0]._deferred[name] = run

    def _cast(self, rule: Rule, instances: list[Instance], cache: VoteCache | None) -> None:
        name = name_of(rule)
        key = None if learns(rule) else self.keys[name]
        if not (cache and key and cache.restore(rule, key, instances)):
            with (
                in_project(rule),
                noting_reads(self.reads),
                reading_for(rule if is_built_in(rule) else None),
            ):
                _prepare(rule, instances)
                for instance in instances:
                    instance._rules_read.clear()
                    _vote(rule, instance, self._type_names[name])
            if cache and key:
                cache.store(rule, key, instances)
        if self._entity_types is None or rule.helper:
            labels = {span.label for instance in instances for span in instance._tag_votes.get(name, ())}
            self._seen_types.update(part for label in labels for part in label.split(TYPE_SEPARATOR))


@contextlib.contextmanager
def _hiding(rules: list[str], instances: list[Instance]) -> Iterator[None]:
    """Shows the instances as they were before these rules, in the middle of the work of one of them."""
    tables: list[dict[str, Any]] = [instances[0]._deferred]
    tables += [votes for instance in instances for votes in (instance._tag_votes, instance._link_votes)]
    hidden = [{rule: table.pop(rule) for rule in rules if rule in table} for table in tables]
    read = [set(instance._rules_read) for instance in instances]
    for instance in instances:
        instance._views.clear()
    yield
    for table, entries in zip(tables, hidden, strict=True):
        table.update(entries)
    for instance, names in zip(instances, read, strict=True):
        instance._rules_read = names


def in_project(rule: Rule) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if is_built_in(rule) or rule._project is None else rule._project.entered()


def _fingerprints(rule: Rule) -> dict[str, object]:
    """For each attribute, what changes with its value."""
    found: dict[str, object] = {}
    for name, value in vars(rule).items():
        try:
            found[name] = hash(pickle.dumps(value))
        except Exception:  # Any object of the user's may refuse in its own way.
            found[name] = id(value), len(value) if isinstance(value, Collection) else None
    return found


def _without_breaks_in_votes(document: Document) -> Document:
    """A sentence splitter takes the full stop of "St. John's wort" for an end, and a rule knows better."""
    if len(document.sentence_starts) < 2:
        return document
    votes = (span for spans in document.tag_votes.values() for span in spans if span[1] - span[0] > 1)
    return document.without_breaks_in(span for span in votes if span.label != OUTSIDE)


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


def fail(rule: Rule, place: str, error: BaseException) -> NoReturn:
    if isinstance(error, KeyboardInterrupt):
        logger.warning("Interrupted while the rule '%s' was working on %s.", name_of(rule), place)
        raise error
    raise RuleError(f"Rule '{name_of(rule)}' failed on {place}: {describe(error)}") from error


def _prepare(rule: Rule, instances: list[Instance]) -> None:
    try:
        rule._prepare([] if rule.left_out_because else list(filter(len, instances)))
    except (Exception, KeyboardInterrupt) as error:
        fail(rule, "the text", error)


def _vote(rule: Rule, instance: Instance, types: TypeNames) -> None:
    try:
        output = _run(rule, instance)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        fail(rule, f"document '{instance.id}'", error)
    try:
        if isinstance(rule, LinkingRule):
            instance._add_votes(name_of(rule), to_link_votes(output, len(instance)))
        else:
            votes = to_tag_votes(output, len(instance), types)
            instance._add_votes(name_of(rule), votes, may_overlap=not isinstance(output, OrderedSpans))
    except ValueError as error:
        raise RuleError(f"Rule '{name_of(rule)}' failed on document '{instance.id}': {error}") from None


def _run(rule: Rule, instance: Instance) -> list[object]:
    if not len(instance) or rule.left_out_because:
        return []
    output = rule.apply_instance(instance)
    if output is None or isinstance(output, str | dict) or not isinstance(output, Iterable):
        raise RuleError(
            f"it returned {abridge(output)}. Return a vote per token or a list of spans, [] for none."
        )
    return output if isinstance(output, list) else list(output)
