import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from wiser_ext.core.errors import DataError, abridge
from wiser_ext.core.json_stream import json_values
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS

logger = logging.getLogger(__name__)

_FIRST_ENTRY = re.compile(r'\s*\{\s*"([^"]*)"\s*:\s*\{\s*"')


@DatasetReader.register("wrench")
class WrenchReader(DraftReader):
    """The WRENCH benchmark's tokens, gold and votes. `meta.json` beside the file names the rules.

    Published results use the rules that it recommends.
    """

    def __init__(self, subset: Literal["recommended", "all"] = "recommended", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.subset = subset

    def recognises(self, source: Source) -> bool:
        first = _FIRST_ENTRY.match(source.start)
        return first is not None and first[1] not in RECORD_KEYS and '"weak_labels"' in source.start

    def draft(self, source: Source) -> Iterator[Draft]:
        rules, kept = self._rule_names(source)
        for document_id, entry in _json_object(source).items():
            place = f"{source.name}, entry '{document_id}'"
            try:
                record = _record(entry, rules, kept)
            except ValueError as error:
                raise DataError(f"{place}: {error}") from None
            yield Draft.of_record(record, document_id, place, None)

    def _rule_names(self, source: Source) -> tuple[list[str] | None, list[str] | None]:
        """All rules in the file's order, and those to keep."""
        path = Path(source.name).with_name("meta.json")
        if not path.is_file():
            logger.warning("There is no %s, so all rules are used, and are named by their number.", path)
            return None, None
        meta = _json_object(Source.open(path))
        rules = meta.get("lf")
        kept = meta.get("lf_rec", rules) if self.subset == "recommended" else rules
        for names in (rules, kept):
            if not isinstance(names, list) or not all(
                isinstance(n, str) and n in (rules or ()) for n in names
            ):
                raise DataError(f"{path} should name the rules under 'lf', and some of them under 'lf_rec'.")
        return rules, kept


def _json_object(source: Source) -> dict[str, Any]:
    values = [value for _, value in json_values(source)]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise DataError(f"{source.name} is not one JSON object, as WRENCH's files are. Check the path.")
    return values[0]


def _record(entry: Any, rules: list[str] | None, kept: list[str] | None) -> dict[str, Any]:
    try:
        tokens, votes = entry["data"]["text"], list(entry["weak_labels"])
    except (KeyError, TypeError):
        raise ValueError(f"expected 'data' with 'text', and 'weak_labels'; got {abridge(entry)}.") from None
    names = rules or [f"rule_{number}" for number in range(len(votes))]
    if len(names) != len(votes):
        raise ValueError(
            f"'weak_labels' has {len(votes)} lists. Give a list of spans for each of {len(names)} rules."
        )
    tag_votes = {
        name: spans for name, spans in zip(names, votes, strict=True) if kept is None or name in kept
    }
    return {"tokens": tokens, "spans": entry.get("label"), "tag_votes": tag_votes}
