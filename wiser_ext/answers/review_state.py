"""What a review keeps beside the corrections: skipped sentences and rejected terms."""

from pathlib import Path
from typing import Any

from wiser_ext.core.storage import Format, read_json

FORMAT = Format("wiser review state", 1)


def state_file(corrections: Path) -> Path:
    return corrections.with_name(f"{corrections.stem}.review.json")


def read_state(corrections: Path) -> dict[str, Any]:
    """Its `types` are those that the page of an earlier release added."""
    state: dict[str, Any] = FORMAT.stamp() | {"skipped": [], "rejected_terms": [], "types": []}
    if (path := state_file(corrections)).exists():
        FORMAT.verify(stored := read_json(path), path)
        state |= stored
    return state
