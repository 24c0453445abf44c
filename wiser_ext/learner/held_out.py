"""A model's probabilities on answers that it had not seen. They are numbers only, so a shared model has them.

`wiser redact` chooses its threshold on them, for any choice of types.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag

FORMAT = Format("wiser held-out answers", 1)
HELD_OUT_FILE = "held_out.json"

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


@dataclass(frozen=True)
class HeldOut:
    sentences: Sequence[HeldOutSentence] = ()

    def __bool__(self) -> bool:
        return bool(self.sentences)

    @classmethod
    def of(cls, answers: Sequence[AnsweredSentence], chances: Iterable["TypeChances"]) -> "HeldOut":
        """From answers, and from a model's probabilities for the tokens of each."""
        documents: dict[object, int] = {}
        sentences = []
        for answered, of_sentence in zip(answers, chances, strict=True):
            document = documents.setdefault(answered.letters or answered, len(documents))
            sentence = answered.sentence
            marked = answered.of_drawn_types(
                sentence.verdict.all_spans if sentence.verdict else sentence.spans or []
            )
            sentences.append(_held_out_sentence(answered.answer, document, sentence, marked, of_sentence))
        return cls(sentences)

    def capped_by(self, teachers: "HeldOut") -> "HeldOut":
        """For a model whose teacher had seen these answers, and may have passed on what it learned there."""
        ceilings = {
            (sentence.answer, number): sentence.lowest_chance(mention)
            for sentence in teachers.sentences
            for number, mention in enumerate(sentence.mentions)
        }
        capped = []
        for sentence in self.sentences:
            mentions = [
                mention._replace(ceiling=ceilings.get((sentence.answer, number), 1.0))
                for number, mention in enumerate(sentence.mentions)
            ]
            capped.append(sentence._replace(mentions=mentions))
        return HeldOut(capped)

    def rescaled(self, scale: Callable[[float], float]) -> "HeldOut":
        """With each probability on another model's scale."""

        def scaled_word(word: Word) -> Word:
            chance = scale(word.chance)
            by_type = {name: _rounded(chance * part / word.chance) for name, part in word.by_type.items()}
            return word._replace(chance=_rounded(chance), by_type=by_type)

        def scaled_mention(mention: Mention) -> Mention:
            return (
                mention._replace(ceiling=_rounded(scale(mention.ceiling))) if mention.ceiling < 1 else mention
            )

        return HeldOut(
            [
                sentence._replace(
                    words=list(map(scaled_word, sentence.words)),
                    mentions=list(map(scaled_mention, sentence.mentions)),
                )
                for sentence in self.sentences
            ]
        )

    def stored(self) -> dict[str, Any]:
        return FORMAT.stamp() | dataclasses.asdict(self)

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
    def of_tags(cls, tags: Sequence[str], unary: np.ndarray) -> "TypeChances":
        """From (tokens, tags) marginals."""
        types_of_tags = [split_tag(tag)[1] for tag in tags]
        types = [name for name in dict.fromkeys(types_of_tags) if name != OUTSIDE]
        membership = np.array(types_of_tags)[:, None] == np.array(types, str)
        return cls(types, unary @ membership.astype(float))

    def only(self, chosen: Collection[str]) -> "TypeChances":
        columns = [column for column, name in enumerate(self.types) if name in chosen]
        return TypeChances([self.types[column] for column in columns], self.table[:, columns])


def is_word(token: str) -> bool:
    return token.isalnum() or any(map(str.isalnum, token))


def _held_out_sentence(
    answer: int, document: int, sentence: Document, marked: Iterable[Span], chances: TypeChances
) -> HeldOutSentence:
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
    mentions = [Mention(words_before[start], words_before[end], label) for start, end, label in marked]
    return HeldOutSentence(
        answer, document, words, [mention for mention in mentions if mention.start < mention.end]
    )


def _rounded(chance: float) -> float:
    """To three digits, and downwards, so that a threshold at this value would still hide the word."""
    return float(f"{0.994 * chance:.3g}")
