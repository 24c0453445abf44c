"""All spans of a nested task. The chain, the model of heads and the rules' votes each have a say."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.nesting_heads import REACH, HeadModel, Kind, Layout
from wiser_ext.learner.structure.nesting_inputs import TokenReader
from wiser_ext.learner.structure.nesting_votes import Case, TermLists, VoteBeliefs
from wiser_ext.sequences.spans import Span, SpansByToken, clash, holds
from wiser_ext.sequences.verdict import Verdict

_LEAST_CHANCE = 0.31  # Below about half of the F1, a span lowers the F1.
# The say that the heads have against the chain. It grows with the marked spans of a type, and is half as
# large after so many. A span that the chain is sure of always stays.
_SHARE_OF_HEADS, _SPANS_FOR_HALF_THE_SHARE = 0.67, 5
# After few lessons, both models doubt new words too much. So the heads' odds are raised by this factor, and
# this share of the chain's doubt is taken away. Both fade, to a half after so many marked spans.
_BOLDNESS, _FORGIVEN_DOUBT, _SPANS_FOR_HALF_THE_BOLDNESS = 7.0, 0.7, 30
# Two types that have never overlapped count as if they had this often. That is set against the root of the
# number of marked spans, times the second.
_UNSEEN_OVERLAPS, _DOUBT_OF_OVERLAPS = 0.2, 0.2
_MORE_LIKELY_THAN_NOT = 0.5
_MOST_TOKENS, _MOST_NUMBERS = 200_000, 2**26  # Of the lessons' vectors, which are all in memory.
_TOKENS_AT_ONCE = 10_000
_NO_TERM_LISTS = TermLists()


@dataclass(frozen=True)
class Nesting:
    """No method changes it, so one thread may annotate with it while another learns."""

    heads: HeadModel | None  # None until a span is marked.
    marked_counts: Mapping[str, int]  # Of the lessons' spans, by type.
    overlap_counts: Mapping[tuple[str, str], int]  # Of their pairs that overlap, by the two types.
    beliefs: VoteBeliefs
    term_lists: TermLists

    @classmethod
    def fit(
        cls,
        lessons: Sequence[Evidence],
        weights: Sequence[float] | None = None,
        term_lists: TermLists = _NO_TERM_LISTS,
    ) -> "Nesting":
        """Each lesson is a sentence or a longer passage with its verdict. There need be none."""
        taught = _affordable(lessons, [1.0] * len(lessons) if weights is None else weights)
        prepared = [_with_whole_spans(term_lists.with_all_votes(lesson)) for lesson in taught]
        verdicts = [lesson.sentence.verdict or Verdict() for lesson in prepared]
        marked = [span for verdict in verdicts for span in verdict.all_spans]
        overlaps = Counter(types for verdict in verdicts for types in _overlaps_in(verdict))
        counts = Counter(span.label for span in marked if _is_within_reach(span))
        heads = HeadModel.fit(prepared, list(taught.values())) if counts else None
        beliefs = VoteBeliefs.fit([lesson.sentence for lesson in prepared])
        return cls(heads, counts, overlaps, beliefs, term_lists)

    @property
    def width(self) -> int:
        """That of the vectors which it reads. It is 0 if it reads none."""
        return len(self.heads.reader.centre) if self.heads else 0

    @cached_property
    def _inexperience(self) -> float:
        return 1 / (1 + sum(self.marked_counts.values()) / _SPANS_FOR_HALF_THE_BOLDNESS)

    def annotate(self, evidence: Sequence[Evidence]) -> list[Document]:
        """Copies of documents that have the chain's spans, with all spans in their place."""
        documents = []
        boldness = 1 + _BOLDNESS * self._inexperience
        for group in in_groups(evidence, _TOKENS_AT_ONCE, lambda item: len(item) + 1):
            voted = list(map(self.term_lists.with_all_votes, group))
            by_heads = self.heads.chances(voted, boldness) if self.heads else [{} for _ in group]
            for item, with_votes, of_heads in zip(group, voted, by_heads, strict=True):
                chances = self._chances(with_votes.sentence, of_heads)
                spans = _chosen(chances)
                confidences = [chances[span] for span in spans]
                documents.append(
                    item.sentence.replace(predicted_spans=spans, predicted_confidences=confidences)
                )
        return documents

    def _chances(self, document: Document, of_heads: Mapping[Span, float]) -> dict[Span, float]:
        """The probability of each span that anyone proposes."""
        chain = document.predicted_spans or []
        of_chain = dict(zip(chain, document.predicted_confidences or [1.0] * len(chain), strict=True))
        of_rules = self.beliefs.chances(document)
        for fragment in _fragments(document, of_rules):
            del of_chain[fragment]
        doubt = 1 - _FORGIVEN_DOUBT * self._inexperience
        chances = {
            span: self._joined(span, of_heads.get(span, 0), 1 - doubt * (1 - confidence))
            for span, confidence in of_chain.items()
        }
        chain_by_token = SpansByToken(of_chain)
        chosen = SpansByToken(span for span in chances if chances[span] >= _LEAST_CHANCE)
        proposed = [
            span for span, chance in of_heads.items() if chance > _LEAST_CHANCE and span not in of_chain
        ]
        for span in sorted(proposed, key=of_heads.__getitem__, reverse=True):
            # The chain says nothing against a span that it had no room for.
            has_no_room = any(
                holds(other, span) or of_heads.get(other, 0) > _MORE_LIKELY_THAN_NOT
                for other in chain_by_token.overlapping(span)
            )
            chance = of_heads[span] if has_no_room else self._joined(span, of_heads[span], 0)
            chances[span] = chance * self._usualness(span, chosen)
            if chances[span] >= _LEAST_CHANCE:
                chosen.add(span)
        for span, belief in of_rules.items():
            if belief < _MORE_LIKELY_THAN_NOT:
                belief = self._joined(span, of_heads.get(span, 0), belief) * self._usualness(span, chosen)
            chances[span] = max(belief, chances.get(span, 0))
        return chances

    def _usualness(self, span: Span, others: SpansByToken) -> float:
        """It is near 1 if the lessons often have its type overlap that of its nearest neighbour in length."""
        length = span.end - span.start
        overlapping = others.overlapping(span) - {span}
        if not overlapping:
            return 1.0
        nearest = min(overlapping, key=lambda other: (abs(other.end - other.start - length), other))
        outer, inner = _types_of(span, nearest)
        seen = self.overlap_counts.get((outer, inner), 0) + _UNSEEN_OVERLAPS
        return seen / (seen + _DOUBT_OF_OVERLAPS * self.marked_counts.get(outer, 0) ** 0.5)

    def _joined(self, span: Span, of_heads: float, of_others: float) -> float:
        count = self.marked_counts.get(span.label, 0) * _is_within_reach(span)
        share = _SHARE_OF_HEADS * count / (count + _SPANS_FOR_HALF_THE_SHARE)
        return share * of_heads + (1 - share) * of_others

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays. They name types and rules, and hold words only as hashes."""
        content = {
            "kinds": self.heads and self.heads.kinds,
            "marked_counts": self.marked_counts,
            "overlap_counts": list(self.overlap_counts.items()),
            "beliefs": list(self.beliefs.counts.items()),
        }
        return content, {"weights": self.heads.weights, **vars(self.heads.reader)} if self.heads else {}

    @classmethod
    def restored(
        cls,
        content: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        term_lists: TermLists = _NO_TERM_LISTS,
    ) -> "Nesting":
        """Takes back what `stored` gave. Raises ValueError, LookupError or TypeError if that is damaged."""
        heads = None
        if content["kinds"]:
            kinds = [Kind(int(layer), str(label)) for layer, label in content["kinds"]]
            reader = TokenReader(*(arrays[field.name] for field in dataclasses.fields(TokenReader)))
            if arrays["weights"].shape != (Layout(kinds).size(reader),):
                raise ValueError("its weights for nested spans do not fit together")
            heads = HeadModel(kinds, reader, arrays["weights"])
        beliefs = VoteBeliefs({Case(*case): (right, judged) for case, (right, judged) in content["beliefs"]})
        overlaps = {(outer, inner): count for (outer, inner), count in content["overlap_counts"]}
        return cls(heads, dict(content["marked_counts"]), overlaps, beliefs, term_lists)


def _affordable(lessons: Sequence[Evidence], weights: Sequence[float]) -> dict[Evidence, float]:
    """The lessons that teach anything, with their weights. Of too many, the weightiest and a sample stay."""
    width = max((lesson.vectors.shape[1] for lesson in lessons if lesson.vectors is not None), default=1)
    room = min(_MOST_TOKENS, _MOST_NUMBERS // max(width, 1))
    shuffled = np.random.default_rng(0).permutation(len(lessons)).tolist()
    kept = []
    for number in sorted(shuffled, key=weights.__getitem__, reverse=True):
        if room > 0 and lessons[number].sentence.verdict and weights[number] > 0:
            kept.append(number)
            room -= len(lessons[number])
    return {lessons[number]: weights[number] for number in sorted(kept)}


def _with_whole_spans(lesson: Evidence) -> Evidence:
    """No sentence starts inside a marked span."""
    marked = (lesson.sentence.verdict or Verdict()).all_spans
    return Evidence(lesson.sentence.without_breaks_in(marked), lesson.vectors)


def _is_within_reach(span: Span) -> bool:
    return span.end - span.start < 2 * REACH


def _fragments(document: Document, of_rules: Mapping[Span, float]) -> list[Span]:
    """The chain's spans that no rule votes for, and that are a part of a trusted vote for their type.

    Where one rule votes for "University of Oslo" and two for "Oslo", the chain gives "University of" too.
    """
    if not of_rules:
        return []
    trusted = SpansByToken(span for span, belief in of_rules.items() if belief >= _MORE_LIKELY_THAN_NOT)
    voted = {span for votes in document.tag_votes.values() for span in votes}
    return [
        span
        for span in document.predicted_spans or []
        if span not in voted
        and any(vote.label == span.label and holds(vote, span) for vote in trusted.overlapping(span))
    ]


def _chosen(chances: Mapping[Span, float]) -> list[Span]:
    """The likely spans, in order. Two that clash are mostly rivals, and both stay only if probable."""
    likely = sorted(
        (span for span, chance in chances.items() if chance >= _LEAST_CHANCE), key=chances.__getitem__
    )
    chosen = []
    by_token = SpansByToken()
    for span in reversed(likely):
        is_probable = chances[span] > _MORE_LIKELY_THAN_NOT
        if is_probable or not any(clash(span, other) for other in by_token.overlapping(span)):
            chosen.append(span)
            by_token.add(span)
    return sorted(chosen)


def _types_of(span: Span, other: Span) -> tuple[str, str]:
    """That of the longer of two spans, and that of the shorter."""
    longer, shorter = sorted((span, other), key=lambda item: (item.start - item.end, item.label))
    return longer.label, shorter.label


def _overlaps_in(verdict: Verdict) -> Iterator[tuple[str, str]]:
    for span in verdict.all_spans if verdict.inner else ():
        for other in verdict.all_spans_touching(span.start, span.end):
            if span < other:
                yield _types_of(span, other)
