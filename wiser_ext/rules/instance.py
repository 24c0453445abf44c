"""What a rule is given: a document's tokens and the votes so far, and never its gold."""

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wiser_ext.core.errors import ConfigError, RuleError, suggest
from wiser_ext.core.spans import OUTSIDE, Span
from wiser_ext.data.document import Document, Links
from wiser_ext.rules.analysis import DEFAULT_PIPELINE, Analyser
from wiser_ext.rules.term_index import Atom, atoms_of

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
        value = getattr(self._instance._doc_with(name)[self.i], name)
        if isinstance(value, str | int):
            setattr(self, name, value)
        return value

    def __len__(self) -> int:
        return len(self.text)

    def __repr__(self) -> str:
        return self.text


class Instance:
    """`instance["tokens"]`, `["WISER_LABELS"]` and `["WISER_LINKS"]` work as they do in WISER."""

    def __init__(self, document: Document, analyser: Analyser | None = None) -> None:
        self._document = Document(
            document.id, document.tokens, document.text, document.token_offsets, document.sentence_starts
        )
        self._analyser = analyser or Analyser()
        self._tag_votes: dict[str, list[Span]] = dict(document.tag_votes)
        self._link_votes: dict[str, Links] = dict(document.link_votes)
        self._views: dict[str, Any] = {}
        self._annotations_found: set[str] = set()
        self.id = document.id
        self.text = document.text
        self.predicate = document.predicate
        self.words = tuple(document.tokens)
        self.offsets = tuple(document.token_offsets)
        self.sentences = tuple(document.sentences())

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, key: str) -> Any:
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
    def tokens(self) -> tuple[Token, ...]:
        starts = (start for start, _ in self.offsets)
        return tuple(map(Token, itertools.repeat(self), itertools.count(), self.words, starts))

    @cached_property
    def doc(self) -> "Doc":
        """The spaCy document, analysed by the pipeline."""
        return self._analyser.analysed(self._document)

    def spans(self, rule: str) -> list[Span]:
        """The votes of a tagging rule or helper that ran earlier."""
        return list(self._votes_of(rule, self._tag_votes))

    def tags(self, rule: str) -> list[str]:
        """The same, as one tag per token."""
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

    def _add_votes(self, rule: str, votes: list[Span] | Links) -> None:
        if isinstance(votes, Links):
            self._link_votes[rule] = votes
        else:
            self._tag_votes[rule] = votes
        self._views.clear()

    @cached_property
    def _atoms(self) -> list[Atom]:
        return atoms_of(self.text, self.offsets)

    @cached_property
    def _plain_doc(self) -> "Doc":
        return self._analyser.plain(self._document)

    def _doc_with(self, attribute: str) -> "Doc":
        annotation = _ANNOTATIONS.get(attribute)
        if annotation is None:
            return self._plain_doc if attribute.startswith(_LEXICAL) else self.doc
        if annotation not in self._annotations_found:
            if not self.doc.has_annotation(annotation) and self.text.strip():
                raise ConfigError(
                    f"It reads '{attribute}', which the spaCy pipeline '{self._analyser.pipeline}' "
                    f"does not set. Name one that does as 'spacy_model', such as {DEFAULT_PIPELINE} "
                    f"(python -m spacy download {DEFAULT_PIPELINE})."
                )
            self._annotations_found.add(annotation)
        return self.doc

    def _votes_of(self, rule: str, votes: dict[str, Any]) -> Any:
        if rule not in votes:
            raise RuleError(
                f"it reads the votes of '{rule}', which has not run before it. {suggest(rule, votes)}"
            )
        return votes[rule]
