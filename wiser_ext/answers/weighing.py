"""Where colleagues differ and nobody has settled it, they are voters, and a label model weighs them."""

import hashlib
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.answers.in_force import Claim, WeighedMark, claims_by_colleague, in_force
from wiser_ext.answers.letters import Letters
from wiser_ext.label_models.crowd import Crowd, Looks, likely_spans, weigh
from wiser_ext.sequences.chain import offsets_of
from wiser_ext.sequences.spans import OUTSIDE, split_tag
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import CheckedTypes, Verdict, includes

logger = logging.getLogger(__name__)


class _Passage(NamedTuple):
    """Tokens that several people have looked at. Its verdicts count from its first token."""

    key: str
    document: Letters
    start: int
    end: int
    undisputed: Verdict
    by_annotator: Mapping[str, Verdict]

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def is_disputed(self) -> bool:
        marked = {span for verdict in self.by_annotator.values() for span in verdict.spans}
        return any(
            not self.undisputed.covers(span.start, span.end, [span.label])
            for span in marked.difference(self.undisputed.spans)
        )


def key_of_claims(claims: Iterable[Claim], document: Letters) -> str:
    """It is the same wherever the same people have said the same of the same letters."""
    said = sorted(
        (claim.annotator or "", claim.start, claim.end, list(map(tuple, claim.marks))) for claim in claims
    )
    return hashlib.blake2b(ascii((document.digest, said)).encode(), digest_size=12).hexdigest()


def weigh_differences(claimed: Iterable[tuple[Letters, Sequence[Claim]]]) -> dict[str, list[WeighedMark]]:
    """For each document with an open difference, by `key_of_claims`, the spans that are chosen there."""
    # Copies of a document share their answers, which must count once.
    distinct = {key_of_claims(claims, document): (document, claims) for document, claims in claimed}
    passages = [passage for key in sorted(distinct) for passage in _shared_passages(key, *distinct[key])]
    disputed = [number for number, passage in enumerate(passages) if passage.is_disputed]
    if not disputed:
        return {}
    crowd = _crowd_of(passages)
    chain = weigh(crowd)
    weighed: dict[str, list[WeighedMark]] = {}
    for number in disputed:
        passage = passages[number]
        marked = {span[:2] for verdict in passage.by_annotator.values() for span in verdict.spans}
        chosen = likely_spans(chain.cut(*crowd.offsets[number : number + 2]), crowd.tag_set, marked)
        bounds = passage.document.bounds[passage.start : passage.end + 1]
        weighed.setdefault(passage.key, []).extend(
            WeighedMark(bounds[span.start], bounds[span.end], span.label, probability)
            for span, probability in chosen
            if not passage.undisputed.spans_touching(span.start, span.end)
        )
    logger.info(
        "%d annotators differ in %d passages that nobody has settled. Each is weighed by how they err.",
        crowd.looks.annotators.max() + 1,
        len(disputed),
    )
    return weighed


def _shared_passages(key: str, document: Letters, claims: Sequence[Claim]) -> Iterator[_Passage]:
    """What only one person has seen says nothing of how they err, and is left out."""
    verdicts = {name: in_force(said, document) for name, said in sorted(claims_by_colleague(claims).items())}
    if not verdicts:
        return
    readers = np.zeros(len(document.tokens), np.int64)
    for verdict in verdicts.values():
        for start, end, _ in verdict.ranges:
            readers[start:end] += 1
    is_shared = readers > 1
    undisputed = in_force(claims, document)
    for verdict in (*verdicts.values(), undisputed):
        for start, end, _ in verdict.spans:
            is_shared[start:end] |= is_shared[start:end].any()  # No passage ends inside a span.
    edges = np.flatnonzero(np.diff(is_shared, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        by_annotator = {name: part for name, whole in verdicts.items() if (part := whole.cut(start, end))}
        yield _Passage(key, document, start, end, undisputed.cut(start, end), by_annotator)


def _crowd_of(passages: Sequence[_Passage]) -> Crowd:
    verdicts = [verdict for part in passages for verdict in (part.undisputed, *part.by_annotator.values())]
    tag_set = TagSet(sorted({span.label for verdict in verdicts for span in verdict.spans}), "BIO")
    offsets = offsets_of([passage.length for passage in passages])
    annotators: dict[str, int] = {}
    scopes: dict[CheckedTypes, int] = {}
    blocks = []
    for passage, offset in zip(passages, offsets.tolist(), strict=False):
        for name, verdict in passage.by_annotator.items():
            tags = tag_set.encode(verdict.spans, passage.length)
            previous_tags = np.concatenate([[0], tags[:-1]])
            for start, end, types in verdict.ranges:
                looks = Looks(
                    tokens=np.arange(offset + start, offset + end),
                    annotators=np.full(end - start, annotators.setdefault(name, len(annotators))),
                    tags=tags[start:end],
                    previous_tags=previous_tags[start:end],
                    scopes=np.full(end - start, scopes.setdefault(types, len(scopes))),
                )
                blocks.append(looks)
    types_of_tags = [split_tag(tag)[1] for tag in tag_set.tags]
    in_scope = [[name == OUTSIDE or includes(types, name) for name in types_of_tags] for types in scopes]
    allowed = [passage.undisputed.allowed_tags(tag_set, passage.length) for passage in passages]
    numbers: dict[str, int] = {}
    words = itertools.chain(*(passage.document.tokens[passage.start : passage.end] for passage in passages))
    return Crowd(
        tag_set=tag_set,
        looks=Looks(*map(np.concatenate, zip(*blocks, strict=True))),
        scopes=np.array(in_scope),
        allowed=np.concatenate(allowed),
        words=np.array([numbers.setdefault(word, len(numbers)) for word in words]),
        offsets=offsets,
    )
