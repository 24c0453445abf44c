import difflib
import json
import logging
import re
from collections.abc import Iterator

from wiser_ext.data.document import Document
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source
from wiser_ext.data.records import RECORD_KEYS, from_record

logger = logging.getLogger(__name__)

_RECORD_START = re.compile(r"""\s*(\[\s*)*\{\s*(["'}]|$)|\s*\[[\s\[]*$""")
_BETWEEN_RECORDS = re.compile(r"\s*")


@DatasetReader.register("jsonl")
class JsonlReader(DatasetReader):
    """One record a line. Records that span lines, and a JSON list of records, are read too."""

    def recognises(self, source: Source) -> bool:
        return holds_json(source)

    def parse(self, source: Source) -> Iterator[Document]:
        other_keys: set[str] = set()
        for number, (line, record) in enumerate(json_values(source), start=1):
            try:
                document = from_record(record, str(number), self.tokenizer)
            except ValueError as error:
                raise source.error(line, str(error)) from None
            for key in document.metadata.keys() - other_keys:
                other_keys.add(key)
                _warn_if_misspelt(key, document, f"{source.name}, line {line}")
            yield document


def holds_json(source: Source) -> bool:
    if re.search(r"\.jsonl?(\.gz)?$", source.name, re.IGNORECASE) and "{" in source.text[:10_000]:
        return True
    # Beyond the first line, so that a stray title is reported and not read as plain text.
    records = [line for line in source.head[:10] if _RECORD_START.match(line)]
    return bool(records) and (records[0] == source.head[0] or records[0].endswith("}"))


def json_values(source: Source) -> Iterator[tuple[int, object]]:
    """Each value with its line. A list at the top level gives its items."""
    text, decoder = source.text, json.JSONDecoder(parse_float=_number)
    line, counted_to, position = 1, 0, 0
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", counted_to, gap.end())
        counted_to = gap.end()
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            raise source.error(line, f"not valid JSON ({cause}). Write one JSON object per line.") from None
        for record in value if isinstance(value, list) else [value]:
            yield line, record


def _number(text: str) -> float:
    """Data frames write whole numbers as 1.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _warn_if_misspelt(key: str, document: Document, place: str) -> None:
    close = difflib.get_close_matches(key.strip().lower(), RECORD_KEYS, n=1, cutoff=0.8)
    if close and close != ["labels"]:
        logger.warning("%s: the key '%s' is kept but not used. Did you mean '%s'?", place, key, close[0])
    elif document.spans is None and key.lower() in ("labels", "label", "tags", "ner_tags", "entities"):
        logger.warning("%s: the key '%s' is kept but not used. Gold goes under 'spans'.", place, key)
