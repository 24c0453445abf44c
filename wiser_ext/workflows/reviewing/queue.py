"""Which sentence to ask about next."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.spans import OUTSIDE
from wiser_ext.workflows.reviewing.sentences import Sentence, digest_of

ONE_RANDOM_IN = 2
_DOUBTFUL = 0.25
_RARE_TYPES = 1.0  # The worth of a mention of a type that has had no answer, beside the doubt in a sentence.
_LOOKED_AT = 10


class Candidate(NamedTuple):
    sentence: Sentence
    evidence: Evidence
    worth: float = 0.0
    doubtful_words: frozenset[str] = frozenset()


def pools(
    sentences: Iterable[Sentence], seed: int, annotator: str | None = None
) -> tuple[list[Sentence], list[Sentence]]:
    """Those that the learner may choose from, and the others in a random order.

    A hash of its text puts each sentence in one of the two for good. If the learner could choose from the
    random pool, the rest of that would be too easy to score on. Each annotator has their own order of both,
    so that colleagues with a copy of the task each seldom meet.
    """
    first_uses: dict[str, Sentence] = {}
    for sentence in sentences:
        first_uses.setdefault(sentence.key, sentence)
    lots = {key: hashlib.sha256(f"{seed} {key}".encode()).digest() for key in first_uses}
    at_random = sorted((key for key in lots if not lots[key][-1] % ONE_RANDOM_IN), key=lots.__getitem__)
    # In an order that needs no seed, so that every review finds the same vectors in the cache.
    to_choose_from = sorted((key for key in lots if lots[key][-1] % ONE_RANDOM_IN), key=digest_of)
    if annotator is not None:
        for keys in (to_choose_from, at_random):
            keys.sort(key=lambda key: digest_of(f"{annotator} {seed} {key}"))
    return [first_uses[key] for key in to_choose_from], [first_uses[key] for key in at_random]


def has_words(sentence: Sentence) -> bool:
    return any(map(str.isalnum, sentence.key))


def weighed(
    candidates: Sequence[Candidate], learner: Learner, answers: Sequence[Document]
) -> Iterator[Candidate]:
    """By the learner's doubt, and by their mentions of types that have had few answers."""
    if not candidates:
        return
    counts = Counter(span.label for answer in answers for span in answer.spans or [])
    rarity = np.array([1 / (1 + counts[name]) for name in learner.tag_set.entity_types])
    chain = learner.chain([one.evidence for one in candidates])
    unary = chain.summed_marginals(chain.transition_ids, 1).unary
    for one, (start, end) in zip(candidates, itertools.pairwise(chain.offsets), strict=True):
        doubts = 1 - unary[start:end].max(axis=1) if answers else _conflicts_in(one.evidence.sentence)
        mentions = np.minimum(unary[start:end, 1 : 1 + len(rarity)].sum(axis=0), 1) * bool(counts)
        # A long sentence has more mistakes, but also takes longer to read.
        worth = doubts.sum() / np.sqrt(end - start) + _RARE_TYPES * mentions @ rarity
        words = frozenset(itertools.compress(one.evidence.sentence.tokens, doubts > _DOUBTFUL))
        yield one._replace(worth=float(worth), doubtful_words=words)


def best_of(ranked: Iterable[Candidate], left_out: Container[str], unlearned: set[str]) -> Sentence | None:
    """It passes over those whose doubts lie in `unlearned`, the words answered since the ranking."""
    first = list(itertools.islice((one for one in ranked if one.sentence.key not in left_out), _LOOKED_AT))
    fresh = (one for one in first if 2 * len(one.doubtful_words & unlearned) <= len(one.doubtful_words))
    return next((one.sentence for one in itertools.chain(fresh, first)), None)


def _conflicts_in(sentence: Document) -> np.ndarray:
    """(T,) the share of the votes on each token that the label model overrules."""
    types = [OUTSIDE] * len(sentence.tokens)
    against, cast = np.zeros(len(types)), np.ones(len(types))
    for start, end, label in sentence.predicted_spans or []:
        types[start:end] = [label] * (end - start)
    for start, end, label in itertools.chain(*sentence.tag_votes.values()):
        cast[start:end] += 1
        against[start:end] += [name not in label.split(TYPE_SEPARATOR) for name in types[start:end]]
    return against / cast
