"""The inner spans, attributes and relations that a review suggests, and how good they are."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wiser_ext.answers.schema import Schema
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.score import Fold, cross_validated_counts
from wiser_ext.learner.structure.model import Structure
from wiser_ext.sequences.marks import Marks, spans_inside_others
from wiser_ext.workflows.reviewing.marking import marks_of, predicted_marks, unusual_choices
from wiser_ext.workflows.reviewing.rechecks import unchecked_details
from wiser_ext.workflows.reviewing.shown_rules import ShownRules

logger = logging.getLogger(__name__)

_INNER, _ATTRIBUTE, _RELATIONS, _RELATION = "Inner spans", "Attribute", "All relations", "Relation"


class _Fitted(NamedTuple):
    structure: Structure | None
    schema: Schema
    lessons: Sequence[Evidence]


class Structuring:
    """A `Structure` that follows the answers. One thread may suggest with it while another fits."""

    def __init__(self, rules: ShownRules | None) -> None:
        self._rules = rules
        self.share_before_a_fit = 0.1  # It is fitted afresh when so many of its lessons have changed.
        self.problem: str | None = None
        self._fitted = _Fitted(None, Schema(), [])

    def is_behind(self, lessons: Sequence[Evidence], schema: Schema) -> bool:
        if not schema.has_structure:
            return False
        earlier = self._fitted.lessons
        changed = len(set(lessons).symmetric_difference(earlier))
        return schema is not self._fitted.schema or changed > self.share_before_a_fit * len(earlier)

    def fit(self, lessons: Sequence[Evidence], schema: Schema) -> None:
        self._fitted = _Fitted(self._structure_of(lessons, schema), schema, lessons)

    def added_to(self, evidence: Evidence, schema: Schema, adds_spans: bool) -> Document:
        """Its sentence has the suggested spans as predicted. The result obeys the verdict on it."""
        if schema is not self._fitted.schema and not self._fitted.lessons:
            # The rules need no encoder, which may take minutes to download. Accepting a sentence without
            # their votes would answer that nothing is negated or related.
            self.fit([], schema)
        structure = self._fitted.structure
        if structure is None or not schema.has_structure:
            return evidence.sentence
        try:
            return structure.annotate([evidence], adds_spans and schema.is_nested, obeys_answers=True)[0]
        except WiserError as error:
            self._note(error)
            return evidence.sentence

    def scoring(
        self,
        folds: Sequence[Fold],
        answers: Sequence[AnsweredSentence],
        lessons: Sequence[Evidence],
        schema: Schema,
        rows: list[dict[str, Any]],
    ) -> Iterator[None]:
        """Yields after each fit, and at the end puts a row of scores for each thing into `rows`.

        A fold is judged by a learner and a structure that were both fitted without it.
        """
        judged: dict[tuple[str, str], list[tuple[set[object], set[object]]]] = defaultdict(list)
        for numbers, learner in folds:
            held_out = set(numbers)
            others = [lesson for number, lesson in enumerate(lessons) if number not in held_out]
            structure = self._structure_of(others, schema)
            yield
            bare = learner.with_spans([_unanswered(lessons[number]) for number in numbers])
            predicted = structure.annotate(bare) if structure else [evidence.sentence for evidence in bare]
            for number, document in zip(numbers, predicted, strict=True):
                for key, sides in _compared(document, answers[number], schema):
                    judged[key].append(sides)
        rows[:] = [{"kind": kind, "name": name} | _scores(pairs) for (kind, name), pairs in judged.items()]
        rows.sort(key=lambda row: [_INNER, _ATTRIBUTE, _RELATIONS, _RELATION].index(row["kind"]))

    def _structure_of(self, lessons: Sequence[Evidence], schema: Schema) -> Structure | None:
        try:
            return Structure.fit(lessons, schema, self._rules.built if self._rules else ())
        except WiserError as error:
            self._note(error)
            return None

    def _note(self, error: WiserError) -> None:
        """A failing rule, or a sentence past a limit, must not keep the person from answering."""
        problem = f"Some inner spans, attributes or relations are not suggested. The cause: {error}"
        if problem != self.problem:
            logger.warning("%s", problem)
        self.problem = problem


def _unanswered(lesson: Evidence) -> Evidence:
    return Evidence(lesson.sentence.replace(spans=None, verdict=None), lesson.vectors)


def _compared(
    predicted: Document, answered: AnsweredSentence, schema: Schema
) -> Iterator[tuple[tuple[str, str], tuple[set[object], set[object]]]]:
    """For each row of scores that the sentence was checked for, what is predicted and what is marked."""
    verdict = verdict_on(answered.sentence)
    given, right = (
        marks.moved(lambda span: span if answered.of_drawn_types([span]) else None)
        for marks in (predicted_marks(predicted), marks_of(verdict))
    )
    if schema.is_nested:
        inner = set(spans_inside_others(right.spans))
        wrong = set(spans_inside_others(given.spans)).difference(right.spans)
        yield (_INNER, ""), ({*wrong, *inner.intersection(given.spans)}, {*inner})
    unchecked = unchecked_details(verdict, len(predicted.tokens), schema)
    for name in schema.attribute_names:
        if name not in unchecked:
            yield (_ATTRIBUTE, name), (_choices(given, name, schema), _choices(right, name, schema))
    checked = [relation.name for relation in schema.active_relations if relation.name not in unchecked]
    if checked and len(schema.active_relations) > 1:
        yield (_RELATIONS, ""), (_relations(given, checked), _relations(right, checked))
    for name in checked:
        yield (_RELATION, name), (_relations(given, [name]), _relations(right, [name]))


def _choices(marks: Marks, name: str, schema: Schema) -> set[object]:
    unusual = {span: unusual_choices(span, marks.attributes, schema) for span in marks.spans}
    return {(span, chosen[name]) for span, chosen in unusual.items() if name in chosen}


def _relations(marks: Marks, names: Sequence[str]) -> set[object]:
    return {relation for relation in marks.relations or [] if relation.label in names}


def _scores(sentences: Sequence[tuple[set[object], set[object]]]) -> dict[str, Any]:
    counts = [(len(given & right), len(given - right), len(right - given)) for given, right in sentences]
    return cross_validated_counts(counts)
