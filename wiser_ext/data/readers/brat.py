import re
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core.errors import abridge
from wiser_ext.data.drafts import Draft
from wiser_ext.data.mentions import Mention
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

_MENTION = re.compile(r"T\S*\t(\S+) (\d{1,9}) (?:\d+;\d+ )*(\d{1,9})\s*\t(.*)")


@DatasetReader.register("brat")
class BratReader(DatasetReader):
    """An .ann file and the .txt file beside it. Relations, events and notes are skipped."""

    file_pattern = "*.ann"

    def recognises(self, source: Source) -> bool:
        return source.name.lower().endswith(".ann")

    def sketch(self, source: Source) -> Iterator[Draft]:
        mentions = []
        for number, line in source.lines():
            if match := _MENTION.fullmatch(line.strip()):
                mentions.append(Mention(int(match[2]), int(match[3]), match[1], match[4]))
            elif line.strip() and not re.match(r"[REAMN#*]\S*\t", line.strip()):
                raise source.error(
                    number, f"{abridge(line)} is not like 'T1<tab>Type 0 4<tab>text'. Mend it."
                )
        text = Source.open(Path(source.name).with_suffix(".txt")).text
        # Offsets count a carriage return if the file had it when it was annotated.
        text = max(
            text,
            text.replace("\n", "\r\n"),
            key=lambda t: sum(t[m.start : m.end] == m.text for m in mentions),
        )
        name = (source.name_in_folder or Path(source.name).name).rpartition(".")[0]
        yield Draft.of_text(name, text, None, mentions)
