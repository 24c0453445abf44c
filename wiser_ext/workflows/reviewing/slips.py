"""How a simulated person errs."""

import random
from collections.abc import Sequence

from wiser_ext.sequences.metrics import errors_in
from wiser_ext.sequences.spans import Span, without_overlaps


def with_a_slip(
    gold: Sequence[Span],
    suggested: Sequence[Span],
    tokens: range,
    types: Sequence[str],
    choice: random.Random,
) -> list[Span]:
    """The gold of these tokens, with one mistake.

    The person overlooks an edit that the suggestion needs. If it needs none, they drop or retype a span, and
    if there is none, they mark a word.
    """
    if edits := list(errors_in(suggested, gold)):
        overlooked = choice.choice(edits)
        kept = [span for span in gold if span != overlooked.gold]
        return without_overlaps([*kept, overlooked.predicted] if overlooked.predicted else kept)
    if not gold:
        token = choice.choice(tokens)
        return [Span(token, token + 1, choice.choice(types))]
    wrong = choice.choice(gold)
    other_types = [name for name in types if name != wrong.label]
    kept = [span for span in gold if span != wrong]
    if other_types and choice.random() < 0.5:
        kept.append(wrong._replace(label=choice.choice(other_types)))
    return sorted(kept)
