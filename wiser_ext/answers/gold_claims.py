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
    """One for each of the document's annotators, or else one for its plain gold.

    They share the attributes and relations of the plain gold, as a document keeps none for each annotator.
    """
    by_annotator = document.gold_by_annotator or ({} if document.gold is None else {None: document.gold})
    claims = [
        Claim(GOLD, 0, len(document.text), None, marks_of(spans, document.bounds, {}), annotator)
        for annotator, spans in by_annotator.items()
    ]
    if document.is_curated and document.gold_by_annotator and document.gold is not None:
        marks = marks_of(document.gold, document.bounds, {})
        claims.append(Claim(GOLD, 0, len(document.text), None, marks, is_settled=True))
    if not document.gold_attributes and document.gold_relations is None:
        return claims
    said = structure_in_letters(
        document.bounds, document.gold or [], document.gold_attributes, document.gold_relations
    )
    return [claim._replace(structure=said) for claim in claims]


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
