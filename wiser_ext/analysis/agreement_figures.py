"""The statistics of agreement between annotators."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from scipy.special import stdtrit

Confusions = Mapping[tuple[str, str], float]  # How many tokens got each pair of labels from two people.

_NORMAL_QUANTILE = 1.96


def f1_with_interval(units: Collection[tuple[int, int]], distinct_spans: int) -> tuple[float, float, float]:
    """Span F1, and its 95% interval.

    Each unit, such as a document, gives the spans that both people marked and those that either did. The
    share of the first in the second is Jaccard's index J, and F1 is 2J / (1 + J). J gets Wilson's interval,
    which unlike a bootstrap's stays honest where people agree on everything. Spans of one unit are not
    independent, so they count only for as many as the variance between units bears out (Korn and Graubard).
    """
    total = sum(either for _, either in units)
    share = sum(both for both, _ in units) / total
    size = float(distinct_spans)
    if len(units) > 1:
        squares = sum((both - share * either) ** 2 for both, either in units)
        variance = squares / total**2 * len(units) / (len(units) - 1)
        if 0 < share < 1 and variance > 0:
            # A variance from few units is itself unsure.
            caution = (_NORMAL_QUANTILE / float(stdtrit(len(units) - 1, 0.975))) ** 2
            size = min(size, caution * share * (1 - share) / variance)
    low, high = _wilson_interval(share, size)
    return _f1_of(share), _f1_of(low), _f1_of(high)


def cohens_kappa(confusions: Confusions) -> float | None:
    """None if both gave every token one and the same label, which chance would do too."""
    total = sum(confusions.values())
    firsts = defaultdict[str, float](float)
    seconds = defaultdict[str, float](float)
    for (first, second), count in confusions.items():
        firsts[first] += count
        seconds[second] += count
    if len(firsts.keys() | seconds.keys()) < 2:
        return None
    expected = 1 - sum(firsts[label] * seconds[label] for label in firsts) / total**2
    return 1 - _differing(confusions) / total / expected


def krippendorffs_alpha(confusions: Confusions) -> float | None:
    """For nominal labels. On a token that m people labelled, each pair of them has to weigh 1 / (m - 1)."""
    uses = defaultdict[str, float](float)
    for labels, weight in confusions.items():
        for label in labels:
            uses[label] += weight
    if len(uses) < 2:
        return None
    total = sum(uses.values())
    expected = (total**2 - sum(count**2 for count in uses.values())) / (total - 1)
    return 1 - 2 * _differing(confusions) / expected


def _differing(confusions: Confusions) -> float:
    return sum(count for (first, second), count in confusions.items() if first != second)


def _wilson_interval(share: float, size: float) -> tuple[float, float]:
    pull = _NORMAL_QUANTILE**2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(min(centre - margin, share), 0.0), min(max(centre + margin, share), 1.0)


def _f1_of(jaccard: float) -> float:
    return 2 * jaccard / (1 + jaccard)
