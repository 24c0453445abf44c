"""The results of one Label Studio annotation: regions, and the choices and relations that belong to them."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any

from wiser_ext.documents.mentions import UNTYPED, Arc
from wiser_ext.documents.records import Record, checked_relation_type

# Our own keys among a region's values: its id, the tag that it marks, its choices and its relations.
NAME, _TEXT_TAG, _CHOICES, ARCS = "wiser_name", "wiser_tag", "wiser_choices", "wiser_arcs"

# Regions by the name of what they mark: a <Text> tag, or in the flat formats a <Labels> tag.
Regions = dict[str, list[Record]]


def is_region(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "start" in value
        and any(key.endswith(("labels", "taxonomy")) for key in value)
    )


def regions_in(result: list[Record], left_out: Counter[str]) -> Regions:
    """A region's id ties its further results and its relations to it. They are put among its values."""
    regions: Regions = {}
    by_id: dict[object, list[Record]] = {}
    labelled = {entry.get("id") for entry in result if "labels" in (entry.get("value") or {})} - {None}
    others = []
    for entry in result:
        value: Any = entry.get("value")
        if not is_region(value) or (entry.get("id") in labelled and "labels" not in value):
            others.append(entry)
            continue
        to_name = str(entry.get("to_name", ""))
        region = value | {NAME: str(entry.get("id", "")), _TEXT_TAG: to_name, _CHOICES: [], ARCS: []}
        regions.setdefault(to_name, []).append(region)
        if entry.get("id") is not None:
            by_id.setdefault(entry["id"], []).append(region)
        if entry.get("meta"):
            left_out["notes on regions are left out."] += 1
    for entry in others:
        if entry.get("type") == "relation":
            is_read = _add_relation(entry, by_id)
        else:
            is_read = _add_choices(entry, by_id.get(entry.get("id"), []))
        if not is_read:
            left_out[f"results of the type '{entry.get('type')}' are left out."] += 1
    return regions


def _add_choices(entry: Record, regions: list[Record]) -> bool:
    """Whether the result is a choice for these regions, and neither free text nor about the whole task."""
    value = entry.get("value") or {}
    if not regions or not value.keys() & {"choices", "taxonomy", "rating"}:
        return False
    paths = value.get("taxonomy") or []
    chosen = value.get("choices") or value.get("rating") or [path[-1] for path in paths]
    if chosen:
        for region in regions:
            region[_CHOICES].append(
                (str(entry["from_name"]), chosen if isinstance(chosen, list) else [chosen])
            )
    return True


def _add_relation(entry: Record, by_id: dict[object, list[Record]]) -> bool:
    """Whether it is between two regions of one text. Its arrow may point right, left or both ways."""
    pairs = list(itertools.product(by_id.get(entry.get("from_id"), []), by_id.get(entry.get("to_id"), [])))
    pairs = [(first, second) for first, second in pairs if first[_TEXT_TAG] == second[_TEXT_TAG]]
    labels = entry.get("labels") or [UNTYPED]
    direction = entry.get("direction") or "right"
    for (first, second), label in itertools.product(pairs, [labels] if isinstance(labels, str) else labels):
        if direction != "left":
            first[ARCS].append(Arc(second[NAME], checked_relation_type(label)))
        if direction != "right":
            second[ARCS].append(Arc(first[NAME], checked_relation_type(label)))
    return bool(pairs)


class Checkboxes:
    """Finds the controls in which people ticked several choices at once. Each of their boxes is a flag."""

    def __init__(self) -> None:
        self._controls: set[str] = set()
        self._ticked: dict[str, set[tuple[str, str]]] = {}  # For each type, the controls and their choices.

    def add(self, regions: Iterable[Record]) -> None:
        for region in regions:
            for control, choices in region.get(_CHOICES, []):
                if len(choices) > 1:
                    self._controls.add(control)
                for label in region.get("labels") or []:
                    self._ticked.setdefault(str(label), set()).update((control, str(box)) for box in choices)

    def attributes_of(self, region: Record, label: Any) -> dict[str, Any]:
        boxes = sorted(box for control, box in self._ticked.get(str(label), ()) if control in self._controls)
        attributes: dict[str, Any] = dict.fromkeys(boxes, "no")
        for control, choices in region.get(_CHOICES, []):
            if control in self._controls:
                attributes |= dict.fromkeys(map(str, choices), "yes")
            else:
                attributes[control] = choices[0]
        return attributes
