"""Where an archive or an export keeps its files, and how its config names them."""

from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import map_strings

RULES_FOLDER = "rules"  # In an archive or an export.
HERE = "$ARCHIVE/"  # Starts a path in a stored config that leads to a file beside it.


def with_paths_in(config: Any, folder: Path) -> Any:
    def resolved(_: str, value: str) -> str:
        is_inside = value.startswith(HERE) and ".." not in Path(value).parts
        return str(folder / value.removeprefix(HERE).lstrip("/")) if is_inside else value

    return map_strings(config, resolved)
