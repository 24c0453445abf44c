"""Answered sentences that are to be looked at again, for what has been added to the task since."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.answers.schema import Schema
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.verdict import Verdict, includes
from wiser_ext.workflows.reviewing.sentences import Sentence


class Recheck(NamedTuple):
    sentence: Sentence
    types: list[str]  # Those that nobody has looked for in it.
    chance: float  # That it has a mention of one of them.
    details: Sequence[str] = ()  # The attributes and the relation types that its spans lack a check for.


def unchecked_types(answered: Document, types: Sequence[str]) -> list[str]:
    """Those that nobody has looked for, in a sentence that is answered from end to end."""
    verdict = verdict_on(answered)
    length = len(answered.tokens)
    if not verdict.covers(0, length) or verdict.covers(0, length, types):
        return []
    return [name for name in types if not verdict.covers(0, length, [name])]


def unchecked_details(verdict: Verdict, length: int, schema: Schema) -> list[str]:
    """The attributes and relation types that are open for some of the spans of an answered sentence."""
    if not (verdict.spans and schema.has_structure and verdict.covers(0, length)):
        return []
    spans = verdict.all_spans
    names = [
        name
        for span in spans
        for name in schema.attributes_of(span.label)
        if name not in verdict.attributes.get(span, {})
    ]
    over_all = [part.types for part in verdict.relation_ranges if (part.start, part.end) == (0, length)]
    for relation in schema.active_relations:
        heads = {span for span in spans if span.label in (relation.heads or [span.label])}
        tails = {span for span in spans if span.label in (relation.tails or [span.label])}
        has_a_pair = heads and tails and len(heads | tails) > 1
        is_checked = any(includes(types, relation.name) for types in over_all)
        if has_a_pair and not (is_checked and verdict.unlinked.isdisjoint(heads | tails)):
            names.append(relation.name)
    return list(dict.fromkeys(names))


def with_details(
    for_types: Sequence[Recheck], answered: Sequence[tuple[Sentence, Evidence]], schema: Schema
) -> list[Recheck]:
    """The rechecks for new types, and after them those for attributes and relations alone."""
    rechecks = {due.sentence: due for due in for_types}
    for sentence, evidence in answered:
        if names := unchecked_details(verdict_on(evidence.sentence), len(evidence), schema):
            # It has spans that these are for, so it is sure to teach something.
            rechecks[sentence] = rechecks.get(sentence, Recheck(sentence, [], 1.0))._replace(details=names)
    return list(rechecks.values())


def ranked_rechecks(
    answered: Sequence[tuple[Sentence, Evidence]], learner: Learner, types: Sequence[str]
) -> list[Recheck]:
    """The likeliest first. For a type with no example, those where an unmarked word looks like a name."""
    due = [
        (sentence, evidence, names)
        for sentence, evidence in answered
        if (names := unchecked_types(evidence.sentence, types))
    ]
    if not due:
        return []
    learner = learner.with_types(types)
    chain = learner.chain([evidence for _, evidence, _ in due], obeys_answers=True)
    unary = chain.summed_marginals(chain.transition_ids, 1).unary
    rechecks = []
    for (sentence, _, names), (start, end) in zip(due, itertools.pairwise(chain.offsets), strict=True):
        beginnings = unary[start:end, [learner.tag_set.index[f"B-{name}"] for name in names]]
        rechecks.append(Recheck(sentence, names, float(np.max(beginnings.sum(axis=1)))))
    return sorted(rechecks, key=lambda recheck: -recheck.chance)
