"""All that is added to a chain's spans: inner spans, then attributes, then relations."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from wiser_ext.answers.overlay import with_verdict_laid_over
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.documents.document import Document, verdict_of_gold
from wiser_ext.documents.mentions import with_gold_as_predicted
from wiser_ext.documents.structure import (
    predicted_attributes_by_span,
    predicted_relations_of_spans,
    with_verdict_as_gold,
)
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.attributes import AttributeQuestion
from wiser_ext.learner.structure.chooser import Arrays, Chooser
from wiser_ext.learner.structure.nesting import Nesting
from wiser_ext.learner.structure.nesting_votes import TermLists
from wiser_ext.learner.structure.relations import RelationQuestion
from wiser_ext.learner.structure.schema import with_structure_of_rules, with_usual_choices
from wiser_ext.learner.structure.span_table import Projection, SpanTable
from wiser_ext.learner.structure.tally import Tally
from wiser_ext.learner.structure.voting import Electorate
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.built_in.dictionaries import concepts_of
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE
from wiser_ext.rules.stored import python_rules, rule_as_data, rule_of_data
from wiser_ext.rules.structure import structure_rules
from wiser_ext.sequences.verdict import Verdict

FORMAT = Format("wiser structure", 1)
STRUCTURE_FILE = "structure.safetensors"

VECTORS_AT_ONCE = 20_000
_NO_SCHEMA = Schema()


@dataclass(frozen=True)
class Structure:
    """No method changes it, so one thread may annotate with it while another learns."""

    schema: Schema  # With the attributes and relations that the rules and the lessons have brought.
    electorate: Electorate
    nesting: Nesting | None
    projection: Projection
    attributes: Sequence[tuple[AttributeQuestion, Chooser]]
    relations: tuple[RelationQuestion, Chooser] | None

    @classmethod
    def fit(
        cls,
        lessons: Sequence[Evidence],
        schema: Schema = _NO_SCHEMA,
        rules: Sequence[Rule] = (),
        weights: Sequence[float] | None = None,
        text: Sequence[Document] = (),
        spacy_model: str = DEFAULT_PIPELINE,
    ) -> "Structure | None":
        """It is None for a flat task.

        Args:
            lessons: Sentences or longer passages, each with its verdict.
            schema: The task's. Its types need to be known to an attribute rule that names none.
            rules: All rules that count. The dictionaries among them give spans their concepts.
            weights: How much each lesson counts. The default is 1.
            text: Unanswered documents with their spans, on which the label model compares the rules.
            spacy_model: The pipeline for rules that read lemmas, parts of speech or a parse.
        """
        voting = {name_of(rule): rule for rule in structure_rules(rules)}
        reads_ids = any(rule._reads_ids for rule in voting.values())
        concepts = concepts_of(rules) if reads_ids else Concepts()
        electorate = Electorate(voting, concepts, schema.new_names, spacy_model)
        return cls._fit(lessons, schema, electorate, weights, text, rules)

    def refitted(self, lessons: Sequence[Evidence], weights: Sequence[float] | None = None) -> "Structure":
        """For a model that is shipped: fitted on other lessons and vectors, and without Python rules."""
        in_python = python_rules(self.rules)
        kept = {name: rule for name, rule in self.electorate.rules.items() if rule not in in_python}
        reads_ids = any(rule._reads_ids for rule in kept.values())
        electorate = Electorate(
            kept, self.electorate.concepts if reads_ids else Concepts(), self.electorate.new_names
        )
        return self._fit(lessons, self.schema, electorate, weights, (), ()) or self

    @classmethod
    def _fit(
        cls,
        lessons: Sequence[Evidence],
        schema: Schema,
        electorate: Electorate,
        weights: Sequence[float] | None,
        text: Sequence[Document],
        tagging_rules: Sequence[Rule],
    ) -> "Structure | None":
        verdicts = [lesson.sentence.verdict for lesson in lessons if lesson.sentence.verdict]
        is_nested = schema.is_nested or any(verdict.inner or verdict.is_nested for verdict in verdicts)
        is_answered = any(verdict.attributes or verdict.relations for verdict in verdicts)
        if not (electorate.rules or schema.has_structure or is_nested or is_answered):
            return None
        term_lists = TermLists(tagging_rules, schema.names, schema.new_names)
        nesting = Nesting.fit(lessons, weights, term_lists) if is_nested else None
        marked = [_with_marks(lesson) for lesson in lessons]
        documents = [*(lesson.sentence for lesson in marked), *text]
        labels = {span.label for document in documents for span in document.predicted_spans or []}
        schema = with_structure_of_rules(schema.knowing(sorted(labels)), electorate.rules.values())
        answered = (with_verdict_as_gold(lesson.sentence) for lesson in lessons if lesson.sentence.verdict)
        schema = with_usual_choices(StructureInUse(answered).added_to(schema))
        projection = Projection.fit(lessons if is_answered else [])
        lesson_weights = np.ones(len(lessons)) if weights is None else np.array(weights, float)

        table = SpanTable(marked, projection)
        text_table = SpanTable(list(map(Evidence, text)), projection)
        attributes = [
            (question, question.fit(table, lesson_weights, text_table, electorate))
            for question in AttributeQuestion.all_in(schema, electorate)
        ]
        structure = cls(schema, electorate, nesting, projection, attributes, None)
        question = RelationQuestion.of(schema, electorate, table)
        if not question.labels:
            return structure
        if question.rules:  # They may read the spans' attributes.
            structure._give_attributes(table, obeys_answers=True)
            structure._give_attributes(text_table, obeys_answers=False)
        chooser = question.fit(table, lesson_weights, text_table, electorate)
        return dataclasses.replace(structure, relations=(question, chooser))

    @property
    def rules(self) -> list[Rule]:
        return list(self.electorate.rules.values())

    @property
    def listed_words(self) -> dict[str, int]:
        """How many readable terms or pairs of the user's each built-in rule brings into a stored model."""
        counts = {name: rule._count_listed() for name, rule in self.electorate.rules.items()}
        return {name: count for name, count in counts.items() if count}

    @property
    def width(self) -> int:
        """That of the vectors which it reads. It is 0 if it reads none."""
        return len(self.projection.centre) or (self.nesting.width if self.nesting else 0)

    def annotate(
        self,
        evidence: Sequence[Evidence],
        adds_spans: bool = True,
        obeys_answers: bool = False,
        tally: Tally | None = None,
    ) -> list[Document]:
        """Copies of documents that have predicted spans, with inner spans, attributes and relations.

        Without `adds_spans`, the spans stay as they are given. With `obeys_answers`, each step agrees with a
        document's verdict. The rules' votes are counted in `tally`.
        """
        annotated = []
        for table in self._tables(evidence, adds_spans, obeys_answers):
            self._give_attributes(table, obeys_answers, tally)
            if self.relations is not None:
                question, chooser = self.relations
                question.give(table, chooser, self.electorate, tally)
            annotated += table.documents
        return [_obedient(document) for document in annotated] if obeys_answers else annotated

    def judge_rules(self, documents: Sequence[Document]) -> Tally:
        """Counts how the rules and their label model do on the documents' gold, with its spans given."""
        tally = Tally()
        with_gold = [with_gold_as_predicted(document) for document in documents if document.spans]
        gold = [Evidence(document.replace(verdict=verdict_of_gold(document))) for document in with_gold]
        questions: list[tuple[AttributeQuestion | RelationQuestion, Chooser]] = [*self.attributes]
        if self.relations is not None:
            questions.append(self.relations)
        for table in self._tables(gold, adds_spans=False, obeys_answers=False):
            self._give_attributes(table, obeys_answers=True)
            for question, chooser in questions:
                tally.update(question.judge(table, chooser, self.electorate) if question.rules else {})
        return tally

    def _tables(
        self, evidence: Sequence[Evidence], adds_spans: bool, obeys_answers: bool
    ) -> Iterator[SpanTable]:
        for group in in_groups(evidence, VECTORS_AT_ONCE, lambda item: len(item) + 1):
            documents = [item.sentence for item in group]
            if adds_spans and self.nesting is not None:
                documents = self.nesting.annotate(group)
            documents = [
                _obedient(document) if obeys_answers else document.replace() for document in documents
            ]
            yield SpanTable(list(map(Evidence, documents, (item.vectors for item in group))), self.projection)

    def _give_attributes(self, table: SpanTable, obeys_answers: bool, tally: Tally | None = None) -> None:
        if not self.attributes:
            return
        for document in table.documents:
            document.predicted_attributes = [{} for _ in document.predicted_spans or []]
        for question, chooser in self.attributes:
            question.give(table, chooser, self.electorate, obeys_answers, tally)

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        """Built-in rules are stored as data, and of Python rules only the names."""
        in_python = python_rules(self.rules)
        arrays = _prefixed("projection", vars(self.projection))
        for number, (_, chooser) in enumerate(self.attributes):
            arrays |= _prefixed(f"attribute {number}", chooser.arrays())
        if self.relations is not None:
            arrays |= _prefixed("relations", self.relations[1].arrays())
        nesting, nesting_arrays = self.nesting.stored() if self.nesting else (None, {})
        arrays |= _prefixed("nesting", nesting_arrays)
        content = FORMAT.stamp() | {
            "nesting": nesting,
            "schema": dataclasses.asdict(_without_descriptions(self.schema)),
            "rules": {
                name_of(rule): None if rule in in_python else rule_as_data(rule) for rule in self.rules
            },
            "concepts": self.electorate.concepts.ids,
            "spacy_model": self.electorate.spacy_model if in_python else DEFAULT_PIPELINE,
            "attributes": [dataclasses.asdict(question) for question, _ in self.attributes],
            "relations": self.relations and dataclasses.asdict(self.relations[0]),
        }
        # As an array, since the header that holds a file's metadata has a limit.
        arrays["content"] = np.frombuffer(json.dumps(content).encode(), np.uint8)
        return safetensors.numpy.save(arrays)

    @classmethod
    def load(cls, path: Path, rules: Sequence[Rule] = ()) -> "Structure":
        try:
            return cls.from_bytes(path.read_bytes(), path, rules)
        except OSError as error:
            raise DataError(f"{path} cannot be read: {error.strerror}.") from None

    @classmethod
    def from_bytes(cls, data: bytes, name: object, rules: Sequence[Rule] = ()) -> "Structure":
        """A Python rule that it was fitted with abstains unless it is among `rules`."""
        try:
            arrays = safetensors.numpy.load(data)
            content = json.loads(arrays["content"].tobytes())
            FORMAT.verify(content, name)
            schema = pydantic.TypeAdapter(Schema).validate_python(content["schema"])
            electorate = Electorate(
                _restored_rules(content["rules"], rules),
                Concepts(content["concepts"]),
                schema.new_names,
                content["spacy_model"],
            )
            attributes = [
                (AttributeQuestion(**fields), Chooser.of_arrays(_part(f"attribute {number}", arrays)))
                for number, fields in enumerate(content["attributes"])
            ]
            relations = None
            if content["relations"]:
                question = RelationQuestion.of_json(content["relations"])
                relations = question, Chooser.of_arrays(_part("relations", arrays))
            nesting = None
            if content["nesting"]:
                term_lists = TermLists(rules, schema.names, schema.new_names)
                nesting = Nesting.restored(content["nesting"], _part("nesting", arrays), term_lists)
            projection = Projection(**_part("projection", arrays))
            return cls(schema, electorate, nesting, projection, attributes, relations)
        except (ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
            raise DataError(f"{name} is damaged ({error}). Label or train again.") from None


def lesson_of(document: Document) -> Document:
    """The document with a verdict that says what was predicted, so that another model can learn it."""
    attributes = {span: chosen for span, chosen in predicted_attributes_by_span(document).items() if chosen}
    relations = None if document.predicted_relations is None else predicted_relations_of_spans(document)
    verdict = Verdict.complete(document.predicted_spans or [], len(document.tokens), attributes, relations)
    return document.replace(verdict=verdict)


def _with_marks(lesson: Evidence) -> Evidence:
    """The lesson with the marked spans, and with the predicted ones where nobody has looked."""
    sentence = lesson.sentence
    verdict = sentence.verdict or Verdict()
    unjudged = [span for span in sentence.predicted_spans or [] if not verdict.overrules(span)]
    return Evidence(sentence.replace(predicted_spans=sorted({*unjudged, *verdict.all_spans})), lesson.vectors)


def _obedient(document: Document) -> Document:
    return with_verdict_laid_over(document) if document.verdict else document.replace()


def _without_descriptions(schema: Schema) -> Schema:
    """They may quote the text, and a model is made to be shared."""
    return dataclasses.replace(
        schema,
        attribute_descriptions={},
        types=tuple(dataclasses.replace(kind, description="") for kind in schema.types),
        relations=tuple(dataclasses.replace(kind, description="") for kind in schema.relations),
    )


def _restored_rules(stored: Mapping[str, Any], loaded: Sequence[Rule]) -> dict[str, Any]:
    by_name = {name_of(rule): rule for rule in structure_rules(loaded)}
    return {
        name: by_name[name] if data is None else rule_of_data(data)
        for name, data in stored.items()
        if data is not None or name in by_name
    }


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def _part(prefix: str, arrays: Arrays) -> Arrays:
    return {
        name.removeprefix(f"{prefix}."): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}.")
    }
