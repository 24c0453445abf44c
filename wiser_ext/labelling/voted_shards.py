"""A shard of documents with their votes: in memory if it is a whole split, and otherwise on disk."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.analysis.checks import text_digests
from wiser_ext.data.corpus_stats import CorpusStats
from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import read_posterior_dataset, to_parquet
from wiser_ext.label_models.sparse_votes import SparseVotes, VoteSchema
from wiser_ext.parallel.shard_store import pack, unpack


class Summary(NamedTuple):
    schema: VoteSchema
    stats: CorpusStats
    texts: list[tuple[str, str]]  # A digest and the id of each document.
    excluded: list[str]  # The rules whose votes were there, and are left out.


class VotedShard:
    def __init__(
        self, documents: list[Document], excluded: Sequence[str] = (), formats: Sequence[str] = ()
    ) -> None:
        self._documents, self._excluded, self._formats = documents, list(excluded), formats

    def documents(self) -> list[Document]:
        return self._documents

    def sparse_votes(self) -> SparseVotes:
        return self._sparse_votes

    def packed_votes(self) -> bytes:
        return self._sparse_votes.to_bytes()

    def summary(self) -> Summary:
        return self._summary

    def packed(self) -> bytes:
        summary = self.summary()._asdict() | {
            "schema": vars(self.summary().schema),
            "stats": vars(self.summary().stats),
        }
        return pack(
            {
                "summary.json": json.dumps(summary).encode(),
                "sparse_votes": self.packed_votes(),
                "documents.parquet": to_parquet(self.documents()),
            }
        )

    @cached_property
    def _sparse_votes(self) -> SparseVotes:
        return SparseVotes.from_documents(self._documents)

    @cached_property
    def _summary(self) -> Summary:
        stats, texts = CorpusStats().add(self._documents, self._formats), text_digests(self._documents)
        return Summary(self._sparse_votes.schema, stats, texts, self._excluded)


class StoredShard(VotedShard):
    """It keeps nothing in memory. Sent to a worker, it takes its content along."""

    def __init__(self, source: Path | bytes) -> None:
        self.source = source

    def documents(self) -> list[Document]:
        return list(read_posterior_dataset(unpack(self.source, "documents.parquet"), "A shard"))

    def sparse_votes(self) -> SparseVotes:
        return SparseVotes.from_bytes(self.packed_votes())

    def packed_votes(self) -> bytes:
        return unpack(self.source, "sparse_votes")

    def summary(self) -> Summary:
        content = json.loads(unpack(self.source, "summary.json"))
        return Summary(
            **content | {"schema": VoteSchema(**content["schema"]), "stats": CorpusStats(**content["stats"])}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredShard, (self.source.read_bytes() if isinstance(self.source, Path) else self.source,)
