"""What a run of `wiser label` changed, beside the run before it in the same folder."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wiser_ext.analysis.rule_table import RuleRow
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json
from wiser_ext.sequences.marks import ATTRIBUTE, RELATION

logger = logging.getLogger(__name__)

FORMAT = Format("wiser rule summary", 2)
SUMMARY = "rules.json"

_EXAMPLES = 5


def summarise(
    rows: Sequence[RuleRow], digests: Mapping[str, int], spans: Counter[str], metrics: Mapping[str, Any]
) -> dict[str, Any]:
    return FORMAT.stamp() | {
        "rules": {row.rule: asdict(row) | {"digest": digests[row.rule]} for row in rows},
        "spans": spans,
        "dev_f1": metrics.get("validation_f1-measure-overall"),
    }


def earlier_summary(folder: Path) -> dict[str, Any] | None:
    try:
        summary = read_json(folder / SUMMARY)
        FORMAT.verify(summary, folder / SUMMARY)
    except DataError as error:
        if (folder / SUMMARY).exists():
            logger.warning("The last run is not compared with. %s", error)
        return None
    return summary


def stored_structure_rows(folder: Path) -> list[RuleRow]:
    """Those of attribute and relation rules, whose votes are in no dataset."""
    rows = (earlier_summary(folder) or {}).get("rules", {}).values()
    return [
        RuleRow(**{key: value for key, value in row.items() if key != "digest"})
        for row in rows
        if row["kind"] in (ATTRIBUTE, RELATION)
    ]


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    old, new = before["rules"], after["rules"]
    # The first version had other digests, so beside it only the number of votes can tell.
    compared = "digest" if before["format_version"] == after["format_version"] else "votes"
    for rule in new | old:
        if rule not in old:
            yield f"{rule}: new, with {new[rule]['votes']:,} votes"
        elif rule not in new:
            yield f"{rule}: gone"
        elif old[rule][compared] != new[rule][compared]:
            yield f"{rule}: changed, from {old[rule]['votes']:,} to {new[rule]['votes']:,} votes"
    spans = [Counter(summary["spans"]) for summary in (before, after)]
    for verb, difference in (("gained", spans[1] - spans[0]), ("lost", spans[0] - spans[1])):
        if difference:
            examples = ", ".join(text for text, _ in difference.most_common(_EXAMPLES))
            yield f"Training spans {verb}: {difference.total():,}, such as {examples}"
    if None not in (before["dev_f1"], after["dev_f1"]) and before["dev_f1"] != after["dev_f1"]:
        yield f"Dev F1: from {100 * before['dev_f1']:.1f} to {100 * after['dev_f1']:.1f}"
