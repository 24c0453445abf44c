"""Phrases with words that the text lacks, on which the teacher shows what its transformer knows of them."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.encoders.word_pieces import texts_of_pieces
from wiser_ext.taggers.students.lessons import Lesson

_WORD = re.compile(r"\w+")
_FEWEST_LETTERS = 3
_MOST_NEW_WORDS = 2500
_NEW_WORDS_PER_LESSON = 4
_MOST_MARKED_WORDS = 3000
_WORDS_AT_ONCE = 10_000
_CHARACTERS_AROUND = 25


class _Use(NamedTuple):
    """The text on either side of a word in a mention."""

    before: str
    after: str


def with_new_words(lessons: Sequence[Lesson], encoder: tuple[Any, Any] | None) -> list[Draft]:
    """Each is a word of the encoder's vocabulary, in the place of the marked word that is most like it."""
    if encoder is None:
        return []
    transformer, tokenizer = encoder
    counts = Counter(word for lesson in lessons for word in _WORD.findall(lesson.text))
    vocabulary = _whole_words(tokenizer, letters={letter for word in counts for letter in word})
    uses = _uses_in_mentions(lessons)
    marked = [word for word in uses if word in vocabulary and 2 * len(uses[word]) >= counts[word]]
    marked = marked[:_MOST_MARKED_WORDS]
    new = [word for word in vocabulary if word not in counts]
    if not (marked and new):
        return []
    vectors = transformer.get_input_embeddings().weight.detach().cpu().float()
    likeness, nearest = _nearest(
        vectors, [vocabulary[word] for word in new], [vocabulary[word] for word in marked]
    )
    most = min(_NEW_WORDS_PER_LESSON * len(lessons), _MOST_NEW_WORDS)
    choice = random.Random(0)
    drafts = []
    for number in likeness.argsort(descending=True, stable=True)[:most].tolist():
        use = choice.choice(uses[marked[nearest[number]]])
        drafts.append(Draft.of_text("", use.before + new[number] + use.after, None))
    return drafts


def _whole_words(tokenizer: Any, letters: set[str]) -> dict[str, int]:
    """The pieces that start a word and have only these letters, with their numbers."""
    words = ((text[1:], number) for text, number in texts_of_pieces(tokenizer) if text.startswith(" "))
    return {
        word: number
        for word, number in words
        if len(word) >= _FEWEST_LETTERS and word.isalpha() and letters.issuperset(word)
    }


def _uses_in_mentions(lessons: Sequence[Lesson]) -> Mapping[str, list[_Use]]:
    """Each has the whole mention, and a few words around it. More would only cost the teacher's time."""
    uses = defaultdict(list)
    for lesson in lessons:
        text = lesson.text
        for span in lesson.spans:
            start = text.rfind(" ", 0, max(span.start - _CHARACTERS_AROUND, 0)) + 1
            end = text.find(" ", span.end + _CHARACTERS_AROUND)
            end = len(text) if end < 0 else end
            for word in _WORD.finditer(text, span.start, span.end):
                uses[word[0]].append(_Use(text[start : word.start()], text[word.end() : end]))
    return uses


def _nearest(vectors: torch.Tensor, rows: list[int], others: list[int]) -> tuple[torch.Tensor, list[int]]:
    """For each of the rows, the highest cosine with one of the others, and the position of that one."""
    centre = vectors.mean(0)

    def directions(numbers: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(vectors[numbers] - centre)

    of_others = directions(torch.tensor(others))
    parts = [(directions(part) @ of_others.T).max(dim=1) for part in torch.tensor(rows).split(_WORDS_AT_ONCE)]
    return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts]).tolist()
