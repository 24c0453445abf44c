"""Votes as lists of spans and links: how a shard keeps them until all rules and types are known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from wiser_ext.core.errors import DataError
from wiser_ext.documents.columns import flattened, to_table
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.chain import Ints, offsets_of
from wiser_ext.sequences.spans import OUTSIDE

VOTE_COLUMNS = ["id", "tag_votes", "link_votes"]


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
        return cls.from_table(
            to_table(documents, VOTE_COLUMNS), [len(document.tokens) for document in documents]
        )

    @classmethod
    def from_table(cls, table: pa.Table, lengths: list[int] | Ints) -> "SparseVotes":
        """From a posterior dataset's `VOTE_COLUMNS`, and the number of each document's tokens."""
        offsets, ids = offsets_of(lengths), table["id"]

        def placed(
            owners: Ints, starts: Ints, ends: Ints, lowest: int, rules: list[str], voters: Ints
        ) -> Ints:
            is_within = (lowest <= starts) & (starts < ends) & (ends <= np.diff(offsets)[owners])
            if not is_within.all():
                owner, rule = owners[is_within.argmin()], rules[voters[is_within.argmin()]]
                raise DataError(
                    f"Rule '{rule}' votes outside the {lengths[owner]} tokens of document '{ids[owner]}'. "
                    "Offsets count tokens, and links start at 1."
                )
            return np.array([starts, ends]) + offsets[owners]

        documents, entries = flattened(table["tag_votes"])
        (tagging_rules, rules), (rows, cast) = (
            _numbered(entries.field("rule")),
            flattened(entries.field("spans")),
        )
        (labels, voted), owners, voters = _numbered(cast.field("label")), documents[rows], rules[rows]
        starts, ends = cast.field("start").to_numpy(), cast.field("end").to_numpy()
        bounds = placed(owners, starts, ends, 0, tagging_rules, voters)
        spans, firsts = np.array([voters, *bounds, voted], np.int64), np.unique(voted, return_index=True)[1]
        uses = [[tagging_rules[voters[first]], ids[owners[first]].as_py()] for first in firsts]

        documents, entries = flattened(table["link_votes"])
        (linking_rules, rules), links = _numbered(entries.field("rule")), []
        for side, vote in (("same", 1), ("diff", -1)):
            rows, cast = flattened(entries.field(side))
            tokens = placed(
                documents[rows], cast.to_numpy(), cast.to_numpy() + 1, 1, linking_rules, rules[rows]
            )[0]
            links.append(np.array([rules[rows], tokens, np.full_like(tokens, vote)], np.int64))
        schema = VoteSchema(tagging_rules, linking_rules, dict(zip(labels, uses, strict=True)))
        return cls(schema, offsets, spans, np.hstack(links))


def _numbered(names: pa.Array) -> tuple[list[str], Ints]:
    """The distinct names in the order of their first use, and which of them each is."""
    encoded = names.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
