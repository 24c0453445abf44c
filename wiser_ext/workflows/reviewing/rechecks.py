"""Answered sentences that are to be looked at again, for the types that were added since."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.workflows.reviewing.sentences import Sentence


class Recheck(NamedTuple):
    sentence: Sentence
    types: list[str]  # Those that nobody has looked for in it.
    chance: float  # That it has a mention of one of them.


def unchecked_types(answered: Document, types: Sequence[str]) -> list[str]:
    """Those that nobody has looked for, in a sentence that is answered from end to end."""
    verdict = verdict_on(answered)
    length = len(answered.tokens)
    if not verdict.covers(0, length) or verdict.covers(0, length, types):
        return []
    return [name for name in types if not verdict.covers(0, length, [name])]


def ranked_rechecks(
    answered: Sequence[tuple[Sentence, Evidence]], learner: Learner, types: Sequence[str]
) -> list[Recheck]:
    """The likeliest first. For a type with no example, those where an unmarked word looks like a name."""
    due = [
        (sentence, evidence, names)
        for sentence, evidence in answered
        if (names := unchecked_types(evidence.sentence, types))
    ]
    if not due:
        return []
    learner = learner.with_types(types)
    chain = learner.chain([evidence for _, evidence, _ in due], obeys_answers=True)
    unary = chain.summed_marginals(chain.transition_ids, 1).unary
    rechecks = []
    for (sentence, _, names), (start, end) in zip(due, itertools.pairwise(chain.offsets), strict=True):
        beginnings = unary[start:end, [learner.tag_set.index[f"B-{name}"] for name in names]]
        rechecks.append(Recheck(sentence, names, float(np.max(beginnings.sum(axis=1)))))
    return sorted(rechecks, key=lambda recheck: -recheck.chance)
