"""Which sentences a person should correct first."""

import collections
import hashlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.corrections.records import DISPUTED, RANDOM
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import key_of, part_of
from wiser_ext.sequences.spans import OUTSIDE, split_tag

_MOST_SCORED = 1000
_NEAR_DUPLICATE = 0.6  # The share of their words that two sentences have in common.
_DISPUTED_TOKEN = 0.25
_FEWEST_NEW_WORDS = 0.5  # Of those in dispute, so that one frequent mistake does not fill the queue.

# From sentences to (T,) how far each token of each is in doubt, from 0 to 1.
Doubts = Callable[[Sequence[Document]], Sequence[np.ndarray]]


class Sentence(NamedTuple):
    document: Document
    start: int
    end: int
    chosen: str = RANDOM

    @property
    def key(self) -> str:
        return key_of(self.document.tokens[self.start : self.end])

    def alone(self) -> Document:
        return part_of(self.document, self.start, self.end)


def sentences_of(documents: Sequence[Document]) -> dict[str, Sentence]:
    """The first use of each distinct sentence, by its key."""
    found: dict[str, Sentence] = {}
    for sentence in (
        Sentence(document, *bounds) for document in documents for bounds in document.sentences()
    ):
        found.setdefault(sentence.key, sentence)
    found.pop("", None)
    return found


def ranked(
    sentences: dict[str, Sentence], doubts: Doubts, done: Collection[str], seed: int
) -> Iterator[Sentence]:
    """A disputed sentence and a random one in turn."""
    return filter(
        None, itertools.chain.from_iterable(itertools.zip_longest(*pools(sentences, doubts, done, seed)))
    )


def pools(
    sentences: dict[str, Sentence], doubts: Doubts, done: Collection[str], seed: int
) -> tuple[Iterator[Sentence], list[Sentence]]:
    """The most disputed sentences first, and the others in a random order.

    A hash of its text puts each sentence in one of the two for good. If disputed ones could be taken from the
    random pool, the rest of that would be too easy to score on.
    """
    digests = {key: hashlib.sha256(f"{seed} {key}".encode()).digest() for key in sentences if key not in done}
    shuffled = sorted(digests, key=digests.__getitem__)
    at_random, others = (
        [sentences[key] for key in shuffled if digests[key][-1] % 2 == side] for side in (0, 1)
    )
    return (sentence._replace(chosen=DISPUTED) for sentence in _by_dispute(others, doubts)), at_random


def _by_dispute(sentences: list[Sentence], doubts: Doubts) -> Iterator[Sentence]:
    taken: collections.deque[set[str]] = collections.deque(maxlen=_MOST_SCORED)
    asked, passed_over = set[str](), []
    for first in range(0, len(sentences), _MOST_SCORED):
        group = sentences[first : first + _MOST_SCORED]
        alone = [sentence.alone() for sentence in group]
        by_token = doubts(alone)
        # A long sentence has more mistakes, but also takes longer to read.
        order = np.argsort([-doubt.sum() / len(doubt) ** 0.3 for doubt in by_token], kind="stable").tolist()
        is_last = first + _MOST_SCORED >= len(sentences)
        for rank, position in enumerate(order):
            words = [word.lower() for word in alone[position].tokens]
            own, at_issue = set(words), set(itertools.compress(words, by_token[position] > _DISPUTED_TOKEN))
            if (
                (rank > _MOST_SCORED / 4 and not is_last)
                or len(at_issue - asked) < _FEWEST_NEW_WORDS * len(at_issue)
                or any(len(own & other) >= _NEAR_DUPLICATE * len(own | other) for other in taken)
            ):
                passed_over.append(group[position])
                continue
            taken.append(own)
            asked |= at_issue
            yield group[position]
    yield from passed_over


def doubt_of(sentence: Document, witness: Document) -> np.ndarray:
    """(T,) how unlikely the witness's posterior finds each token's type on the label model's best path."""
    assert witness.posterior is not None
    types = np.full(len(sentence.tokens), OUTSIDE, dtype=object)
    for start, end, label in sentence.predicted_spans or []:
        types[start:end] = label
    is_same = np.equal.outer(
        types, np.array([split_tag(tag)[1] for tag in witness.posterior.labels], dtype=object)
    )
    return 1 - (witness.posterior.unary * is_same).sum(axis=1)


def conflicts_in(sentence: Document) -> np.ndarray:
    """(T,) the share of the votes on each token that the label model overrules."""
    types, against, cast = (
        [OUTSIDE] * len(sentence.tokens),
        np.zeros(len(sentence.tokens)),
        np.ones(len(sentence.tokens)),
    )
    for start, end, label in sentence.predicted_spans or []:
        types[start:end] = [label] * (end - start)
    for start, end, label in itertools.chain(*sentence.tag_votes.values()):
        cast[start:end] += 1
        against[start:end] += [name not in label.split("|") for name in types[start:end]]
    return against / cast
