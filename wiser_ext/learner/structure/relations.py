"""The relations between spans: which pairs may have one, how the rules vote, and what the lessons say.

A pair is two numbers of spans in a table: its head and its tail. Its choice 0 is no relation.
"""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from wiser_ext.answers.schema import Schema
from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, abridge
from wiser_ext.label_models.choices import ChoiceVotes
from wiser_ext.learner.structure.chooser import Ballots, Chooser
from wiser_ext.learner.structure.features import Features, PairLayout, mixed, pair_inputs
from wiser_ext.learner.structure.softmax import Inputs
from wiser_ext.learner.structure.span_table import SpanTable
from wiser_ext.learner.structure.tally import Tally, count_votes, judge_votes
from wiser_ext.learner.structure.voting import Electorate, codes_of
from wiser_ext.rules.mentions import Pair
from wiser_ext.rules.structure import RelationRule
from wiser_ext.sequences.chain import Floats, Ints, offsets_of
from wiser_ext.sequences.relations import PredictedRelation, Relation
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict, includes

Pairs = Ints  # (2, pairs): the heads and the tails.

_PAIRS_AT_ONCE = 20_000
_MOST_UNRELATED_PAIRS = 100_000  # That are learned from. Of more, a random sample stands for all.
_LEAST_CHANCE = 0.33  # Of a relation and both its spans. One of less than half the F1 lowers the F1.


@dataclass(frozen=True)
class Reach:
    """The pairs on which a rule, or else the learner, may choose one relation."""

    choice: int
    heads: list[str]  # With none, any type.
    tails: list[str]
    window: int
    rule: str | None = None

    def holds(self, table: SpanTable, pairs: Pairs) -> NDArray[np.bool_]:
        heads, tails = table.type_numbers[pairs]
        sentences = table.first_sentences[pairs.max(axis=0)] - table.last_sentences[pairs.min(axis=0)] + 1
        return (
            table.has_type(self.heads)[heads] & table.has_type(self.tails)[tails] & (sentences <= self.window)
        )


