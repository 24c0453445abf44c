"""One text with everything that is known about it."""

import bisect
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.documents.display import document_html
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.relations import Attributes, PredictedRelation, Relation
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.verdict import Verdict

# Joins the types of a vote for several, as in "PER|ORG".
TYPE_SEPARATOR = "|"
LARGEST_OFFSET = 2**31 - 1  # That a dataset can store.
# A key of the metadata: `[start, end, reason]` for tokens that a model or a person was to label, and has not.
UNANSWERED = "wiser_unanswered"
FAILED, UNASKED = "failed", "unasked"
# A key of the metadata: for each person who has labelled the text, their `[start, end, type]` in characters.
ANNOTATORS = "wiser_annotators"
# A key of the metadata: each such person's `gold_attributes` and `gold_relations`, if anyone gave some.
ANNOTATORS_STRUCTURE = "wiser_annotators_structure"
# A key of the metadata: it is true if the plain gold settles what those people differ on.
CURATED = "wiser_curated"
# A key of the metadata: the gold's `[head, tail, type]` between concepts, which hold for the whole text.
CONCEPT_RELATIONS = "wiser_concept_relations"
_OUR_KEYS = (UNANSWERED, ANNOTATORS, ANNOTATORS_STRUCTURE, CURATED, CONCEPT_RELATIONS)


class Links(NamedTuple):
    """A linking rule's votes. Position `i` is the pair of tokens `i - 1` and `i`."""

    same: list[int]
    diff: list[int]


class GoldId(NamedTuple):
    """The concept of a gold mention. It counts characters, so it still holds when tokens are cut further."""

    start: int
    end: int
    label: str
    concept: str


class Extent(NamedTuple):
    """A typed range of characters. Unlike a span, it still holds when tokens are cut further."""

    start: int
    end: int
    label: str


class GoldRelation(NamedTuple):
    """A typed link from one gold mention to another."""

    head: Extent
    tail: Extent
    label: str


