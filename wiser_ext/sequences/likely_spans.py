"""The spans that a BIO chain makes likely, whether or not they lie on its best path."""

from collections.abc import Iterator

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

    Words that cannot be outside a span keep theirs from the best path, however unsure its type or edges are.
    """
    likely = sorted(likely_spans(unary, pairs, tag_set, least), key=lambda pair: -pair[1])
    is_needed = unary[:, 0] < _IMPOSSIBLE
    needed = [span for span in tag_set.decode(best_path) if is_needed[span.start : span.end].any()]
    path = np.zeros(len(unary), np.int64)
    for span in [*(span for span, _ in likely), *needed]:
        if not path[span.start : span.end].any():
            path[span.start : span.end] = tag_set.path_of(span)
    return path
