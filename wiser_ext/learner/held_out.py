"""A model's probabilities on answers that it had not seen. They are numbers only, so a shared model has them.

`wiser redact` chooses its threshold on them, for any choice of types.
"""

import functools
import itertools
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.rules.built_in.identifiers import find_identifiers
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, split_tag

FORMAT = Format("wiser held-out answers", 1)
HELD_OUT_FILE = "held_out.json"
NO_ANSWER = -1

_SHARE_WORTH_KEEPING = 0.05  # A type with less of a word's probability is not stored by its name.


class Word(NamedTuple):
    """A token with a letter or a digit."""

    chance: float  # That it is in an entity of any type.
    by_type: Mapping[str, float]  # The larger parts of that.
    is_identifier: bool = False  # Whether it is in a mail address or the like, which a built-in rule finds.


class Mention(NamedTuple):
    """A span that a person marked. It counts words."""

    start: int
    end: int
    type: str
    # A model that learned from another's labels is not credited with more than that one had.
    ceiling: float = 1.0


class HeldOutSentence(NamedTuple):
    answer: int  # The number of the answer on it.
    document: int  # Sentences of one document have the same number.
    words: Sequence[Word]
    mentions: Sequence[Mention]

    def lowest_chance(self, mention: Mention) -> float:
        """The highest threshold that hides all of the mention, if every type is chosen."""
        return min(mention.ceiling, *(word.chance for word in self.words[mention.start : mention.end]))


class Judged(NamedTuple):
    """A sentence whose `spans` are right, with the posterior of a model that had not seen it."""

    sentence: Document
    document: Hashable
    answer: int = NO_ANSWER

    @classmethod
    def of_answer(cls, answered: AnsweredSentence, posterior: Posterior | None) -> "Judged":
        return cls(
            answered.as_drawn.replace(posterior=posterior), answered.letters or answered, answered.answer
        )


@dataclass(frozen=True)
class HeldOut:
    sentences: Sequence[HeldOutSentence] = ()

    def __bool__(self) -> bool:
        return bool(self.sentences)

    def __add__(self, other: "HeldOut") -> "HeldOut":
        first_free = 1 + max((sentence.document for sentence in self.sentences), default=-1)
        added = [sentence._replace(document=first_free + sentence.document) for sentence in other.sentences]
        return HeldOut([*self.sentences, *added])

    @classmethod
    def of(cls, judged: Iterable[Judged]) -> "HeldOut":
        numbers: dict[Hashable, int] = {}
        return cls(
            [
                HeldOutSentence(answer, numbers.setdefault(document, len(numbers)), *_in_words(sentence))
                for sentence, document, answer in judged
            ]
        )

    @property
    def word_chances(self) -> list[float]:
        return [word.chance for sentence in self.sentences for word in sentence.words]

    @property
    def mention_chances(self) -> dict[tuple[int, int, int], float]:
        """For each mention, by its answer, its sentence's length and its number, its lowest probability."""
        return {
            (sentence.answer, len(sentence.words), number): sentence.lowest_chance(mention)
            for sentence in self.sentences
            for number, mention in enumerate(sentence.mentions)
        }

    def capped(self, ceilings: Iterable[float]) -> "HeldOut":
        """With one more ceiling for each mention, in their order."""
        in_order = iter(ceilings)

        def lowered(mention: Mention) -> Mention:
            return mention._replace(ceiling=min(mention.ceiling, next(in_order)))

        return HeldOut(
            [sentence._replace(mentions=list(map(lowered, sentence.mentions))) for sentence in self.sentences]
        )

    def capped_by(self, teachers: "HeldOut") -> "HeldOut":
        """For a model whose teacher had seen these answers, and may have passed on what it learned there."""
        known = (
            teachers.rescaled(teachers.word_chances, self.word_chances).mention_chances if teachers else {}
        )
        return self.capped(
            known.get((sentence.answer, len(sentence.words), number), 1.0)
            for sentence in self.sentences
            for number in range(len(sentence.mentions))
        )

    def rescaled(self, ours: Sequence[float], theirs: Sequence[float]) -> "HeldOut":
        """On the scale of another model, such that a threshold hides as many words with either.

        `ours` and `theirs` are what the two models make of the words of one text.
        """
        if not (len(ours) and len(theirs)):
            return HeldOut()
        our_ranked = np.sort(ours)
        their_ranked = np.quantile(theirs, np.linspace(0, 1, len(ours)))

        def scaled(chance: float) -> float:
            next_lower = max(int(np.searchsorted(our_ranked, chance)) - 1, 0)
            return _rounded(their_ranked[next_lower]) if chance else 0.0

        def scaled_word(word: Word) -> Word:
            chance = scaled(word.chance)
            parts = word.by_type.items() if chance else ()
            by_type = {name: _rounded(chance * part / word.chance) for name, part in parts}
            return word._replace(chance=chance, by_type=by_type)

        return HeldOut(
            [
                sentence._replace(
                    words=list(map(scaled_word, sentence.words)),
                    mentions=[
                        mention._replace(ceiling=scaled(mention.ceiling)) for mention in sentence.mentions
                    ],
                )
                for sentence in self.sentences
            ]
        )

    def stored(self) -> dict[str, Any]:
        return FORMAT.stamp() | {"sentences": self.sentences}

    @classmethod
    def restored(cls, content: Any, path: object) -> "HeldOut":
        """Takes back what `stored` gave. None stands for no answers."""
        if content is None:
            return cls()
        FORMAT.verify(content, path)
        try:
            return cls(
                [
                    HeldOutSentence(
                        answer, document, [Word(*word) for word in words], [Mention(*span) for span in spans]
                    )
                    for answer, document, words, spans in content["sentences"]
                ]
            )
        except (LookupError, TypeError, ValueError) as error:
            raise DataError(f"{path} is damaged ({error}). Restore it, or make it again.") from None

    def save(self, folder: Path) -> None:
        if self:
            write_json(folder / HELD_OUT_FILE, self.stored(), indent=None)

    @classmethod
    def load(cls, folder: Path) -> "HeldOut":
        path = folder / HELD_OUT_FILE
        return cls.restored(read_json(path) if path.exists() else None, path)


