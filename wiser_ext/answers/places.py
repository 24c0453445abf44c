"""Where an answer may stand in a text that has changed since it was given."""

import dataclasses
import difflib
from collections.abc import Iterator
from typing import NamedTuple

from wiser_ext.answers.answer import Answer, Place
from wiser_ext.answers.letters import Letters, TextIndex

_NEIGHBOURS, _NEAREST_NEIGHBOURS = 40, 12  # Letters on each side.
_ALL_NEIGHBOURS = 4  # The score of a use that has them all, on both sides.
_DISTINCTIVE = 12  # A sentence of so many letters is known by its words alone.
_LONG_PART = 30
_LIGHT_EDIT = 0.6  # The share of its tokens that an edited passage has to keep.


class Likeness(NamedTuple):
    """How a use of an answer's words resembles its place. The weightiest sign comes first."""

    is_unchanged: int  # It is at the same position in a document with the same letters.
    has_same_name: int
    neighbours: int
    documents_around: int  # They tell apart documents that have no names.
    has_same_id: int
    is_same_use: int  # For a passage that a document repeats along with its neighbours.


class Piece(NamedTuple):
    """Letters that an answer and a document share."""

    in_answer: int
    in_document: int
    length: int


class Match(NamedTuple):
    document: Letters
    pieces: tuple[Piece, ...]  # There are several if the passage itself was edited.
    rank: tuple[int, ...]  # The answer stands at its best matches. An empty rank rules a match out.


def place_of(index: TextIndex, document: Letters, start: int, end: int) -> Place:
    """The place of these letters, with all that will tell it from other uses of them."""
    letters = document.text[start:end]
    uses = index.uses_as_tokens(letters)
    place = Place(
        digest=document.digest,
        start=start,
        before=document.text[max(start - _NEIGHBOURS, 0) : start],
        after=document.text[end : end + _NEIGHBOURS],
        documents_around=(document.previous_digest, document.next_digest),
        use=(sum(other < start for other in uses.get(document, [])), len(uses.get(document, []))),
    )
    rivals = {
        tuple(_likeness(place, document.id, other, starts, number, len(letters)))
        for other, starts in uses.items()
        for number in range(len(starts))
        if (other.digest, other.id, starts[number]) != (document.digest, document.id, start)
    }
    return dataclasses.replace(place, rivals=tuple(sorted(rivals)))


def matches_of(answer: Answer, index: TextIndex) -> Iterator[Match]:
    """Each use of the answer's words."""
    if answer.place is None:
        yield from _matches_without_a_place(answer, index)
        return
    yield from unchanged_matches(answer, index)
    for document, starts in index.uses_as_tokens(answer.letters).items():
        for number, start in enumerate(starts):
            if (document.digest, start) != (answer.place.digest, answer.place.start):
                yield _match(answer, answer.place, document, starts, number)


def unchanged_matches(answer: Answer, index: TextIndex) -> list[Match]:
    """Those in a document that is as it was, whatever its tokens are now. No other match is as good."""
    place = answer.place
    if place is None:
        return []
    matches = []
    for document in index.by_digest.get(place.digest, []):
        if document.text.startswith(answer.letters, place.start):
            starts = sorted({place.start, *index.uses_as_tokens(answer.letters).get(document, [])})
            matches.append(_match(answer, place, document, starts, starts.index(place.start)))
    return matches


def _match(answer: Answer, place: Place, document: Letters, starts: list[int], number: int) -> Match:
    start = starts[number]
    length = len(answer.letters)
    likeness = _likeness(place, answer.document, document, starts, number, length)
    is_sentence = {start, start + length} <= document.sentence_bounds
    is_plausible = _has_support(likeness) or (is_sentence and length >= _DISTINCTIVE)
    is_accepted = is_plausible and _differs_from_all(likeness, place.rivals)
    return Match(document, (Piece(0, start, length),), (1, *likeness) if is_accepted else ())


