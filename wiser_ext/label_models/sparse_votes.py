"""Votes as lists of spans and links: how a shard keeps them until all rules and types are known."""

import io
import itertools
import json
import operator
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wiser_ext.core.errors import DataError
from wiser_ext.data.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.chain import Ints, offsets_of
from wiser_ext.sequences.spans import OUTSIDE


@dataclass(frozen=True)
class VoteSchema:
    """The rules of some documents, and what they vote for."""

    tagging_rules: list[str] = field(default_factory=list)
    linking_rules: list[str] = field(default_factory=list)
    labels: dict[str, list[str]] = field(default_factory=dict)  # The first rule and document with each.

    @classmethod
    def joined(cls, schemas: Iterable["VoteSchema"]) -> "VoteSchema":
        whole = cls()
        for schema in schemas:
            whole.tagging_rules.extend(
                rule for rule in schema.tagging_rules if rule not in whole.tagging_rules
            )
            whole.linking_rules.extend(
                rule for rule in schema.linking_rules if rule not in whole.linking_rules
            )
            whole.labels.update(
                {label: use for label, use in schema.labels.items() if label not in whole.labels}
            )
        return whole

    def types(self) -> list[str]:
        return sorted({name for label in self.labels for name in label.split(TYPE_SEPARATOR)} - {OUTSIDE})


@dataclass(frozen=True, eq=False)
class SparseVotes:
    """Rules and labels are positions in `schema`, and tokens count from the start of the first document."""

    schema: VoteSchema
    offsets: Ints  # (N + 1,)
    spans: Ints  # (4, S): rule, start, end and label
    links: Ints  # (3, L): rule, token, and 1 or -1

    @classmethod
    def from_documents(cls, documents: Sequence[Document]) -> "SparseVotes":
        offsets = offsets_of([len(document.tokens) for document in documents])
        schema = VoteSchema(
            list(dict.fromkeys(itertools.chain.from_iterable(document.tag_votes for document in documents))),
            list(dict.fromkeys(itertools.chain.from_iterable(document.link_votes for document in documents))),
        )
        spans, links = [np.zeros((4, 0), np.int64)], [np.zeros((3, 0), np.int64)]
        for number, rule in enumerate(schema.tagging_rules):
            owners, cast = _flat([document.tag_votes.get(rule, ()) for document in documents])
            starts, ends, labels = (list(map(operator.itemgetter(part), cast)) for part in range(3))
            for label in dict.fromkeys(labels):
                schema.labels.setdefault(label, [rule, documents[owners[labels.index(label)]].id])
            numbers = {label: position for position, label in enumerate(schema.labels)}
            bounds = np.array([starts, ends], np.int64) + offsets[owners]
            _check_within(offsets[owners] <= bounds[0], bounds, offsets, owners, documents, rule)
            spans.append(
                np.array([[number] * len(cast), *bounds, [numbers[label] for label in labels]], np.int64)
            )
        for number, rule in enumerate(schema.linking_rules):
            for side, vote in enumerate((1, -1)):
                owners, cast = _flat(
                    [document.link_votes.get(rule, ((), ()))[side] for document in documents]
                )
                tokens = np.array(cast, np.int64) + offsets[owners]
                _check_within(
                    offsets[owners] < tokens, np.array([tokens, tokens + 1]), offsets, owners, documents, rule
                )
                links.append(np.array([np.full_like(tokens, number), tokens, np.full_like(tokens, vote)]))
        return cls(schema, offsets, np.hstack(spans), np.hstack(links))

    def to_bytes(self) -> bytes:
        """Small, since a cluster is sent them at every step of fitting. Differences compress well."""
        content = io.BytesIO()
        schema = np.frombuffer(json.dumps(vars(self.schema)).encode(), np.uint8)
        np.save(content, schema)
        for array in (self.offsets, self.spans, self.links):
            np.save(content, np.diff(array, prepend=0).astype(np.int32))
        return zlib.compress(content.getvalue(), 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> "SparseVotes":
        file = io.BytesIO(zlib.decompress(content))
        schema, *arrays = (np.load(file, allow_pickle=False) for _ in range(4))
        return cls(
            VoteSchema(**json.loads(schema.tobytes())),
            *(array.cumsum(axis=-1, dtype=np.int64) for array in arrays),
        )


def _flat(lists: list[Sequence]) -> tuple[Ints, list]:
    """Which list each item is from, and the items."""
    owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))
    return owners, list(itertools.chain.from_iterable(lists))


def _check_within(
    starts_well: np.ndarray,
    bounds: Ints,
    offsets: Ints,
    owners: Ints,
    documents: Sequence[Document],
    rule: str,
) -> None:
    is_within = starts_well & (bounds[0] < bounds[1]) & (bounds[1] <= offsets[owners + 1])
    if not is_within.all():
        document = documents[owners[is_within.argmin()]]
        raise DataError(
            f"Rule '{rule}' votes outside the {len(document.tokens)} tokens of document '{document.id}'. "
            "Offsets count tokens, and links start at 1."
        )
