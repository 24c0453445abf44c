"""A text's gold as claims, so that it takes the same road as answers."""

import itertools
from collections.abc import Iterable, Sequence

from wiser_ext.answers.claimed_structure import relations_in, renamed_structure, structure_in_letters
from wiser_ext.answers.in_force import GOLD, Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.documents.renaming import NewNames, renamed_spans, renamed_types
from wiser_ext.sequences.spans import Span, as_spans
from wiser_ext.sequences.verdict import CheckedTypes, has_overlaps


def gold_claims_on(document: Letters) -> list[Claim]:
    """One for each of the document's annotators, or else one for its plain gold."""

    def claim_of(annotator: str | None, spans: Sequence[Span]) -> Claim:
        marks = marks_of(spans, document.bounds, {})
        given = document.gold_structure.get(annotator)
        structure = given and structure_in_letters(document.bounds, spans, *given)
        return Claim(GOLD, 0, len(document.text), None, marks, annotator, structure=structure)

    claims = [claim_of(annotator, spans) for annotator, spans in document.gold_by_annotator.items()]
    if document.gold is not None and (document.is_curated or not claims):
        claims.append(claim_of(None, document.gold)._replace(is_settled=bool(claims)))
    return claims


def completed_gold(by_document: Sequence[Sequence[Claim]], new_names: NewNames) -> list[list[Claim]]:
    """The claims with their present names, and with what only all of the gold shows.

    That is which types and relation types were looked for, and whether spans may overlap.
    """
    all_claims = list(itertools.chain(*by_document))
    types = types_checked_by({mark[2] for claim in all_claims for mark in claim.marks}, new_names)
    is_nested = any(has_overlaps(claim.marks) for claim in all_claims)
    structures = [claim.structure for claim in all_claims if claim.structure]
    relation_types = {relation.label for said in structures for relation in relations_in(said)}

    def completed(claim: Claim) -> Claim:
        marks = tuple(renamed_spans(as_spans(claim.marks), new_names))
        structure = claim.structure and renamed_structure(claim.structure, relation_types, new_names)
        return claim._replace(types=types, marks=marks, is_nested=is_nested, structure=structure)

    return [list(map(completed, claims)) for claims in by_document]


def types_checked_by(marked: set[str], new_names: NewNames) -> CheckedTypes:
    """Labels that mark nothing at all can only mean that there is nothing, of any type."""
    return frozenset(renamed_types(marked, new_names)) if marked else None


def marks_of(spans: Iterable[Span], bounds: Sequence[int], new_names: NewNames) -> tuple[Span, ...]:
    """Spans of tokens that start at these bounds, counted in letters and with their present names."""
    return tuple(
        Span(bounds[start], bounds[end], label)
        for start, end, label in renamed_spans(spans, new_names)
        if bounds[start] < bounds[end]
    )
