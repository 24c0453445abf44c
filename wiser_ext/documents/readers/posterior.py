from collections.abc import Iterator

from wiser_ext.documents.document import Document
from wiser_ext.documents.posterior_dataset import STAMP_KEY, read_posterior_dataset
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import is_parquet, parquet_schema
from wiser_ext.documents.readers.source import Source


@DatasetReader.register("posterior")
class PosteriorReader(DatasetReader):
    """The Parquet files that `wiser label` writes."""

    def recognises(self, source: Source) -> bool:
        if not is_parquet(source):
            return False
        schema = parquet_schema(source)
        return STAMP_KEY in (schema.metadata or {}) or "pairwise_marginals" in schema.names

    def parse(self, source: Source) -> Iterator[Document]:
        return read_posterior_dataset(source.content if source.is_packed else source.path, source.name)
