import difflib
import logging
from collections.abc import Iterator

from wiser_ext.core import limits
from wiser_ext.core.json_stream import is_too_deep
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, records_of
from wiser_ext.documents.readers.record_reader import RecordReader, first_item
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record

logger = logging.getLogger(__name__)

_KEYS_WITHOUT_LABELS = frozenset(RECORD_KEYS) - {"labels"}
_MOST_WARNED_KEYS = 1000


@DatasetReader.register("jsonl")
class JsonlReader(RecordReader):
    """One record a line. Records that span lines, and a JSON list of records, are read too."""

    def recognises(self, source: Source) -> bool:
        return holds_json(source)

    def owns(self, record: Record) -> bool:
        return isinstance(first_item(record.get("spans")), list) or any(
            isinstance(record.get(key), list | dict) for key in ("token_offsets", "tag_votes", "link_votes")
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        other_keys: set[str] = set()
        for number, (line, record) in enumerate(records_of(source), start=1):
            place = f"{source.name}, line {line}"
            draft = Draft.of_record(record, str(number), place, line)
            if isinstance(record, dict):
                for key in (
                    record.keys()
                    - _KEYS_WITHOUT_LABELS
                    - ({"labels"} if "unary_marginals" in record else set())
                ):
                    if is_too_deep(record[key]):
                        raise source.error(
                            line, f"'{key}' is nested over {limits.NESTING} levels deep. Flatten it."
                        )
                    if key not in other_keys and len(other_keys) < _MOST_WARNED_KEYS:
                        other_keys.add(key)
                        _warn_if_misspelt(key, record, place)
                if "unary_marginals" in record:  # As lists they take ten times the memory.
                    draft = Draft.of_document(draft.finish(self.tokenizer), line)
            yield draft


def _warn_if_misspelt(key: str, record: Record, place: str) -> None:
    close = difflib.get_close_matches(key.strip().lower(), RECORD_KEYS, n=1, cutoff=0.8)
    if close and close != ["labels"]:
        logger.warning("%s: the key '%s' is kept but not used. Did you mean '%s'?", place, key, close[0])
    elif record.get("spans") is None and key.lower() in ("labels", "label", "tags", "ner_tags", "entities"):
        logger.warning(
            "%s: the key '%s' is kept but not used. "
            "Gold goes under 'spans', or else name another tool's --format.",
            place,
            key,
        )
