import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention, expect_relations
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.brat_lines import AnnFile
from wiser_ext.documents.readers.features import with_unset_flags
from wiser_ext.documents.readers.source import Source

_STRUCTURE_LINE = re.compile(rb"(?:^|[\r\n])[^T\w\r\n]*[REAM*]")


class _Collection(NamedTuple):
    """What the files of a folder mark. A file does not list the flags and relations that it lacks."""

    flags: dict[str, set[str]]  # By type.
    has_relations: bool


@DatasetReader.register("brat")
class BratReader(DraftReader):
    """An .ann file and the .txt file beside it. An event is read as relations from its trigger."""

    file_pattern = "*.[at][nx][nt]"

    def recognises(self, source: Source) -> bool:
        return source.suffix == ".ann"

    def draft(self, source: Source) -> Iterator[Draft]:
        name = (source.name_in_folder or Path(source.name).name).rpartition(".")[0]
        if source.suffix == ".txt":
            yield Draft.of_text(name, source.text, None)
            return
        if "brat" not in source.of_folder:
            source.of_folder["brat"] = _collection_of(source)
        collection = source.of_folder["brat"]
        mentions = with_unset_flags(AnnFile(source).mentions, collection.flags)
        text = _as_annotated(Source.open(_text_file(source)).text, mentions)
        # A quotation may store its accents in another way than the text does.
        mentions = [
            mention._replace(text=text[mention.start : mention.end]) if _fits(mention, text) else mention
            for mention in mentions
        ]
        # brat makes an empty .ann file for each text, so one says nothing until some other has a mention.
        is_labelled = mentions or any(file.stat().st_size > 1 for file in source.path.parent.glob("*.ann"))
        draft = Draft.of_text(name, text, None, mentions if is_labelled else None)
        yield draft.then(expect_relations) if collection.has_relations else draft


def _collection_of(source: Source) -> _Collection:
    flags: dict[str, set[str]] = {}
    has_relations = False
    pattern = "*.[aA][nN][nN]" if source.name_in_folder is None else "**/*.[aA][nN][nN]"
    for path in filter(Path.is_file, {source.path.absolute(), *source.folder.glob(pattern)}):
        try:
            other = Source(path)
            if not _STRUCTURE_LINE.search(other.content):
                continue
            annotations = AnnFile(other)
        except (DataError, OSError):  # It is reported when its turn comes.
            continue
        has_relations |= any(mention.arcs for mention in annotations.mentions)
        for label, name in annotations.flags:
            flags.setdefault(label, set()).add(name)
    return _Collection(flags, has_relations)


def _text_file(annotations: Source) -> Path:
    path = Path(annotations.name)
    names = [path.with_suffix(suffix) for suffix in (".txt", ".TXT")]
    return next(filter(Path.is_file, names), names[0])


def _as_annotated(text: str, mentions: list[Mention]) -> str:
    """The form of the text that the offsets count.

    When it was annotated, it may have had carriage returns, a byte-order mark or other forms of accents.
    """
    if all(_fits(mention, text) for mention in mentions):
        return text
    forms = [
        start + form.replace("\n", line_end)
        for form in (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        for start in ("", " ")  # A space stands in for the byte-order mark.
        for line_end in ("\n", "\r\n")
    ]
    return max(forms, key=lambda form: sum(_fits(mention, form) for mention in mentions))


def _fits(mention: Mention, text: str) -> bool:
    covered = text[mention.start : mention.end]
    return unicodedata.normalize("NFC", covered) == unicodedata.normalize("NFC", mention.text)
