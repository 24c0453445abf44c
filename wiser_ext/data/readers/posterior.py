from collections.abc import Iterator

from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import read_posterior_dataset
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source


@DatasetReader.register("posterior")
class PosteriorReader(DatasetReader):
    """The Parquet files that `wiser label` writes."""

    def recognises(self, source: Source) -> bool:
        return (
            source.content.startswith(b"PAR1")
            and not source.content[4:5].isalnum()
            and source.content[4:5] != b" "
        )

    def parse(self, source: Source) -> Iterator[Document]:
        return read_posterior_dataset(source.content, source.name)
