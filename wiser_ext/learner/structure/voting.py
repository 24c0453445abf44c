"""Runs attribute and relation rules on the spans of a table, and gives their votes as a matrix."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.document import Document
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.documents.terms.linking import with_ids
from wiser_ext.learner.structure.span_table import SpanTable
from wiser_ext.rules.applier import fail, in_project
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.mentions import Mention
from wiser_ext.rules.spacy_analysis import DEFAULT_PIPELINE, Analyser
from wiser_ext.rules.structure import Names, StructureRule, as_names


@dataclass(frozen=True)
class Electorate:
    """The rules, with what they need to read a text."""

    rules: Mapping[str, StructureRule] = field(default_factory=dict)
    concepts: Concepts = field(default_factory=Concepts)
    new_names: Mapping[str, str] = field(default_factory=dict)  # Of types that rules know by earlier ones.
    spacy_model: str = DEFAULT_PIPELINE

    def present_names(self, types: Names) -> list[str]:
        return [self.new_names.get(name, name) for name in as_names(types)]

    def mentions_in(self, table: SpanTable, with_attributes: bool) -> list[Mention]:
        """One for each span of the table."""
        if table.instances is None:
            self._analyser.start(None)
            table.instances = [self._instance_and_ids(document) for document in table.documents]
        mentions = []
        for document, (instance, ids) in zip(table.documents, table.instances, strict=True):
            of_document: list[Mention] = []
            chosen = document.predicted_attributes if with_attributes else []
            for span, concept, attributes in itertools.zip_longest(
                document.predicted_spans or [], ids, chosen
            ):
                start, end, label = span
                of_document.append(
                    Mention(instance, start, end, label, concept, dict(attributes or {}), of_document)
                )
            mentions += of_document
        return mentions

    def _instance_and_ids(self, document: Document) -> tuple[Instance, list[str | None]]:
        ids = with_ids([document], self.concepts)[0].ids_by_span
        return Instance(document, self._analyser), list(map(ids.get, document.predicted_spans or []))

    @cached_property
    def _analyser(self) -> Analyser:
        return Analyser(self.spacy_model)


def codes_of(rule: StructureRule, things: Iterable[Any], code: Callable[[Any], int]) -> NDArray[np.int16]:
    """The code of the rule's vote on each mention or pair. An error names the rule and the document."""
    codes = []
    with in_project(rule):
        for thing in things:
            try:
                codes.append(code(thing))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                fail(rule, f"document '{thing.instance.id}'", error)
    return np.array(codes, np.int16)
