from collections.abc import Iterator
from pathlib import Path

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.brat_lines import read_mentions
from wiser_ext.documents.readers.source import Source


@DatasetReader.register("brat")
class BratReader(DraftReader):
    """An .ann file and the .txt file beside it. Relations, events and notes are skipped."""

    file_pattern = "*.[at][nx][nt]"

    def recognises(self, source: Source) -> bool:
        is_beside_others = source.name_in_folder is not None and source.suffix == ".txt"
        return source.suffix == ".ann" or (is_beside_others and any(source.path.parent.glob("*.ann")))

    def draft(self, source: Source) -> Iterator[Draft]:
        name = (source.name_in_folder or Path(source.name).name).rpartition(".")[0]
        if source.suffix == ".txt":
            yield Draft.of_text(name, source.text, None)
            return
        mentions = read_mentions(source)
        text = Source.open(Path(source.name).with_suffix(".txt")).text
        # Offsets count a carriage return if the file had it when it was annotated.
        text = max(
            text,
            text.replace("\n", "\r\n"),
            key=lambda t: sum(t[m.start : m.end] == m.text for m in mentions),
        )
        # brat makes an empty .ann file for each text, so one says nothing until some other has a mention.
        is_labelled = mentions or any(file.stat().st_size > 1 for file in source.path.parent.glob("*.ann"))
        yield Draft.of_text(name, text, None, mentions if is_labelled else None)
