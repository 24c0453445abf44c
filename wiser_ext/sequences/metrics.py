"""Entity-level precision, recall and F1, under AllenNLP's metric names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wiser_ext.sequences.spans import Span


class SpanScorer:
    """Counts a predicted span as right if its bounds and its type equal a gold span's."""

    def __init__(self) -> None:
        self.right: Counter[str] = Counter()
        self.predicted: Counter[str] = Counter()
        self.gold: Counter[str] = Counter()
        self.sequences = 0

    def add(self, predicted: Iterable[Span], gold: Iterable[Span], unaligned: Iterable[Span] = ()) -> None:
        """Adds one sequence. `unaligned` is gold that its tokens cannot express: it counts as missed."""
        predicted, gold = set(predicted), list(gold)
        self.right.update(span.label for span in predicted.intersection(gold))
        self.predicted.update(span.label for span in predicted)
        self.gold.update(span.label for span in [*gold, *unaligned])
        self.sequences += 1

    def merge(self, other: "SpanScorer") -> None:
        self.right += other.right
        self.predicted += other.predicted
        self.gold += other.gold
        self.sequences += other.sequences

    @property
    def f1(self) -> float:
        return self.metrics(per_type=False).get("f1-measure-overall", 0.0)

    def metrics(self, per_type: bool = True) -> dict[str, float]:
        """The scores as fractions. Empty if no sequence had gold."""
        if not self.sequences:
            return {}
        scores = _scores("overall", self.right.total(), self.predicted.total(), self.gold.total())
        if per_type:
            for label in sorted({*self.gold, *self.predicted} - {"overall"}):
                scores |= _scores(label, self.right[label], self.predicted[label], self.gold[label])
        return scores


class Error(NamedTuple):
    predicted: Span | None
    gold: Span | None

    @property
    def kind(self) -> str:
        if self.predicted is None or self.gold is None:
            return "missed" if self.predicted is None else "spurious"
        return "wrong type" if self.predicted[:2] == self.gold[:2] else "wrong edge"


def errors_in(predicted: Iterable[Span], gold: Iterable[Span]) -> Iterator[Error]:
    """One for each span that has to be added, removed, moved or retyped."""
    predicted, gold = set(predicted), set(gold)
    missing = sorted(gold - predicted)
    for span in sorted(predicted - gold):
        touched = [one for one in missing if one.start < span.end and span.start < one.end]
        other = min(touched, key=lambda one: (one[:2] != span[:2], one.label != span.label), default=None)
        if other is not None:
            missing.remove(other)
        yield Error(span, other)
    yield from (Error(None, span) for span in missing)


def _scores(name: str, right: int, predicted: int, gold: int) -> dict[str, float]:
    return {
        f"precision-{name}": right / predicted if predicted else 0.0,
        f"recall-{name}": right / gold if gold else 0.0,
        f"f1-measure-{name}": 2 * right / (predicted + gold) if right else 0.0,
    }


def with_prefix(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in metrics.items()}
