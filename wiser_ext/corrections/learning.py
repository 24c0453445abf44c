"""Corrections show which rules do harm, and replace the posterior where they apply."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from wiser_ext.corrections.records import Correction, Match, find_matches
from wiser_ext.documents.columns import to_documents, values_of
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.parts import part_of
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.tag_set import TagSet

logger = logging.getLogger(__name__)

_STANDARD_ERRORS = 2.0


def matches_in_table(corrections: Sequence[Correction], table: pa.Table) -> list[Match]:
    if not corrections:
        return []
    return list(find_matches(corrections, values_of(table["tokens"]), values_of(table["sentence_starts"])))


def trusted_votes(table: pa.Table, rules: Sequence[str]) -> Iterator[Match]:
    """A person's labels hold whatever the label model is, as corrections do."""
    for number, document in enumerate(to_documents(table) if rules else ()):
        for start, end, label in (span for rule in rules for span in document.tag_votes.get(rule, [])):
            if TYPE_SEPARATOR not in label:
                yield Match(number, start, end, [] if label == OUTSIDE else [Span(0, end - start, label)], "")


def corrected_sentences(corrections: Sequence[Correction], tables: Iterable[pa.Table]) -> dict[str, Document]:
    """The first use of each, with the rules' votes, and with the correction as its gold."""
    found: dict[str, Document] = {}
    if corrections:
        for table in tables:
            for match in matches_in_table(
                [correction for correction in corrections if correction.key not in found], table
            ):
                if match.key not in found:
                    document = next(to_documents(table.slice(match.document, 1)))
                    found[match.key] = part_of(document, match.start, match.end).replace(spans=match.spans)
    return found


def harmful_rules(model: LabelModel, sentences: Sequence[Document]) -> list[str]:
    """Those without which the model makes clearly fewer errors on these sentences. The worst goes first."""
    votes, harmful = Votes.from_documents(sentences, model.tag_set.entity_types), list[str]()
    gold = {(number, span) for number, sentence in enumerate(sentences) for span in sentence.spans or []}

    def errors(hidden: list[str]) -> set[tuple[int, Span]]:
        spans = Decoded(model.tag_set, model.best_path(model.hide(votes, hidden)), votes.offsets).spans()
        return gold ^ {(number, span) for number, own in enumerate(spans) for span in own}

    def gain(rule: str, now: set[tuple[int, Span]]) -> float:
        """In standard errors, by a sign test over sentences."""
        without = errors([*harmful, rule])
        net = np.bincount([n for n, _ in now - without], minlength=len(sentences))
        net -= np.bincount([n for n, _ in without - now], minlength=len(sentences))
        return float(np.sign(net).sum()) / math.sqrt(max(np.count_nonzero(net), 1))

    trusted = getattr(model, "trusted_rules", [])
    while rules := [r for r in votes.tagging_rules + votes.linking_rules if r not in (*harmful, *trusted)]:
        now = errors(harmful)
        best, rule = max((gain(rule, now), rule) for rule in rules)
        if (
            best <= _STANDARD_ERRORS + math.sqrt(math.log(len(rules))) / 2
        ):  # Of many, one looks bad by chance.
            break
        logger.warning(
            "The corrections show that the rule '%s' does harm, so it is not counted. Fix it.", rule
        )
        harmful.append(rule)
    return harmful


def apply_matches(
    matches: Iterable[Match],
    tag_set: TagSet,
    posteriors: list[Posterior],
    spans: list[list[Span]],
    confidences: list[list[float]],
) -> None:
    """Changes the three lists, which have an item for each document."""
    by_document = defaultdict(list)
    for match in matches:
        by_document[match.document].append(match)
    for number, own in by_document.items():
        unary, pairwise = posteriors[number].unary.copy(), posteriors[number].pairwise.copy()
        scored = dict(zip(spans[number], confidences[number], strict=True))
        for _, start, end, gold, _ in own:
            unary[start:end] = np.eye(len(tag_set))[tag_set.encode(gold, end - start)]
            around = slice(max(start - 1, 0), end + 1)
            pairwise[around.start : end] = Posterior.independent(tag_set.tags, unary[around]).pairwise
            scored = {span: p for span, p in scored.items() if span.end <= start or span.start >= end}
            scored |= {Span(start + first, start + last, label): 1.0 for first, last, label in gold}
        posteriors[number] = Posterior(tag_set.tags, unary, pairwise)
        spans[number], confidences[number] = sorted(scored), [scored[span] for span in sorted(scored)]
