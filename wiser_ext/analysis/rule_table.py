"""How much each rule votes, how it stands to the others, and, with dev gold, how good it is."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.scores import add_scores, entity_numbers, with_gold
from wiser_ext.learner.structure.model import Structure
from wiser_ext.learner.structure.tally import Tally
from wiser_ext.rules.base import name_of
from wiser_ext.rules.structure import AttributeRule
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.marks import ATTRIBUTE, RELATION
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, split_tag

_TOKENS_AT_ONCE = 4000
_MUTED = "was switched off when this model was fitted, and is not counted"
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # Any odd number with well-mixed bits would do.


@dataclass(frozen=True)
class RuleRow:
    """docs/judging.md defines the columns. A share that has nothing to be a share of is None."""

    rule: str
    kind: str
    votes: int
    coverage: float | None
    overlap: float | None
    conflict: float | None
    accuracy: float | None
    precision: float | None = None
    recall: float | None = None
    f1_without: float | None = None
    warning: str | None = None


class RuleCounts(NamedTuple):
    """They add up over shards. Each rule has its votes, and those that are shared, opposed and believed."""

    tokens: int
    pairs: int
    tagging: Floats  # (tagging rules, 4)
    linking: Floats  # (linking rules, 4)

    @classmethod
    def none(cls, layout: Votes) -> "RuleCounts":
        tagging, linking = len(layout.tagging_rules), len(layout.linking_rules)
        return cls(0, 0, np.zeros((tagging, 4)), np.zeros((linking, 4)))

    @classmethod
    def of(cls, posteriors: Iterable[Posterior | None], votes: Votes) -> "RuleCounts":
        """The model's posteriors lie end to end, as the votes do."""
        if not votes.num_tokens:
            return cls.none(votes)
        tags, same = _type_marginals(
            [posterior for posterior in posteriors if posterior and len(posterior.unary)], votes
        )
        pairs = votes.num_tokens - len(votes.first_tokens)
        return cls(
            votes.num_tokens,
            pairs,
            _tagging_counts(votes, tags),
            _linking_counts(votes, same),
        )


def rule_rows(
    model: LabelModel, layout: Votes, counts: RuleCounts, dev: Iterable[Sequence[Document]]
) -> list[RuleRow]:
    """`dev` gives the dev documents shard by shard."""
    rows = [
        RuleRow(
            rule,
            kind,
            int(cast),
            _share(cast, chances),
            _share(shared, cast),
            _share(opposed, cast),
            _share(right, cast),
        )
        for kind, rules, table, chances in (
            ("tagging", layout.tagging_rules, counts.tagging, counts.tokens),
            ("linking", layout.linking_rules, counts.linking, counts.pairs),
        )
        for rule, (cast, shared, opposed, right) in zip(rules, table, strict=True)
    ]
    rows = [
        dataclasses.replace(row, warning=_MUTED) if row.rule in model.muted_rules else row for row in rows
    ]
    whole = SpanScorer()
    without = {row.rule: SpanScorer() for row in rows}
    matches: dict[str, Counter[str]] = {row.rule: Counter() for row in rows}
    for documents in with_gold(dev):
        votes, entities = Votes.from_documents(documents, layout.entity_types), entity_numbers(documents)
        add_scores(whole, model, votes, documents)
        for rule, scorer in without.items():
            add_scores(scorer, model, model.hide(votes, [rule]), documents)
            matches[rule].update(_against_gold(rule, documents, votes, entities))
    if not whole.sequences:
        return rows
    return [
        dataclasses.replace(
            row,
            **_precision_and_recall(matches[row.rule], whole.gold.total()),
            f1_without=without[row.rule].f1 - whole.f1,
        )
        for row in rows
    ]


def structure_rule_rows(
    structure: Structure, tally: Tally, dev: Iterable[Sequence[Document]]
) -> list[RuleRow]:
    """Those of attribute and relation rules. `tally` is of the training split, and `dev` gives its shards."""
    counts = tally.copy()
    for documents in dev if structure.rules else ():
        counts.update(structure.judge_rules(documents))
    rows = []
    for rule in structure.rules:
        own = Counter({figure: count for (name, figure), count in counts.items() if name == name_of(rule)})
        f1_with, f1_without = (
            _share(2 * own[f"right {case}"], own[f"given {case}"] + own["gold"])
            for case in ("with", "without")
        )
        rows.append(
            RuleRow(
                name_of(rule),
                ATTRIBUTE if isinstance(rule, AttributeRule) else RELATION,
                own["votes"],
                _share(own["votes"], own["things"]),
                overlap=_share(own["shared"], own["votes"]),
                conflict=_share(own["opposed"], own["votes"]),
                accuracy=_share(own["followed"], own["votes"]),
                precision=_share(own["right"], own["judged"]),
                recall=_share(own["found"], own["to find"]) if own["found"] or not own["right"] else None,
                f1_without=(f1_without or 0) - (f1_with or 0) if own["gold"] else None,
            )
        )
    return rows


