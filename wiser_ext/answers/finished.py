"""Whether a document is finished, and its gold once it is."""

import bisect
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from wiser_ext.answers.differences import UNCHECKED, Pieces, unsettled_differences
from wiser_ext.answers.in_force import GOLD, Claim
from wiser_ext.answers.letters import Letters, characters_of
from wiser_ext.answers.schema import Schema
from wiser_ext.documents.document import (
    ANNOTATORS,
    ANNOTATORS_STRUCTURE,
    CURATED,
    UNANSWERED,
    Document,
    Extent,
    GoldRelation,
)
from wiser_ext.documents.left_out import LEFT_OUT
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.sequences.relations import Relation
from wiser_ext.sequences.spans import Span, as_spans
from wiser_ext.sequences.verdict import includes


class Progress(NamedTuple):
    """What keeps a document from being finished."""

    is_begun: bool
    has_unanswered_words: bool
    # The types that some of its answered words were not checked for, and such attributes and relations.
    unchecked_types: frozenset[str]
    unsettled: int  # The places where colleagues differ.

    @property
    def is_finished(self) -> bool:
        return self.is_begun and not (self.has_unanswered_words or self.unchecked_types or self.unsettled)


def progress_of(
    claims: Sequence[Claim], document: Letters, types: Collection[str], schema: Schema
) -> Progress:
    """A document is finished when all its words are answered for all `types`, and no difference is open.

    One answer on the whole document does that, and so does an answer on each sentence that has words.
    The schema's attributes and relations have to be checked too.
    """
    pieces = Pieces(document, claims)
    checked_in_words = {
        checked
        for (start, end), checked in zip(pieces.ranges, pieces.checked_types(claims), strict=True)
        if any(map(str.isalnum, document.text[start:end]))
    }
    answered = checked_in_words - {UNCHECKED}
    return Progress(
        is_begun=bool(claims),
        has_unanswered_words=UNCHECKED in checked_in_words,
        unchecked_types=frozenset(
            name for name in types for checked in answered if not includes(checked, name)
        ).union(_unchecked_structure(claims, pieces, document, schema)),
        unsettled=len(unsettled_differences(claims, document)),
    )


def _unchecked_structure(
    claims: Sequence[Claim], pieces: Pieces, document: Letters, schema: Schema
) -> Iterator[str]:
    """The attributes that a person's mark lacks, and the relations that are open within a sentence.

    Gold may leave an attribute open, and is written as it was given.
    """
    if not (claims and schema.has_structure):
        return
    # What colleagues differ on is not unchecked, so here they count as one person.
    verdict = pieces.in_force([claim._replace(annotator=None) for claim in claims])
    by_people = {mark for claim in claims if claim.answer != GOLD for mark in claim.marks}
    marks = verdict.all_spans
    for mark in by_people.intersection(marks):
        yield from schema.attributes_of(mark[2]).keys() - verdict.attributes.get(Span(*mark), {}).keys()
    bounds = sorted(document.sentence_bounds)
    for _, in_sentence in itertools.groupby(marks, lambda mark: bisect.bisect_right(bounds, mark.start)):
        pairs = list(itertools.permutations(in_sentence, 2))
        for relation in schema.active_relations:
            candidates = (
                Relation(head, tail, relation.name) for head, tail in pairs if relation.fits(head, tail)
            )
            if not all(map(verdict.has_checked_relation, candidates)):
                yield relation.name


def as_gold(document: Document, letters: Letters, claims: Sequence[Claim]) -> Document:
    """The document with what is in force as its gold. Its tokens are cut where a mark needs that."""
    verdict = Pieces(letters, claims).in_force(claims)
    extents = {
        mark: Extent(*characters_of(document, letters, mark.start, mark.end), mark.label)
        for mark in verdict.all_spans
    }
    mentions = set(as_spans(extents.values()))
    relations = [GoldRelation(extents[head], extents[tail], label) for head, tail, label in verdict.relations]
    dropped_keys = (ANNOTATORS, ANNOTATORS_STRUCTURE, CURATED, UNANSWERED, LEFT_OUT)
    bare = Document(
        document.id,
        document.tokens,
        document.text,
        document.token_offsets,
        document.sentence_starts,
        metadata={key: value for key, value in document.metadata.items() if key not in dropped_keys},
        predicate=document.predicate,
        gold_ids=[gold_id for gold_id in document.gold_ids if gold_id[:3] in mentions],
        gold_attributes={extents[mark]: attributes for mark, attributes in verdict.attributes.items()},
        gold_relations=relations if verdict.relation_ranges else None,
    )
    cut = with_cuts(bare, (bound for mention in mentions for bound in mention[:2]))
    spans = sorted(in_tokens(mentions, cut.token_offsets))
    return cut.replace(spans=spans).without_breaks_in(spans)
