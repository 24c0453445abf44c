"""Whether the linked HMM's tagger beats those of the other label models, by a paired bootstrap."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.paper_tables import METHOD_NAMES
from wiser_ext.workflows.reproduce.published import LABEL_MODELS, NER_TASKS
from wiser_ext.workflows.reproduce.table import Table
from wiser_ext.workflows.reproduce.tasks import CLEAN, PAPER

_RESAMPLES = 10_000
_LINKED = "linked_hmm"


def claim_table(grid: Grid) -> Table:
    tasks, notes = grid.runnable(NER_TASKS)
    # The tracks differ in linking rules alone, which the other label models do not read.
    others = [method for method in LABEL_MODELS if method != _LINKED]
    theirs = grid.with_profile(grid.profile.on_track(PAPER)).taggers(tasks, others)
    rows: list[list[str]] = []
    records: list[dict[str, Any]] = []
    for track in (PAPER, CLEAN):
        linked = grid.with_profile(grid.profile.on_track(track)).taggers(tasks, [_LINKED])
        for task in tasks:
            ours = [run["counts"] for run in linked[task, _LINKED]]
            row = [track, task, f"{_f1(np.sum(ours, axis=1)):.1f}"]
            for method in others:
                lead, low, high = paired_bootstrap(ours, [run["counts"] for run in theirs[task, method]])
                row.append(f"{lead:+.1f} ({low:+.1f} to {high:+.1f})")
                records.append(
                    {"track": track, "task": task, "against": method, "lead": lead, "low": low, "high": high}
                )
            rows.append(row)
    title = "The lead of the linked HMM's tagger in test F1, with its 95% interval"
    headings = ["Track", "Task", "Its F1", *(METHOD_NAMES[method] for method in others)]
    return Table(title, headings, rows, records, notes=notes)


def paired_bootstrap(first: ArrayLike, second: ArrayLike) -> tuple[float, float, float]:
    """The lead of `first` in F1, and its 95% interval when documents are drawn with replacement.

    Each is (seeds, documents, 3): the numbers of right, predicted and gold spans.
    """
    first, second = np.asarray(first), np.asarray(second)
    documents = first.shape[1]
    draws = np.random.default_rng(0).multinomial(documents, np.full(documents, 1 / documents), _RESAMPLES)
    low, high = np.percentile(_f1(draws @ first) - _f1(draws @ second), [2.5, 97.5])
    return float(_f1(first.sum(axis=1)) - _f1(second.sum(axis=1))), float(low), float(high)


def _f1(counts: NDArray[np.int64]) -> Any:
    """The F1 of (seeds, ..., 3) counts, as the mean over seeds."""
    right, predicted, gold = np.moveaxis(counts, -1, 0)
    return (200 * right / np.maximum(predicted + gold, 1)).mean(axis=0)
