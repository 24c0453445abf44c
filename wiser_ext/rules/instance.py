"""What a rule is given: a document's tokens and the votes so far, and never its gold."""

import itertools
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wiser_ext.core.errors import ConfigError, RuleError, suggest
from wiser_ext.documents.document import UNANSWERED, Document, Links
from wiser_ext.documents.terms.term_index import Atoms, TermIndex
from wiser_ext.documents.tokens.splitting import as_running_text
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE, WORD_ATTRIBUTES, Analyser, document_key
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

if TYPE_CHECKING:
    from spacy.tokens import Doc

ABS = "ABS"
SAME, DIFF, ABSTAIN = 1, -1, 0

# Attributes of spaCy's tokens that need no trained pipeline, by how their names start.
_LEXICAL = (
    "is_",
    "like_",
    "lower",
    "shape",
    "prefix",
    "suffix",
    "orth",
    "norm",
    "whitespace_",
    "text_with_ws",
)

# The annotation that each of these attributes is empty without.
_ANNOTATIONS = {
    **dict.fromkeys(["pos", "pos_"], "POS"),
    **dict.fromkeys(["tag", "tag_"], "TAG"),
    **dict.fromkeys(["lemma", "lemma_"], "LEMMA"),
    **dict.fromkeys(["ent_type", "ent_type_", "ent_iob", "ent_iob_"], "ENT_IOB"),
    **dict.fromkeys(["dep", "dep_", "head", "children", "lefts", "rights", "subtree", "ancestors"], "DEP"),
    **dict.fromkeys(["left_edge", "right_edge", "conjuncts", "n_lefts", "n_rights", "is_ancestor"], "DEP"),
}
# The attributes that are cached as plain lists. When one of a group is computed, so are the others.
_COLUMN_GROUPS = (
    WORD_ATTRIBUTES,
    ("lemma_", "pos_", "tag_", "dep_"),
    *((name,) for name in ("shape_", "prefix_", "suffix_", "norm_", "whitespace_", "ent_type_", "ent_iob_")),
    *((name,) for name in ("is_sent_start", "is_space", "is_ascii", "is_currency", "like_url", "like_email")),
)
_IN_COLUMNS = {name: group for group in _COLUMN_GROUPS for name in group}

# Stands for every rule among those that a rule has read.
ALL_RULES = ""


class Token:
    """Has the attributes of a spaCy token, each fetched when it is first read."""

    def __init__(self, instance: "Instance", i: int, text: str, idx: int) -> None:
        self._instance = instance
        self.i = i
        self.text = text
        self.idx = idx

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        from wiser_ext.rules.spacy_tokens import comparable

        doc = self._instance._doc_with(name)
        if name in _ANNOTATIONS and not name.startswith(("pos", "tag", "lemma", "dep")):
            doc = self._instance.doc  # It leads to spaCy's own tokens, of which anything may be read.
        return getattr(comparable(doc[self.i]), name)

    def __eq__(self, other: Any) -> bool:
        """Equal to the spaCy token at its place too, which is what `head` and `children` give."""
        if isinstance(other, Token):
            return self.i == other.i and self._instance is other._instance
        doc = getattr(other, "doc", None)
        return getattr(other, "i", None) == self.i and any(
            doc is vars(self._instance).get(key, 0) for key in ("doc", "_plain_doc")
        )

    def __hash__(self) -> int:
        return self.i

    def __lt__(self, other: Any) -> bool:
        return self.i < other.i

    def __gt__(self, other: Any) -> bool:
        return self.i > other.i

    def __len__(self) -> int:
        return len(self.text)

    def __repr__(self) -> str:
        return self.text


def _column_property(name: str) -> property:
    """Several times quicker than falling back on `__getattr__`."""
    return property(
        lambda token: (token._instance._columns.get(name) or token._instance._column(name))[token.i]
    )


for _name in _IN_COLUMNS:
    setattr(Token, _name, _column_property(_name))