@dataclass(frozen=True)
class RelationQuestion:
    labels: list[str]  # Of choices 1 and up.
    reaches: list[Reach]
    together: list[tuple[int, int]]  # The choices that the lessons have shown on one pair.

    @classmethod
    def of(cls, schema: Schema, electorate: Electorate, lessons: SpanTable) -> "RelationQuestion":
        """The learner gives a relation only between types that the lessons have shown it with."""
        kinds = schema.active_relations
        labels = [kind.name for kind in kinds]
        marked = [
            [relation for relation in document.verdict.relations if relation.label in labels]
            for document in lessons.documents
            if document.verdict
        ]
        reaches = []
        for choice, kind in enumerate(kinds, start=1):
            for name, rule in electorate.rules.items():
                if isinstance(rule, RelationRule) and _is_for(rule, kind.name, schema):
                    heads = electorate.present_names(rule.heads) or list(kind.heads)
                    tails = electorate.present_names(rule.tails) or list(kind.tails)
                    reaches.append(Reach(choice, heads, tails, rule.window or kind.window, name))
            examples = [
                relation for relations in marked for relation in relations if relation.label == kind.name
            ]
            if examples:
                heads = sorted({relation.head.label for relation in examples})
                tails = sorted({relation.tail.label for relation in examples})
                reaches.append(Reach(choice, heads, tails, kind.window))
        together = {
            (labels.index(first) + 1, labels.index(second) + 1)
            for relations in marked
            for first, second in _labels_of_one_pair(relations)
        }
        return cls(labels, reaches, sorted(together))

    @classmethod
    def of_json(cls, fields: dict[str, Any]) -> "RelationQuestion":
        reaches = [Reach(**reach) for reach in fields["reaches"]]
        return cls(fields["labels"], reaches, [(first, second) for first, second in fields["together"]])

    def fit(self, lessons: SpanTable, weights: Floats, text: SpanTable, electorate: Electorate) -> Chooser:
        """There is a weight for each lesson."""
        pairs, truths, is_checked = self.answers_in(lessons)
        is_unrelated = truths[:, 0] == 1
        share = np.where(is_unrelated, min(_MOST_UNRELATED_PAIRS / max(is_unrelated.sum(), 1), 1), 1)
        is_taken = np.random.default_rng(0).random(len(share)) < share
        owners = lessons.owners[pairs[0, is_taken]]
        pair_weights = weights[owners] / share[is_taken]
        votes, possible, inputs = self.ballots(lessons, pairs[:, is_taken], electorate)
        # An answer says nothing of a relation that was not looked for.
        is_checked = is_checked[is_taken]
        ruled = [reach.choice for reach in self.reaches if reach.rule is not None]
        votes *= is_checked[:, ruled]
        unanswered = [self.ballots(text, pairs, electorate) for pairs in self.pairs_in(text)] if ruled else []
        answered = Ballots(votes, possible & is_checked, inputs)
        return Chooser.fit(answered, truths[is_taken], pair_weights, owners, unanswered, ruled)

    def give(self, table: SpanTable, chooser: Chooser, electorate: Electorate, tally: Tally | None) -> None:
        """Sets each document's `predicted_relations`, and adds the votes to the tally."""
        by_document: list[list[PredictedRelation]] = [[] for _ in table.documents]
        for pairs in self.pairs_in(table):
            ballots = self.ballots(table, pairs, electorate)
            sureness = table.confidences[pairs].prod(axis=0)
            holds, confidences = self._decided(ballots.votes, chooser.chances(ballots), sureness)
            rows, choices = np.nonzero(holds[:, 1:])
            owners = table.owners[pairs[0, rows]]
            heads, tails = (pairs[:, rows] - table.first_spans[owners]).tolist()
            labels = map(self.labels.__getitem__, choices.tolist())
            relations = map(PredictedRelation, heads, tails, labels, confidences[rows, choices + 1].tolist())
            for owner, relation in zip(owners.tolist(), relations, strict=True):
                by_document[owner].append(relation)
            if tally is not None:
                keys = mixed(*table.keys[pairs])
                tally.update(count_votes(self.rules, ["", *self.labels], ballots.votes, holds, keys))
        for document, own_relations in zip(table.documents, by_document, strict=True):
            document.predicted_relations = sorted(own_relations)

    def _decided(
        self, votes: ChoiceVotes, chances: Floats, sureness: Floats
    ) -> tuple[NDArray[np.bool_], Floats]:
        """For each pair and choice, whether it holds, and its confidence.

        `sureness` is the chance that both spans are right. A pair has a second relation only if a rule votes
        for it, or if lessons have shown the two together. Those are then no rivals for its probability.
        """
        choices = np.arange(chances.shape[1])
        is_voted = (votes[:, :, None] == choices + 1).any(axis=1)
        is_opposed = (votes[:, :, None] == -choices - 1).any(axis=1)
        goes_with = np.eye(len(choices), dtype=bool)
        for first, second in self.together:
            goes_with[first, second] = True
        best = chances[:, 1:].argmax(axis=1) + 1
        is_rival = ~(is_voted | goes_with[best])
        confidences = chances / (chances + (chances * is_rival).sum(axis=1, keepdims=True) + 1e-12)
        is_likely = (confidences * sureness[:, None] > _LEAST_CHANCE) & ~is_opposed
        holds = ~is_rival & (is_likely | ((is_voted | is_opposed) & (confidences > 0.5)))
        holds &= holds[np.arange(len(best)), best, None]
        holds[:, 0] = ~holds.any(axis=1)
        return holds, confidences

    def judge(self, gold: SpanTable, chooser: Chooser, electorate: Electorate) -> Tally:
        pairs, truths, _ = self.answers_in(gold)
        wanted = [[reach.choice] for reach in self.reaches if reach.rule is not None]
        return judge_votes(self.rules, wanted, self.ballots(gold, pairs, electorate), truths > 0, chooser)

    @property
    def rules(self) -> list[str]:
        return [reach.rule for reach in self.reaches if reach.rule is not None]

    def pairs_in(self, table: SpanTable) -> Iterator[Pairs]:
        """Those that may have a relation, a few thousand at a time."""
        if not self.reaches:
            return
        takes_part = np.any(
            [table.has_type(reach.heads) | table.has_type(reach.tails) for reach in self.reaches], axis=0
        )
        spans = np.flatnonzero(takes_part[table.type_numbers])
        window = max(reach.window for reach in self.reaches)
        ends = np.minimum(
            np.searchsorted(table.first_sentences[spans], table.last_sentences[spans] + window),
            np.searchsorted(table.owners[spans], table.owners[spans], "right"),
        )
        partners = ends - np.arange(len(spans)) - 1
        if partners.max(initial=0) >= limits.SPANS_IN_A_WINDOW:
            raise _too_many_spans(table, spans[partners.argmax()], partners.max() + 1, window)
        groups = partners.cumsum() // (_PAIRS_AT_ONCE // 2)
        for places in np.split(np.arange(len(spans)), np.flatnonzero(np.diff(groups)) + 1):
            counts = partners[places]
            earlier = places.repeat(counts)
            later = earlier + 1 + np.arange(len(earlier)) - offsets_of(counts)[:-1].repeat(counts)
            pairs = spans[np.stack([np.r_[earlier, later], np.r_[later, earlier]])]
            is_reached = np.any([reach.holds(table, pairs) for reach in self.reaches], axis=0)
            if is_reached.any():
                yield pairs[:, is_reached]

    def ballots(self, table: SpanTable, pairs: Pairs, electorate: Electorate) -> Ballots:
        votes = np.zeros((pairs.shape[1], len(self.rules)), np.int16)
        possible = np.zeros((pairs.shape[1], len(self.labels) + 1), bool)
        possible[:, 0] = True
        mentions = electorate.mentions_in(table, with_attributes=True) if self.rules else []
        for reach in self.reaches:
            is_asked = reach.holds(table, pairs)
            if reach.rule is None:
                possible[is_asked, reach.choice] = True
                continue
            rule = cast(RelationRule | None, electorate.rules.get(reach.rule))
            if rule is None:  # It is a Python rule, and was not loaded.
                continue
            heads, tails = pairs[:, is_asked]
            asked = map(
                Pair,
                map(mentions.__getitem__, heads.tolist()),
                map(mentions.__getitem__, tails.tolist()),
                PairLayout(table).are_nearest(heads, tails).tolist(),
            )
            column = votes[:, self.rules.index(reach.rule)]
            column[is_asked] = codes_of(rule, asked, partial(_code, rule, reach.choice))
            possible[column > 0, reach.choice] = True

        def inputs() -> Inputs:
            features = Features(len(votes))
            features.add_votes(self.rules, votes)
            return pair_inputs(table, pairs[0], pairs[1], features)

        return Ballots(votes, possible, inputs)

    def answers_in(self, lessons: SpanTable) -> tuple[Pairs, Floats, NDArray[np.bool_]]:
        """The pairs that were looked at, the share of each choice, and which choices were looked for."""
        pairs = np.hstack([np.zeros((2, 0), np.int64), *self.pairs_in(lessons)])
        pairs = pairs[:, np.lexsort(pairs[::-1])]
        is_true = np.zeros((pairs.shape[1], len(self.labels) + 1), bool)
        is_checked = np.zeros_like(is_true)
        first_pairs = np.searchsorted(pairs[0], lessons.first_spans)
        for owner, document in enumerate(lessons.documents):
            rows = slice(first_pairs[owner], first_pairs[owner + 1])
            if document.verdict and rows.start < rows.stop:
                own_pairs = pairs[:, rows] - lessons.first_spans[owner]
                spans = document.predicted_spans or []
                is_true[rows] = self._cells_of(document.verdict.relations, spans, own_pairs)
                is_checked[rows] = is_true[rows] | self._checked_cells(document.verdict, spans, own_pairs)
        is_answered = is_checked.any(axis=1)
        is_true[:, 0] = ~is_true.any(axis=1)
        is_checked[:, 0] = True
        truths = is_true / is_true.sum(axis=1, keepdims=True)
        return pairs[:, is_answered], truths[is_answered], is_checked[is_answered]

    def _cells_of(self, relations: Iterable[Relation], spans: list[Span], pairs: Pairs) -> NDArray[np.bool_]:
        """For each of a document's pairs, which are in order, whether each choice is among the relations."""
        cells = np.zeros((pairs.shape[1], len(self.labels) + 1), bool)
        places = {span: place for place, span in enumerate(spans)}
        keys = (pairs[0] * len(spans) + pairs[1]).tolist()
        for head, tail, label in relations:
            if label in self.labels and head in places and tail in places:
                key = places[head] * len(spans) + places[tail]
                rows = slice(bisect.bisect_left(keys, key), bisect.bisect_right(keys, key))
                cells[rows, self.labels.index(label) + 1] = True
        return cells

    def _checked_cells(self, verdict: Verdict, spans: list[Span], pairs: Pairs) -> NDArray[np.bool_]:
        """`Verdict.has_checked_relation` for all of a document's pairs and choices at once."""
        cells = np.zeros((pairs.shape[1], len(self.labels) + 1), bool)
        linked = set(verdict.all_spans) - verdict.unlinked
        is_linked = np.array([span in linked for span in spans])
        starts, ends = np.array([span[:2] for span in spans]).T
        for start, end, types in verdict.relation_ranges:
            is_inside = is_linked & (start <= starts) & (ends <= end)
            is_looked_for = [False, *(includes(types, label) for label in self.labels)]
            cells |= np.outer(is_inside[pairs].all(axis=0), is_looked_for)
        if verdict.disputed_relations:
            cells &= ~self._cells_of(verdict.disputed_relations, spans, pairs)
        return cells


