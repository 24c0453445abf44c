import difflib
import itertools
import logging
import re
from collections.abc import Iterator
from typing import Any, Literal

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.core.json_stream import is_too_deep, whole
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import with_structure
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    checked_mention,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record, gold_structure
from wiser_ext.documents.tokens.finer_tokens import UNSPACED

logger = logging.getLogger(__name__)

_KEYS_WITHOUT_LABELS = frozenset(RECORD_KEYS) - {"labels"}
_MOST_WARNED_KEYS = 1000
_RECORDS_TO_JUDGE = 200
_IN_A_WORD = re.compile(rf"[^\W_{UNSPACED}]{{2}}")


@DatasetReader.register("jsonl")
class JsonlReader(RecordReader):
    """One record a line. Records that span lines, and a JSON list of records, are read too.

    `offsets` says what `spans` count. The default is tokens, unless they look like characters.
    """

    expected = "'text', and 'spans' with a start, an end and a type for each"

    def __init__(self, offsets: Literal["tokens", "characters"] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.offsets = offsets

    def recognises(self, source: Source) -> bool:
        return holds_json(source)

    def owns(self, record: Record) -> bool:
        return isinstance(first_item(record.get("spans")), list) or any(
            isinstance(record.get(key), list | dict) for key in ("token_offsets", "tag_votes", "link_votes")
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        other_keys: set[str] = set()
        counts_characters = self.offsets == "characters" or (
            self.offsets is None and self._counts_characters(source)
        )
        for number, (line, record) in enumerate(records_of(source), start=1):
            place = f"{source.name}, line {line}"
            draft = Draft.of_record(record, str(number), place, line)
            if counts_characters and isinstance(record, dict) and record.get("spans"):
                with self.naming(source, line, number, record):
                    mentions = [checked_mention(record["text"], *span) for span in record["spans"]]
                    attributes, relations = gold_structure(record, (mention.extent for mention in mentions))
                # The relations come with the mentions. An empty list still says that they were looked for.
                no_relations = None if relations is None else list[Any]()
                bare = record | {"spans": None, "gold_attributes": None, "gold_relations": no_relations}
                mentions = with_structure(mentions, attributes, relations or [])
                draft = annotated_draft(source, line, number, bare, mentions)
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
                if record.get("unary_marginals") and record.get("pairwise_marginals") is None:
                    source.notes[
                        "documents have no pairwise marginals, so those are estimated from the unary ones. "
                        "To train on the exact ones, use the Parquet file, or convert it with --marginals."
                    ] += 1
                if "unary_marginals" in record:  # As lists they take ten times the memory.
                    draft = Draft.of_document(draft.finish(self.tokenizer), line)
            yield draft

    def _counts_characters(self, source: Source) -> bool:
        """Spans of tokens seldom all fall on the edges of words when they are read as characters."""
        fit_tokens, found = True, False
        for _, record in itertools.islice(records_of(source), _RECORDS_TO_JUDGE):
            try:
                text, spans = (
                    record["text"],
                    [(whole(start), whole(end)) for start, end, _ in record.get("spans") or []],
                )
                if "token_offsets" in record or not all(_are_word_edges(text, *span) for span in spans):
                    return False
                tokens = (
                    record.get("tokens") or self.tokenizer.for_records().tokenize("", text).tokens
                    if spans
                    else []
                )
            except (KeyError, TypeError, ValueError, AttributeError):  # It is reported when it is read.
                return False
            found |= any(tokens[start:end] != [text[start:end]] for start, end in spans)
            fit_tokens &= all(end <= len(tokens) for _, end in spans)
        if found and fit_tokens:
            raise DataError(
                f"The spans in {source.name} may count characters or tokens. "
                "Pass --format jsonl:offsets=characters "
                "or jsonl:offsets=tokens, or set the reader's 'offsets'."
            )
        return found


def _are_word_edges(text: str, start: int, end: int) -> bool:
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    return not any(bound and _IN_A_WORD.match(text, bound - 1) for bound in (start, end))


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