class Instance:
    """What a rule is given: a document's `tokens`, `words`, `sentences`, spaCy `doc` and earlier votes, and
    never its gold.

    `instance["tokens"]`, `["WISER_LABELS"]` and `["WISER_LINKS"]` work as they do in WISER.

    Args:
        document: The text to vote on.
        analyser: Runs spaCy, if a rule reads what it sets.
        is_training: Whether the document is from the training split.

    Examples:
        >>> [token.is_stop for token in Instance(Document("1", ["the", "rash"])).tokens]
        [True, False]
    """

    def __init__(
        self, document: Document, analyser: Analyser | None = None, is_training: bool = False
    ) -> None:
        self._document = document.replace(spans=None, unaligned_spans=[], metadata={})
        self._is_training = is_training
        self._analyser = analyser or Analyser()
        self._tag_votes: dict[str, list[Span]] = dict(document.tag_votes)
        self._covered_votes: dict[str, list[Span]] = dict(document.covered_votes)
        self._link_votes: dict[str, Links] = dict(document.link_votes)
        self._views: dict[str, Any] = {}
        self._annotations_found: set[str] = set()
        self._columns: dict[str, list[Any]] = {}
        self._rules_read: set[str] = set()
        # Excluded rules, which run only if another reads them. The instances of a shard share it.
        self._deferred: dict[str, Callable[[], None]] = {}
        self._unanswered: list[list[Any]] = []
        self.id = document.id
        self.text = document.text
        self.predicate = document.predicate

    def __len__(self) -> int:
        return len(self._document.tokens)

    def __getitem__(self, key: str) -> Any:
        if key in ("WISER_LABELS", "WISER_LINKS"):
            self._rules_read.add(ALL_RULES)
            self._run_deferred(list(self._deferred))
        # Kept while one rule runs, since WISER's rules look these up once per token.
        if key not in self._views:
            makers = {
                "tokens": lambda: list(self.tokens),
                "text": lambda: self.text,
                "WISER_LABELS": lambda: {rule: self.tags(rule) for rule in self._tag_votes},
                "WISER_LINKS": lambda: {rule: self.links(rule) for rule in self._link_votes},
            }
            if key not in makers:
                raise RuleError(f"an instance has no key {key!r}. {suggest(key, makers)}")
            self._views[key] = makers[key]()
        return self._views[key]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(self._document.tokens)

    @cached_property
    def offsets(self) -> tuple[tuple[int, int], ...]:
        return tuple(self._document.token_offsets)

    @cached_property
    def sentences(self) -> tuple[tuple[int, int], ...]:
        return tuple(self._document.sentences())

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        starts = (start for start, _ in self.offsets)
        return tuple(map(Token, itertools.repeat(self), itertools.count(), self.words, starts))

    @cached_property
    def doc(self) -> "Doc":
        """The spaCy document, analysed by the pipeline."""
        return self._analyser.finished(self._parsed)

    def spans(self, rule: str) -> list[Span]:
        """The votes of a tagging rule or helper that ran earlier."""
        return list(self._votes_of(rule, self._tag_votes))

    def tags(self, rule: str) -> list[str]:
        """An earlier rule's votes, as one tag per token."""
        tags = [ABS] * len(self)
        for start, end, label in self.spans(rule):
            tags[start:end] = [label if label == OUTSIDE else f"I-{label}"] * (end - start)
        return tags

    def links(self, rule: str) -> list[int]:
        """The votes of a linking rule that ran earlier."""
        links = [ABSTAIN] * len(self)
        for vote, positions in zip((SAME, DIFF), self._votes_of(rule, self._link_votes), strict=True):
            for position in positions:
                links[position] = vote
        return links

    def _add_votes(self, rule: str, votes: list[Span] | Links, may_overlap: bool = True) -> None:
        """Of a rule's spans that overlap, the longest is its vote. A nested task reads the others too."""
        if isinstance(votes, Links):
            self._link_votes[rule] = votes
        else:
            self._tag_votes[rule] = longest = without_overlaps(votes) if may_overlap else votes
            if len(longest) < len(votes) and (covered := set(votes) - set(longest)):
                self._covered_votes[rule] = sorted(covered)
        self._views.clear()

    def _run_deferred(self, rules: Iterable[str]) -> None:
        for rule in rules:
            if rule in self._deferred:
                self._deferred.pop(rule)()

    def _leave_unanswered(self, start: int, end: int, reason: str) -> None:
        if self._is_training:
            self._unanswered.append([start, end, reason])

    def _finish(self, document: Document) -> Document:
        """A copy with the votes. Tokens and deferred rules refer back to it, and would delay its freeing."""
        vars(self).pop("tokens", None)
        self._deferred.clear()
        metadata = (
            document.metadata | {UNANSWERED: self._unanswered} if self._unanswered else document.metadata
        )
        return document.replace(
            tag_votes=self._tag_votes,
            covered_votes=self._covered_votes,
            link_votes=self._link_votes,
            metadata=metadata,
        )

    def _matches(self, terms: TermIndex) -> list[Span]:
        """They are looked for once, though a rule asks for each span or pair."""
        if terms not in self._found_terms:
            self._found_terms[terms] = terms.find(self._atoms)
        return self._found_terms[terms]

    @cached_property
    def _found_terms(self) -> dict[TermIndex, list[Span]]:
        return {}

    @cached_property
    def _atoms(self) -> Atoms:
        return Atoms(self.text, self._document.token_offsets)

    @cached_property
    def _running(self) -> Document | None:
        return as_running_text(self._document)

    @cached_property
    def _running_atoms(self) -> Atoms | None:
        return Atoms(self._running.text, self._running.token_offsets) if self._running else None

    @cached_property
    def _parsed(self) -> "Doc":
        return self._analyser.parsed(self._document)

    @cached_property
    def _plain_doc(self) -> "Doc":
        return self._analyser.plain(self._document)

    @cached_property
    def _key(self) -> str:
        return document_key(self._document)

    def _column(self, attribute: str) -> list[Any]:
        if attribute not in self._columns:
            is_known = self._analyser.column(attribute, self._key) is not None
            if not is_known and attribute in WORD_ATTRIBUTES:
                self._analyser.keep_word_columns(self._key, self.words)
            elif not is_known:
                doc = self._doc_with(attribute)
                group = _IN_COLUMNS[attribute]
                others = [
                    name
                    for name in group
                    if name not in _ANNOTATIONS or doc.has_annotation(_ANNOTATIONS[name])
                ]
                self._analyser.keep_columns([attribute, *others], self._key, doc)
            self._columns[attribute] = self._analyser.column(attribute, self._key) or []
        return self._columns[attribute]

    def _doc_with(self, attribute: str) -> "Doc":
        annotation = _ANNOTATIONS.get(attribute)
        if annotation is None:
            return self._plain_doc if attribute.startswith(_LEXICAL) else self.doc
        doc = self.doc if annotation == "ENT_IOB" else self._parsed
        if annotation not in self._annotations_found:
            if not doc.has_annotation(annotation) and self.text.strip():
                raise ConfigError(
                    f"It reads '{attribute}', which the spaCy pipeline '{self._analyser.pipeline}' "
                    f"does not set. Name one that does as 'spacy_model', such as {DEFAULT_PIPELINE} "
                    f"(python -m spacy download {DEFAULT_PIPELINE})."
                )
            self._annotations_found.add(annotation)
        return doc

    def _votes_of(self, rule: str, votes: dict[str, Any]) -> Any:
        self._rules_read.add(rule)
        self._run_deferred([rule])
        if rule not in votes:
            raise RuleError(
                f"it reads the votes of '{rule}', which has not run before it. {suggest(rule, votes)}"
            )
        return votes[rule]