def vote_digests(votes: Votes, texts: Sequence[str]) -> dict[str, int]:
    """A number for each rule, which changes when its votes on these documents do. They add up over shards.

    A vote is known by its document's text, its place there and its types' names. Its code in `votes` will
    not do, since that shifts when another rule's type comes or goes.
    """
    lengths = np.diff(votes.offsets)
    documents = np.repeat(np.array(list(map(_number_for, texts)), np.uint64), lengths)
    positions = np.arange(votes.num_tokens) - np.repeat(votes.offsets[:-1], lengths)
    places = documents + 2 * positions.astype(np.uint64)
    names = np.array([OUTSIDE, *votes.entity_types])
    labels = np.array([_number_for(str(sorted(names[tags].tolist()))) for tags in votes.choices], np.uint64)
    digests = {}
    for rule, codes, goes_on in zip(votes.tagging_rules, votes.tags.T, votes.inside_spans.T, strict=True):
        cast = np.flatnonzero(codes)
        digests[rule] = _sum_of_hashes(places[cast] + labels[codes[cast]] + goes_on[cast])
    for rule, links in zip(votes.linking_rules, votes.links.T, strict=True):
        cast = np.flatnonzero(links)
        digests[rule] = _sum_of_hashes(places[cast] + (links[cast] > 0))
    return digests


def _number_for(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8])


def _sum_of_hashes(numbers: np.ndarray) -> int:
    """Each number is scrambled, so that two changes do not cancel. Its upper half is kept for the sum."""
    for _ in range(2):
        numbers = (numbers ^ (numbers >> 32)) * _SCRAMBLER
    return int((numbers >> 32).sum())


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _type_marginals(posteriors: Sequence[Posterior], votes: Votes) -> tuple[Floats, Floats]:
    """(T, K) each token's type, and (T,) the chance that it has the type of the token before."""
    types = [split_tag(label)[1] for label in posteriors[0].labels]
    is_type = np.equal.outer(types, [OUTSIDE, *votes.entity_types]).astype(float)
    is_same = is_type @ is_type.T
    same = [np.r_[0, posterior.expected(is_same)] for posterior in posteriors]
    tags = [
        posterior.unary[start : start + _TOKENS_AT_ONCE] @ is_type
        for posterior in posteriors
        for start in range(0, len(posterior.unary), _TOKENS_AT_ONCE)
    ]
    return np.concatenate(tags), np.concatenate(same)


def _tagging_counts(votes: Votes, tags: Floats) -> Floats:
    patterns, counts = votes.distinct_tags
    disagree = (votes.choices.astype(int) @ votes.choices.T == 0) & np.outer(*[votes.choices.any(axis=1)] * 2)
    right = (votes.count_codes(tags) * votes.choices).sum(axis=(1, 2))
    found = np.zeros((len(votes.tagging_rules), 4))
    is_shared = np.count_nonzero(patterns, axis=1) > 1
    for row, codes, believed in zip(found, patterns.T, right, strict=True):
        own = np.flatnonzero(codes)
        cast, opposed = counts[own], disagree[codes[own, None], patterns[own]].any(axis=1)
        row[:] = cast.sum(), cast @ is_shared[own], cast @ opposed, believed
    return found


def _linking_counts(votes: Votes, same: Floats) -> Floats:
    if not votes.linking_rules:
        return np.zeros((0, 4))
    by_tag = (
        votes.sum_scores(np.broadcast_to(votes.choices, (len(votes.tagging_rules), *votes.choices.shape))) > 0
    )
    before = np.roll(by_tag, 1, axis=0)
    tags_say = np.where((by_tag & before).any(axis=1), 1, -1) * (by_tag.any(axis=1) & before.any(axis=1))
    found = np.zeros((len(votes.linking_rules), 4))
    for row, column in zip(found, votes.links.T, strict=True):
        cast = np.flatnonzero(column)
        own, all_links = column[cast], votes.links[cast]
        shared = np.count_nonzero(all_links, axis=1) > 1
        opposed = (all_links == -own[:, None]).any(axis=1) | (tags_say[cast] == -own)
        believed = np.where(own == 1, same[cast], 1 - same[cast])
        row[:] = len(cast), shared.sum(), opposed.sum(), believed.sum()
    return found


def _against_gold(
    rule: str, documents: Sequence[Document], votes: Votes, entities: np.ndarray
) -> dict[str, int]:
    """Counts that add up over shards."""
    if rule in votes.linking_rules:
        column, is_same = votes.links[:, votes.linking_rules.index(rule)], entities == np.roll(entities, 1)
        inside = is_same & (entities > 0)
        return {
            "links": np.count_nonzero(column),
            "right links": np.sum(column == np.where(is_same, 1, -1)),
            "pairs inside": inside.sum(),
            "linked inside": np.sum(column[inside] == 1),
        }
    if rule not in votes.tagging_rules:
        return {}
    is_voted = votes.tags[:, votes.tagging_rules.index(rule)] > 0
    are_right = [
        any((start, end, name) in (document.spans or []) for name in label.split(TYPE_SEPARATOR))
        for document in documents
        for start, end, label in document.tag_votes.get(rule, [])
        if label != OUTSIDE
    ]
    return {
        "spans": len(are_right),
        "right spans": sum(are_right),
        "tokens": is_voted.sum(),
        "tokens outside": np.sum(entities[is_voted] == 0),
    }


def _precision_and_recall(counts: Counter[str], gold: int) -> dict[str, Any]:
    if "links" in counts:
        return {
            "precision": _share(counts["right links"], counts["links"]),
            "recall": _share(counts["linked inside"], counts["pairs inside"]),
        }
    if counts["spans"]:
        return {
            "precision": _share(counts["right spans"], counts["spans"]),
            "recall": _share(counts["right spans"], gold),
        }
    return {"precision": _share(counts["tokens outside"], counts["tokens"])}