class TypeChances(NamedTuple):
    """For each token, the probability of being in an entity of each type."""

    types: list[str]
    table: Floats  # (tokens, types)

    @classmethod
    def of(cls, posterior: Posterior) -> "TypeChances":
        types, membership = _membership(tuple(posterior.labels))
        return cls(types, posterior.unary @ membership)

    def only(self, chosen: Collection[str]) -> "TypeChances":
        columns = [column for column, name in enumerate(self.types) if name in chosen]
        return TypeChances([self.types[column] for column in columns], self.table[:, columns])


def is_word(token: str) -> bool:
    return token.isalnum() or any(map(str.isalnum, token))


def word_chances(tokens: Sequence[str], posterior: Posterior) -> list[float]:
    """For each word among the tokens, the probability of being in an entity."""
    chances = TypeChances.of(posterior).table.sum(axis=1).tolist()
    return list(itertools.compress(chances, map(is_word, tokens)))


@functools.lru_cache(8)
def _membership(tags: tuple[str, ...]) -> tuple[list[str], Floats]:
    """The types, and (tags, types) which of them each tag is of."""
    types_of_tags = [split_tag(tag)[1] for tag in tags]
    types = [name for name in dict.fromkeys(types_of_tags) if name != OUTSIDE]
    return types, (np.array(types_of_tags)[:, None] == np.array(types, str)).astype(float)


def _in_words(sentence: Document) -> tuple[list[Word], list[Mention]]:
    assert sentence.posterior is not None
    chances = TypeChances.of(sentence.posterior)
    in_identifier = np.zeros(len(sentence.tokens), bool)
    offsets = sentence.token_offsets
    for start, end, _ in find_identifiers(sentence.text, ()):
        for token in range(*tokens_touching(offsets, start, end)):
            in_identifier[token] = start <= offsets[token][0] and offsets[token][1] <= end
    are_words = list(map(is_word, sentence.tokens))
    words = []
    for token in np.flatnonzero(are_words).tolist():
        row = chances.table[token]
        larger = np.flatnonzero(row > _SHARE_WORTH_KEEPING * row.sum()).tolist()
        by_type = {chances.types[column]: _rounded(row[column]) for column in larger}
        words.append(Word(_rounded(row.sum()), by_type, bool(in_identifier[token])))
    words_before = np.r_[0, np.cumsum(are_words)].tolist()
    mentions = [
        Mention(words_before[start], words_before[end], label)
        for start, end, label in sentence.spans or []
        if words_before[start] < words_before[end]
    ]
    return words, mentions


def _rounded(chance: float) -> float:
    """To four digits, and downwards, so that a threshold at this value would still hide the word."""
    return float(f"{0.9994 * chance:.4g}")
