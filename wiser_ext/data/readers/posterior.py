from collections.abc import Iterator

from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import read_posterior_dataset
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source


@DatasetReader.register("posterior")
class PosteriorReader(DatasetReader):
    """The Parquet files that `wiser label` writes."""

    def recognises(self, source: Source) -> bool:
        start = source.first_bytes
        return start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] != b" "

    def parse(self, source: Source) -> Iterator[Document]:
        with source.path.open("rb") as file:
            is_packed = file.read(4) != b"PAR1"
        yield from read_posterior_dataset(source.content if is_packed else source.path, source.name)