def edited_match(answer: Answer, index: TextIndex) -> Match | None:
    """A passage much like the answer's, in the same document and between the same neighbours."""
    place = answer.place
    if place is None:
        return None
    document = index.by_id.get(answer.document or "")
    if document is None or document.is_numbered:
        document = index.by_neighbours.get(place.documents_around)
        if document is None or not document.is_numbered:
            return None
    bounds = _between_neighbours(place, document, longest=2 * len(answer.letters) + _NEIGHBOURS)
    if bounds is None:
        return None
    first, last = document.tokens_touching(*bounds)
    matcher = difflib.SequenceMatcher(
        None, answer.passage.tokens, document.tokens[first:last], autojunk=False
    )
    if matcher.ratio() < _LIGHT_EDIT:
        return None
    pieces = [
        Piece(
            in_answer=answer.letter_bounds[block.a],
            in_document=document.bounds[first + block.b],
            length=answer.letter_bounds[block.a + block.size] - answer.letter_bounds[block.a],
        )
        for block in matcher.get_matching_blocks()
    ]
    return Match(document, tuple(piece for piece in pieces if piece.length), (0,))


def _between_neighbours(place: Place, document: Letters, longest: int) -> tuple[int, int] | None:
    text = document.text
    if len(place.before) < _NEIGHBOURS:  # It stood near the document's start.
        start = len(place.before) if text.startswith(place.before) else None
    else:
        start = text.find(place.before) + _NEIGHBOURS if text.count(place.before) == 1 else None
    if start is None:
        return None
    end = text.find(place.after, start) if place.after else len(text)
    return (start, end) if 0 < end - start <= longest else None


def _matches_without_a_place(answer: Answer, index: TextIndex) -> Iterator[Match]:
    """Such a line answers whole sentences.

    The page of an earlier release wrote some too. Since then, ids and the ends of sentences may have changed.
    """
    length = len(answer.letters)
    is_from_the_page = "chosen" in answer.notes
    sentences = list(index.sentences_that_are(answer.letters))
    for document, start in sentences:
        is_in_its_document = answer.document in (None, document.id)
        rank = (1, int(is_in_its_document)) if is_in_its_document or is_from_the_page else ()
        yield Match(document, (Piece(0, start, length),), rank)
    if is_from_the_page and not sentences and length >= _LONG_PART:
        for document, starts in index.uses_as_tokens(answer.letters).items():
            for start in starts:
                yield Match(document, (Piece(0, start, length),), (0, int(answer.document == document.id)))


def _likeness(
    place: Place, document_id: str | None, document: Letters, starts: list[int], number: int, length: int
) -> Likeness:
    """Of the use with this number, among those that start at `starts`."""
    start = starts[number]
    before = document.text[max(start - _NEIGHBOURS, 0) : start]
    after = document.text[start + length : start + length + _NEIGHBOURS]
    neighbours = _side_score(place.before[::-1], before[::-1]) + _side_score(place.after, after)
    previous_digest, next_digest = place.documents_around
    around = (previous_digest == document.previous_digest) + (next_digest == document.next_digest)
    is_repeated = len(starts) > 1 and neighbours == _ALL_NEIGHBOURS
    return Likeness(
        is_unchanged=int(document.digest == place.digest and start == place.start),
        has_same_name=int(document.id == document_id and not document.is_numbered),
        neighbours=neighbours,
        documents_around=around if document.is_numbered else 0,
        has_same_id=int(document.id == document_id),
        is_same_use=int(is_repeated and (number, len(starts)) == place.use),
    )


def _side_score(then: str, now: str) -> int:
    """2 for the same letters, 1 for the same nearest ones or the document's edge, and otherwise 0."""
    if then and now.startswith(then):
        return 2
    return int(then[:_NEAREST_NEIGHBOURS] == now[:_NEAREST_NEIGHBOURS])


def _has_support(likeness: Likeness) -> bool:
    is_in_its_document = likeness.is_unchanged or likeness.has_same_name or likeness.documents_around == 2
    return bool(is_in_its_document) or likeness.neighbours >= 2


def _differs_from_all(likeness: Likeness, rivals: tuple[tuple[int, ...], ...]) -> bool:
    """A use that is no more like the place than another use was then may well be that other one."""
    return all(any(own > other for own, other in zip(likeness, rival, strict=False)) for rival in rivals)
