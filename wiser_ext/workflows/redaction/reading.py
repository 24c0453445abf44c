"""What a model makes of texts, reduced to the places that may have to be hidden."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document, Extent
from wiser_ext.learner.held_out import TypeChances, is_word
from wiser_ext.taggers.inference.base import BaseTagger

# A posterior takes kilobytes for each token, so a long text is read in pieces.
_CHARACTERS_AT_ONCE = 50_000
_PLACES_TO_CUT = ("\n\n", "\n", ". ", "。", " ")


class Doubt(NamedTuple):
    """A word that may be in a mention. It counts characters."""

    start: int
    end: int
    type: str
    probability: float


class Reading(NamedTuple):
    mentions: list[Extent]  # The likeliest spans, with those that people have marked.
    words: list[Doubt]


def read(
    tagger: BaseTagger, texts: Sequence[str], chosen: Collection[str], lowest_chance: float
) -> dict[str, Reading]:
    """For each different text, its mentions of the chosen types and its words from this probability on."""
    readings = {text: Reading([], []) for text in texts}
    pieces = ((text, *piece) for text in readings for piece in _pieces(text) if is_word(piece[1]))
    for group in in_groups(pieces, _CHARACTERS_AT_ONCE, lambda piece: len(piece[2])):
        tagged = tagger.predict([piece for _, _, piece in group], marginals=True)
        for (text, shift, _), document in zip(group, tagged, strict=True):
            mentions, words = readings[text]
            for start, end, label in map(document.extent_of, document.predicted_spans or []):
                if label in chosen:
                    mentions.append(Extent(shift + start, shift + end, label))
            words += _likely_words(document, shift, chosen, lowest_chance)
    for text, reading in readings.items():
        if len(text) > _CHARACTERS_AT_ONCE and tagger.answers:
            reading.mentions.extend(mark for mark in _marks_in(text, tagger) if mark.label in chosen)
    return readings


def marked_strings(answers: Located) -> Iterator[tuple[str, str]]:
    """What each person has marked, with its type, also where a colleague differs."""
    for passage, claims in answers.alone(range(len(answers.answers))):
        is_settled = any(claim.is_settled for claim in claims)
        annotators = dict.fromkeys(claim.annotator for claim in claims)
        opinions = [[claim for claim in claims if claim.annotator == name] for name in annotators]
        for opinion in [claims] if is_settled else opinions:
            for span in answers.verdict_of(opinion, Letters.of(passage)).all_spans:
                yield passage.text_of(span), span.label


def _marks_in(text: str, tagger: BaseTagger) -> list[Extent]:
    """An answer knows its document as a whole, and may not be found in a piece of it."""
    (document,) = tagger.answers.settled([tagger.reader.tokenizer.tokenize("", text)])
    return list(map(document.extent_of, document.verdict.all_spans)) if document.verdict else []


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each with its first character's place."""
    cuts = [0]
    while len(text) - cuts[-1] > _CHARACTERS_AT_ONCE:
        latest = cuts[-1] + _CHARACTERS_AT_ONCE
        places = (text.rfind(mark, latest - _CHARACTERS_AT_ONCE // 2, latest) for mark in _PLACES_TO_CUT)
        cuts.append(next((place + 1 for place in places if place >= 0), latest))
    return ((start, text[start:end]) for start, end in itertools.pairwise([*cuts, len(text)]))


def _likely_words(
    document: Document, shift: int, chosen: Collection[str], lowest_chance: float
) -> list[Doubt]:
    if document.posterior is None:
        return []
    types, table = TypeChances.of(document.posterior).only(chosen)
    if not types:
        return []
    chances = table.sum(axis=1)
    tokens = np.flatnonzero(chances >= lowest_chance)
    likely = zip(
        tokens.tolist(), table[tokens].argmax(axis=1).tolist(), chances[tokens].tolist(), strict=True
    )
    offsets = document.token_offsets
    return [
        Doubt(shift + offsets[token][0], shift + offsets[token][1], types[column], chance)
        for token, column, chance in likely
        if is_word(document.tokens[token])
    ]