def _is_for(rule: RelationRule, label: str, schema: Schema) -> bool:
    return schema.renamed_relations.get(rule.relation, rule.relation) == label


def _code(rule: RelationRule, choice: int, pair: Pair) -> int:
    holds = rule._holds(pair)
    if holds is None:
        return 0
    return choice + 1 if holds else -(choice + 1)


def _labels_of_one_pair(relations: Sequence[Relation]) -> Iterator[tuple[str, str]]:
    labels_by_pair: dict[object, set[str]] = {}
    for head, tail, label in relations:
        labels_by_pair.setdefault((head, tail), set()).add(label)
    for labels in labels_by_pair.values():
        yield from ((first, second) for first in labels for second in labels - {first})


def _too_many_spans(table: SpanTable, span: int, count: int, window: int) -> DataError:
    document = table.documents[table.owners[span]]
    start = document.character_range(table.spans[span])[0]
    place = "one sentence" if window == 1 else f"{window} sentences in a row"
    opening = abridge(document.text[start : start + 40])
    return DataError(
        f"Document '{document.id}' has {count:,} spans in {place}, from {opening} on. Relations are looked "
        f"for among at most {limits.SPANS_IN_A_WINDOW}. Split that text into shorter sentences or documents, "
        "or give the relations fewer types or a smaller window."
    )
