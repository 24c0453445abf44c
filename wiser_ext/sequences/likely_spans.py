"""The spans that a BIO chain makes likely, whether or not they lie on its best path."""

from collections.abc import Iterable, Iterator

import numpy as np

from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.posterior import ratio
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

_IMPOSSIBLE = 1e-3


def likely_spans(unary: Floats, pairs: Floats, tag_set: TagSet, least: float) -> Iterator[tuple[Span, float]]:
    """Every span that has at least this probability, with that probability.

    `pairs` are the marginals of the tag set's continuing pairs.
    """
    types = tag_set.entity_types
    first_tags = np.array([tag_set.index[f"B-{name}"] for name in types], np.int64)
    inner_tags = np.array([tag_set.index[f"I-{name}"] for name in types], np.int64)
    continued = np.zeros_like(unary)
    continued[:-1, tag_set.continuing_pairs[0]] = pairs[1:]
    starts, numbers = np.nonzero(unary[:, first_tags] >= least)
    tags: Ints = first_tags[numbers]
    reaches = unary[starts, tags]  # That a span starts there, and is at least so long.
    length = 1
    while len(starts):
        last = starts + length - 1
        goes_on = ratio(continued[last, tags], unary[last, tags])
        chances = reaches * (1 - goes_on)
        for row in np.flatnonzero(chances >= least).tolist():
            start = int(starts[row])
            yield Span(start, start + length, types[numbers[row]]), float(chances[row])
        is_kept = reaches * goes_on >= least
        starts = starts[is_kept]
        numbers = numbers[is_kept]
        reaches = (reaches * goes_on)[is_kept]
        tags = inner_tags[numbers]
        length += 1


def path_of_likely_spans(
    unary: Floats, pairs: Floats, tag_set: TagSet, least: float, best_path: Ints
) -> Ints:
    """(T,) the tags of the spans that have at least this probability. Of two that overlap, the likelier wins.

    If that leaves out a word which cannot be outside a span, its span on the best path comes first.
    """
    by_chance = sorted(likely_spans(unary, pairs, tag_set, least), key=lambda pair: -pair[1])
    likely = [span for span, _ in by_chance]
    is_needed = unary[:, 0] < _IMPOSSIBLE
    kept: list[Span] = []
    while True:
        path = _path_of([*kept, *likely], tag_set, len(unary))
        is_left_out = is_needed & (path == 0) & (best_path != 0)
        if not is_left_out.any():
            return path
        kept += [span for span in tag_set.decode(best_path) if is_left_out[span.start : span.end].any()]


def _path_of(spans: Iterable[Span], tag_set: TagSet, length: int) -> Ints:
    """A span that overlaps an earlier one is left out."""
    path = np.zeros(length, np.int64)
    for span in spans:
        if not path[span.start : span.end].any():
            path[span.start : span.end] = tag_set.path_of(span)
    return path