@dataclass
class Document:
    """One text, with its gold, votes and predictions. Spans count tokens, with the end excluded.

    Args:
        id: Names it in messages and outputs.
        tokens: Its words.
        text: What the tokens were cut from. Without it, they are joined by spaces.
        token_offsets: Each token's range of characters. Without them, the tokens are looked for in `text`.
        sentence_starts: The first token of each sentence.
        spans: Gold, which may overlap. None is unlabelled, and `[]` is no entities.
        unaligned_spans: Gold that the tokens cannot express, in characters.
        tag_votes: Each tagging rule's spans.
        link_votes: Each linking rule's SAME and DIFF positions.
        posterior: Marginals over tags, with `labels`, `unary` and `pairwise`.
        predicted_spans: The most probable spans, which may overlap.
        predicted_confidences: The probability of each.
        metadata: The record's other keys, which are written back as given.
        predicate: The token whose semantic roles the spans are.
        predicted_ids: Each predicted span's concept, or None. Empty if the dictionaries had no ids.
        splittable: Whether the tokens are our own guess, which a rule's match may cut further.
        predicted_checked: Whether a person marked each predicted span. Empty if the model knows no answers.
        verdict: What people have settled about its tokens. It is not stored.
        gold_ids: The concepts of the gold mentions that have one, as (start, end, type, id) in characters.
        gold_attributes: Those of the gold mentions that have any, by (start, end, type) in characters.
        gold_relations: Each (head, tail, type) between gold mentions. None is unlabelled, and `[]` is none.
        predicted_attributes: Each predicted span's attributes. Empty if the model knows none.
        predicted_relations: Each (head, tail, type, confidence), with places in `predicted_spans`. None if
            the model knows no relations.
        predicted_values: Each predicted span's date, sum, number or quantity, or None. It may be empty.
        covered_votes: For a rule whose spans overlap, those that gave way to a longer one in `tag_votes`.

    Examples:
        >>> document = Document("1", ["She", "takes", "aspirin"], spans=[Span(2, 3, "Drug")])
        >>> document.character_range(document.spans[0])
        (10, 17)
    """

    id: str
    tokens: list[str]
    text: str = ""
    token_offsets: list[tuple[int, int]] = field(default_factory=list)
    sentence_starts: list[int] = field(default_factory=list)
    spans: list[Span] | None = None
    unaligned_spans: list[Span] = field(default_factory=list)
    tag_votes: dict[str, list[Span]] = field(default_factory=dict)
    link_votes: dict[str, Links] = field(default_factory=dict)
    posterior: Posterior | None = None
    predicted_spans: list[Span] | None = None
    predicted_confidences: list[float] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    predicate: int | None = None
    predicted_ids: list[str | None] = field(default_factory=list)
    splittable: bool = field(default=False, compare=False, repr=False)
    predicted_checked: list[bool] = field(default_factory=list)
    verdict: Verdict | None = field(default=None, compare=False, repr=False)
    gold_ids: list[GoldId] = field(default_factory=list)
    gold_attributes: dict[Extent, Attributes] = field(default_factory=dict)
    gold_relations: list[GoldRelation] | None = None
    predicted_attributes: list[Attributes] = field(default_factory=list)
    predicted_relations: list[PredictedRelation] | None = None
    predicted_values: list[Any] = field(default_factory=list)
    covered_votes: dict[str, list[Span]] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.tokens and not self.token_offsets:
            self.token_offsets = _find_tokens(self.tokens, self.text) if self.text else _joined(self.tokens)
            self.text = self.text or " ".join(self.tokens)
        self.sentence_starts = sorted({0, *self.sentence_starts}) if self.tokens else []

    @property
    def shown_spans(self) -> list[Span] | None:
        """For a format with one set of spans: the prediction where there is one, or else the gold."""
        return self.spans if self.predicted_spans is None else self.predicted_spans

    @property
    def shown_relations(self) -> list[GoldRelation] | list[PredictedRelation] | None:
        """Those of `shown_spans`."""
        return self.gold_relations if self.predicted_spans is None else self.predicted_relations

    @property
    def source_columns(self) -> dict[str, Any]:
        """The metadata, with a table's other columns each under its own name."""
        columns = self.metadata.get("columns")
        given = {key: value for key, value in self.metadata.items() if key not in _OUR_KEYS}
        if not isinstance(columns, dict):
            return given
        return {key: value for key, value in given.items() if key != "columns"} | columns

    @property
    def ids_by_span(self) -> dict[Span, str]:
        """Of the predicted spans that have a concept."""
        return {
            span: id for span, id in zip(self.predicted_spans or [], self.predicted_ids, strict=False) if id
        }

    def replace(self, **changes: Any) -> "Document":
        """A copy with other values in these fields."""
        if "predicted_spans" in changes:
            changes.setdefault("predicted_ids", [])
            changes.setdefault("predicted_checked", [])
            changes.setdefault("predicted_attributes", [])
            changes.setdefault("predicted_relations", None)
            changes.setdefault("predicted_values", [])
        if self.covered_votes and "tag_votes" in changes:
            covered = {
                rule: spans for rule, spans in self.covered_votes.items() if changes["tag_votes"].get(rule)
            }
            changes.setdefault("covered_votes", covered)
        if "spans" in changes and changes["spans"] is None:
            changes.setdefault("gold_ids", [])
            changes.setdefault("gold_attributes", {})
            changes.setdefault("gold_relations", None)
        if unknown := changes.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"A document has no field {min(unknown)!r}.")
        # `dataclasses.replace` would take as long as a student's network does for a sentence.
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        copy.__post_init__()
        return copy

    def unlabelled_ranges(self) -> list[tuple[int, int]]:
        """Where no vote does not mean no entity: a voter failed, or was not asked and no rule stepped in."""
        voted = [span for spans in self.tag_votes.values() for span in spans if span.label != OUTSIDE]
        return [
            (start, end)
            for start, end, reason in self.metadata.get(UNANSWERED, [])
            if reason == FAILED or not any(span.start < end and start < span.end for span in voted)
        ]

    def without_votes(self, rules: Collection[str]) -> "Document":
        return self.replace(
            tag_votes={rule: votes for rule, votes in self.tag_votes.items() if rule not in rules},
            link_votes={rule: votes for rule, votes in self.link_votes.items() if rule not in rules},
        )

    def without_breaks_in(self, spans: Iterable[Span]) -> "Document":
        """A copy in which no sentence starts inside one of these spans."""
        inside = {position for start, end, _ in spans for position in range(start + 1, end)}
        return self.replace(sentence_starts=[start for start in self.sentence_starts if start not in inside])

    def _repr_html_(self) -> str:
        return document_html(self)

    def sentences(self) -> list[tuple[int, int]]:
        """The first token and the end of each sentence."""
        return list(itertools.pairwise([*self.sentence_starts, len(self.tokens)]))

    def start_sentence_at(self, character: int) -> None:
        position = bisect.bisect_left(self.token_offsets, (character, 0))
        if position < len(self.tokens):
            self.sentence_starts = sorted({*self.sentence_starts, position})

    def character_range(self, span: Span) -> tuple[int, int]:
        return self.token_offsets[span.start][0], self.token_offsets[span.end - 1][1]

    def extent_of(self, span: Span) -> Extent:
        return Extent(*self.character_range(span), span.label)

    def text_of(self, span: Span) -> str:
        start, end = self.character_range(span)
        return self.text[start:end]


def verdict_on(document: Document) -> Verdict:
    """What is settled about a labelled document. Plain gold settles all of it."""
    return document.verdict or verdict_of_gold(document)


def verdict_of_gold(document: Document) -> Verdict:
    """What the gold says of the tokens. That leaves out unaligned mentions, and their relations."""
    gold = document.spans or []
    if not document.gold_attributes and document.gold_relations is None:
        return Verdict.complete(gold, len(document.tokens))
    spans = {document.extent_of(span): span for span in gold}
    attributes = {
        spans[extent]: chosen for extent, chosen in document.gold_attributes.items() if extent in spans
    }
    relations = [
        Relation(spans[head], spans[tail], label)
        for head, tail, label in document.gold_relations or []
        if head in spans and tail in spans
    ]
    return Verdict.complete(
        gold, len(document.tokens), attributes, None if document.gold_relations is None else relations
    )


def _joined(tokens: list[str]) -> list[tuple[int, int]]:
    lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
    ends = (lengths + 1).cumsum() - 1
    return list(zip((ends - lengths).tolist(), ends.tolist(), strict=True))


def _find_tokens(tokens: list[str], text: str) -> list[tuple[int, int]]:
    offsets = []
    end = 0
    for index, token in enumerate(tokens):
        start = text.find(token, end)
        if start < 0:
            raise ValueError(
                f"token {index}, {token!r}, is not in 'text' after character {end}. "
                "Give 'token_offsets', or leave 'text' out."
            )
        end = start + len(token)
        offsets.append((start, end))
    return offsets
