"""Replaces a folder's labels as a whole, so that an interruption never leaves a mix of old and new."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wiser_ext.core.manifest import claim, discard
from wiser_ext.core.storage import flush, scratch_folder
from wiser_ext.rules.stored import FILES_FOLDER
from wiser_ext.tasks.run import LABEL_OUTPUTS, METRICS


@contextmanager
def staged_labels(folder: Path) -> Iterator[Path]:
    """Gives a place to write to. `metrics.json` goes first and returns last, so it marks a whole set."""
    with scratch_folder(folder) as staging:
        yield staging
        new_names = {path.relative_to(staging) for path in staging.rglob("*") if path.is_file()}
        for name in new_names:
            flush(staging / name)
            claim(folder / name)
        (folder / METRICS).unlink(missing_ok=True)
        earlier_files = [*(folder / FILES_FOLDER).rglob("*"), *(folder / name for name in LABEL_OUTPUTS)]
        for path in earlier_files:
            if path.relative_to(folder) not in new_names:
                discard(path)
        for name in sorted(new_names, key=lambda name: name == Path(METRICS)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
