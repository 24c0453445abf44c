"""Precision, recall and F1 of spans, under AllenNLP's metric names, and of their attributes and relations."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from wiser_ext.sequences.marks import (
    ATTRIBUTE,
    INNER,
    MATCHED_ATTRIBUTE,
    MATCHED_RELATION,
    RELATION,
    Marks,
    outcomes,
)
from wiser_ext.sequences.spans import Span


class SpanScorer:
    """Counts a predicted span as right if its bounds and its type equal a gold span's."""

    def __init__(self) -> None:
        self.right: Counter[str] = Counter()
        self.predicted: Counter[str] = Counter()
        self.gold: Counter[str] = Counter()
        self.sequences = 0
        # How many outcomes there were, by group, name, whether in the gold, and whether predicted.
        self._outcomes: Counter[tuple[str, str, bool, bool]] = Counter()
        self._predicted_attributes: set[str] = set()
        self._gold_attributes: set[str] = set()
        self._predicts_relations = False

    def add(self, predicted: Iterable[Span], gold: Iterable[Span], unaligned: Iterable[Span] = ()) -> None:
        """Adds one sequence. `unaligned` is gold that its tokens cannot express: it counts as missed."""
        predicted, gold = set(predicted), list(gold)
        self.right.update(span.label for span in predicted.intersection(gold))
        self.predicted.update(span.label for span in predicted)
        self.gold.update(span.label for span in [*gold, *unaligned])
        self.sequences += 1

    def add_structure(self, predicted: Marks, gold: Marks) -> None:
        """Adds the inner spans, attributes and relations of a sequence whose spans `add` has counted."""
        self._outcomes.update(
            (outcome.group, outcome.name, outcome.is_gold, outcome.is_predicted)
            for outcome in outcomes(predicted, gold)
        )
        self._predicted_attributes.update(*predicted.attributes.values())
        self._gold_attributes.update(*gold.attributes.values())
        self._predicts_relations |= predicted.relations is not None

    def merge(self, other: "SpanScorer") -> None:
        self.right += other.right
        self.predicted += other.predicted
        self.gold += other.gold
        self.sequences += other.sequences
        self._outcomes += other._outcomes
        self._predicted_attributes |= other._predicted_attributes
        self._gold_attributes |= other._gold_attributes
        self._predicts_relations |= other._predicts_relations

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
        return scores | self._structure_metrics(per_type) if self._outcomes else scores

    def _structure_metrics(self, per_type: bool) -> dict[str, float]:
        """Attributes and relations have scores only if both the gold and the model know them."""
        scores = {}
        if inner := self._counts(INNER, [""])[2]:
            scores["inner-recall"] = self._outcomes[INNER, "", True, True] / inner
        attributes = self._gold_attributes & self._predicted_attributes
        choices = [name for name in self._names(ATTRIBUTE) if is_choice_of(name, attributes)]
        for group, choice in itertools.product((ATTRIBUTE, MATCHED_ATTRIBUTE), choices):
            scores |= _scores(choice, *self._counts(group, [choice]), prefix=f"{group}-")
        types = self._names(RELATION) if self._predicts_relations else []
        for group in (RELATION, MATCHED_RELATION):
            if per_type:
                for name in types:
                    scores |= _scores(name, *self._counts(group, [name]), prefix=f"{group}-")
            if types:
                scores |= _scores("overall", *self._counts(group, types), prefix=f"{group}-")
        return scores

    def _names(self, group: str) -> list[str]:
        return sorted({name for its_group, name, _, _ in self._outcomes if its_group == group})

    def _counts(self, group: str, names: list[str]) -> tuple[int, int, int]:
        """How many were right, predicted and in the gold."""
        right = sum(self._outcomes[group, name, True, True] for name in names)
        spurious = sum(self._outcomes[group, name, False, True] for name in names)
        missed = sum(self._outcomes[group, name, True, False] for name in names)
        return right, right + spurious, right + missed


def is_choice_of(choice: str, attributes: Iterable[str]) -> bool:
    """Whether a name such as "negated=yes" is of one of these attributes."""
    return any(choice.startswith(f"{attribute}=") for attribute in attributes)


class StructureRow(NamedTuple):
    """A line of a table of scores."""

    name: str
    precision: float | None
    recall: float
    f1: float | None
    matched_f1: float | None  # Where the spans were right.


def structure_rows(metrics: Mapping[str, float]) -> list[StructureRow]:
    """The scores of inner spans, attributes and relations among these. A flat task has none."""
    rows = []
    if "inner-recall" in metrics:
        rows.append(StructureRow("spans inside another", None, metrics["inner-recall"], None, None))
    for group in (ATTRIBUTE, RELATION):
        prefix = f"{group}-f1-measure-"
        for name in [key.removeprefix(prefix) for key in metrics if key.startswith(prefix)]:
            scores = [metrics[f"{group}-{score}-{name}"] for score in ("precision", "recall", "f1-measure")]
            rows.append(StructureRow._make([f"{group} {name}", *scores, metrics[f"matched-{prefix}{name}"]]))
    return rows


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


def _scores(name: str, right: int, predicted: int, gold: int, prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}precision-{name}": right / predicted if predicted else 0.0,
        f"{prefix}recall-{name}": right / gold if gold else 0.0,
        f"{prefix}f1-measure-{name}": 2 * right / (predicted + gold) if right else 0.0,
    }


def with_prefix(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in metrics.items()}
