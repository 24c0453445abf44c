"""Finds the marked spans that look most like a given one to the learner."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wiser_ext.learner.crf import Crf
from wiser_ext.learner.evidence import Evidence
from wiser_ext.sequences.spans import Span

_MOST_COMPARED = 300  # The latest spans of a type. A person is waiting, and gold can have thousands.


class _Profile(NamedTuple):
    """What the learner sees of a span."""

    text: str
    features: frozenset[int]
    vector: np.ndarray | None  # The mean of its tokens' vectors.


_marked_profiles: WeakKeyDictionary[Evidence, dict[Span, _Profile]] = WeakKeyDictionary()


def most_alike(evidence: Evidence, span: Span, answers: Sequence[Evidence], crf: Crf) -> list[str]:
    """The texts of the spans that were marked with this span's type, the most similar first."""
    marked = (
        (answer, mark)
        for answer in reversed(answers)
        for mark in answer.sentence.spans or []
        if mark.label == span.label
    )
    profiles = list(itertools.starmap(_marked_profile, itertools.islice(marked, _MOST_COMPARED)))
    wanted = _profile(evidence, span)
    likeness = np.array([_shared_features(wanted, profile) for profile in profiles])
    vectors = [profile.vector for profile in (wanted, *profiles) if profile.vector is not None]
    if len(crf.centre) and len(vectors) == len(profiles) + 1:
        standardised = (np.stack(vectors) - crf.centre) * crf.scale
        lengths = np.sqrt(np.einsum("sd,sd->s", standardised, standardised)) + 1e-6
        likeness += standardised[1:] @ standardised[0] / (lengths[1:] * lengths[0])
    return list(dict.fromkeys(profiles[number].text for number in np.argsort(-likeness, kind="stable")))


def _marked_profile(answer: Evidence, mark: Span) -> _Profile:
    profiles = _marked_profiles.setdefault(answer, {})
    if mark not in profiles:
        profiles[mark] = _profile(answer, mark)
    return profiles[mark]


def _profile(evidence: Evidence, span: Span) -> _Profile:
    first, last = np.searchsorted(evidence.features.tokens, [span.start, span.end])
    vector = None
    if evidence.vectors is not None:
        vector = evidence.vectors[span.start : span.end].mean(axis=0, dtype=np.float32)
    features = frozenset(evidence.features.hashes[first:last].tolist())
    return _Profile(evidence.sentence.text_of(span), features, vector)


def _shared_features(first: _Profile, second: _Profile) -> float:
    """The cosine of the two sets of features."""
    return len(first.features & second.features) / math.sqrt(len(first.features) * len(second.features))
