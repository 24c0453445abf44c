"""One attribute of spans: which spans have it, how the rules vote on it, and what the lessons say."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from wiser_ext.answers.schema import Schema
from wiser_ext.learner.structure.chooser import Ballots, Chooser
from wiser_ext.learner.structure.features import Features, span_inputs
from wiser_ext.learner.structure.schema import with_structure_of_rules
from wiser_ext.learner.structure.softmax import Inputs
from wiser_ext.learner.structure.span_table import SpanTable
from wiser_ext.learner.structure.tally import Tally, count_votes, judge_votes
from wiser_ext.learner.structure.voting import Electorate, codes_of
from wiser_ext.rules.mentions import Mention
from wiser_ext.rules.structure import AttributeRule
from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.verdict import Verdict

_BOLDNESS = 2.5  # A rare choice is worth giving at less than even odds, as its F1 shows.
_ANY_TYPE = "*"  # No type can have this name.


@dataclass(frozen=True)
class AttributeQuestion:
    """Types share a question if their attributes have the same name and the same usual choice."""

    name: str
    choices: list[str]
    choices_by_type: dict[str, list[str]]
    rules: list[str]

    @classmethod
    def all_in(cls, schema: Schema, electorate: Electorate) -> list["AttributeQuestion"]:
        if not schema.types:  # Spans will come with the input, and may have any type.
            schema = with_structure_of_rules(schema.knowing([_ANY_TYPE]), electorate.rules.values())
        groups: dict[tuple[str, str], dict[str, list[str]]] = {}
        for entity_type in schema.active:
            for name, choices in entity_type.attributes.items():
                if choices:
                    groups.setdefault((name, choices[0]), {})[entity_type.name] = list(choices)
        return [
            cls(
                name,
                list(dict.fromkeys(choice for choices in by_type.values() for choice in choices)),
                by_type,
                [
                    rule_name
                    for rule_name, rule in electorate.rules.items()
                    if isinstance(rule, AttributeRule)
                    and schema.renamed_attributes.get(rule.attribute, rule.attribute) == name
                ],
            )
            for (name, _), by_type in groups.items()
        ]

    def fit(self, lessons: SpanTable, weights: Floats, text: SpanTable, electorate: Electorate) -> Chooser:
        """There is a weight for each lesson."""
        spans, truths = self.answers_in(lessons)
        if len(spans) and not truths[:, 0].any():
            # Only rare choices are marked, and a learner that saw nothing else would give them to every span.
            spans, truths = self.answers_in(lessons, unsaid=self.choices[0])
        unanswered = self.ballots(text, self.spans_in(text), electorate)
        ruled = sorted(set().union(*self._choices_of_rules(electorate)))
        answered = self.ballots(lessons, spans, electorate)
        owners = lessons.owners[spans]
        return Chooser.fit(answered, truths, weights[owners], owners, [unanswered], ruled)

    def give(
        self,
        table: SpanTable,
        chooser: Chooser,
        electorate: Electorate,
        obeys_answers: bool,
        tally: Tally | None,
    ) -> None:
        """Adds each span's choice to its document's `predicted_attributes`, and the votes to the tally."""
        spans = self.spans_in(table)
        ballots = self.ballots(table, spans, electorate)
        picks = chooser.chances(ballots, _BOLDNESS).argmax(axis=1)
        if tally is not None:
            holds = np.eye(len(self.choices), dtype=bool)[picks]
            tally.update(count_votes(self.rules, self.choices, ballots.votes, holds, table.keys[spans]))
        choices = dict(zip(spans.tolist(), picks.tolist(), strict=True))
        if obeys_answers:
            answered, truths = self.answers_in(table)
            choices.update(zip(answered.tolist(), truths.argmax(axis=1).tolist(), strict=True))
        for span, choice in choices.items():
            owner = table.owners[span]
            attributes = table.documents[owner].predicted_attributes[span - table.first_spans[owner]]
            attributes[self.name] = self.choices[choice]

    def judge(self, gold: SpanTable, chooser: Chooser, electorate: Electorate) -> Tally:
        spans, truths = self.answers_in(gold)
        ballots = self.ballots(gold, spans, electorate)
        return judge_votes(self.rules, self._choices_of_rules(electorate), ballots, truths > 0, chooser)

    def _choices_of_rules(self, electorate: Electorate) -> list[list[int]]:
        """Those that each rule lists, but for the usual one. One that lists none of them may vote for all."""
        rare = range(1, len(self.choices))
        listed = (cast(AttributeRule, electorate.rules[name]).choices for name in self.rules)
        return [[choice for choice in rare if self.choices[choice] in own] or list(rare) for own in listed]

    def spans_in(self, table: SpanTable) -> Ints:
        """The numbers of those that have the attribute."""
        has_it = np.array([bool(self._choices_of(name)) for name in table.type_names], bool)
        return np.flatnonzero(has_it[table.type_numbers])

    def _choices_of(self, entity_type: str) -> list[str]:
        return self.choices_by_type.get(entity_type) or self.choices_by_type.get(_ANY_TYPE, [])

    def ballots(self, table: SpanTable, spans: Ints, electorate: Electorate) -> Ballots:
        votes = np.zeros((len(spans), len(self.rules)), np.int16)
        mentions = electorate.mentions_in(table, with_attributes=False) if self.rules else []
        for column, name in enumerate(self.rules):
            rule = cast(AttributeRule | None, electorate.rules.get(name))
            if rule is None:  # It is a Python rule, and was not loaded.
                continue
            is_asked = table.has_type(electorate.present_names(rule.types))[table.type_numbers[spans]]
            asked = (mentions[span] for span in spans[is_asked].tolist())
            votes[is_asked, column] = codes_of(rule, asked, partial(self._code, rule, electorate))
        by_type = [[choice in self._choices_of(name) for choice in self.choices] for name in table.type_names]
        possible = np.array(by_type, bool).reshape(-1, len(self.choices))[table.type_numbers[spans]]

        def inputs() -> Inputs:
            features = Features(len(spans))
            features.add_votes(self.rules, votes)
            return span_inputs(table, spans, features)

        return Ballots(votes, possible, inputs)

    def answers_in(self, lessons: SpanTable, unsaid: str | None = None) -> tuple[Ints, Floats]:
        """The spans whose attribute is answered, and for each a row with a 1 at its choice.

        A marked span that lacks the attribute counts as `unsaid`, if that is given.
        """
        spans, choices = [], []
        for span in self.spans_in(lessons).tolist():
            verdict = lessons.documents[lessons.owners[span]].verdict or Verdict()
            marked = lessons.spans[span]
            choice = verdict.attributes.get(marked, {}).get(self.name)
            if choice is None and unsaid and marked in verdict.all_spans_touching(marked.start, marked.end):
                choice = unsaid
            if choice is not None and choice in self.choices:
                spans.append(span)
                choices.append(self.choices.index(choice))
        return np.array(spans, np.int64), np.eye(len(self.choices))[choices]

    def _code(self, rule: AttributeRule, electorate: Electorate, mention: Mention) -> int:
        choice = rule._choice(mention, self._choices_of(mention.label), electorate.new_names)
        return 0 if choice is None else self.choices.index(choice) + 1
