"""A shard of documents with their votes: in memory if it is a whole split, and otherwise on disk."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from wiser_ext.analysis.checks import text_digests
from wiser_ext.documents.columns import lengths_in, to_documents, to_table
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.shard_store import pack, unpack
from wiser_ext.label_models import Votes
from wiser_ext.label_models.votes.sparse import SparseVotes, VoteSchema

_SUMMARY, _TABLE = "summary.json", "documents.arrow"


class Summary(NamedTuple):
    schema: VoteSchema
    stats: CorpusStats
    texts: list[tuple[str, str]]  # A digest and the id of each document.
    excluded: list[str]  # The rules whose votes were there, and are left out.


class VotedShard:
    """An Arrow table with its summary. Sent to a worker, it takes its content along."""

    def __init__(self, source: Path | bytes) -> None:
        self._source = source

    @classmethod
    def of(
        cls, documents: list[Document], excluded: Sequence[str] = (), formats: Sequence[str] = ()
    ) -> "VotedShard":
        table, content = to_table(documents), io.BytesIO()
        with pa.ipc.new_file(
            content, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
        ) as file:
            file.write_table(table)
        schema = SparseVotes.from_table(table, lengths_in(table["tokens"])).schema
        summary = [
            vars(schema),
            vars(CorpusStats().add(documents, formats)),
            text_digests(documents),
            list(excluded),
        ]
        return cls(pack({_SUMMARY: json.dumps(summary).encode(), _TABLE: content.getvalue()}))

    def packed(self) -> bytes:
        return self._source.read_bytes() if isinstance(self._source, Path) else self._source

    def table(self) -> pa.Table:
        return pa.ipc.open_file(unpack(self._source, _TABLE)).read_all()

    def documents(self, with_votes: bool = True) -> list[Document]:
        table = self.table()
        if not with_votes:
            for name in ("tag_votes", "link_votes"):
                table = table.drop_columns(name).append_column(
                    name, pa.array([[]] * len(table), table[name].type)
                )
        return list(to_documents(table))

    def summary(self) -> Summary:
        schema, stats, texts, excluded = json.loads(unpack(self._source, _SUMMARY))
        return Summary(VoteSchema(**schema), CorpusStats(**stats), texts, excluded)

    def __reduce__(self) -> tuple[Any, ...]:
        return VotedShard, (self.packed(),)


def votes_in(table: pa.Table, types: list[str], schema: VoteSchema) -> Votes:
    return Votes.from_sparse(SparseVotes.from_table(table, lengths_in(table["tokens"])), types, schema)
