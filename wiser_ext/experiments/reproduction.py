"""`wiser reproduce`: runs a study, and writes its table and plot."""

import csv
import itertools
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from wiser_ext.core.config import Overrides
from wiser_ext.core.errors import WiserError, suggest
from wiser_ext.core.storage import atomic_path
from wiser_ext.experiments.prior_knowledge_study import CONSTRAINED, CRF, PKL, SOFTMAX, Result, Study

TABLES = ("prior-knowledge",)

_METHODS = (SOFTMAX, PKL, CONSTRAINED, CRF)
_HEADINGS = (
    *("Task", "Gold sentences", "Method", "F1", "Illegal per 1,000 pairs"),
    *("Epochs to converge", "F1 with pseudo-labelling"),
)

# The seeds' results, by task and number of sentences and then by method.
_Groups = dict[tuple[str, int], dict[str, list[Result]]]


def reproduce(tables: Sequence[str] | None, folder: Path, overrides: Overrides = None) -> Iterator[str]:
    """Gives each table as Markdown."""
    for name in tables or []:
        if name not in TABLES:
            raise WiserError(f"There is no table '{name}'. {suggest(name, TABLES)}")
    for name in tables or TABLES:
        yield write_study(Study(folder / name, overrides).run(), folder / name)


def write_study(results: Sequence[Result], folder: Path) -> str:
    groups: _Groups = {}
    for result in results:
        methods = groups.setdefault((result.task, result.sentences), {method: [] for method in _METHODS})
        methods[result.method].append(result)
    markdown = _markdown(groups)
    with atomic_path(folder / "table.md") as temporary:
        temporary.write_text(markdown, encoding="utf-8")
    with (
        atomic_path(folder / "results.csv") as temporary,
        temporary.open("w", newline="", encoding="utf-8") as file,
    ):
        csv.writer(file).writerows([Result._fields, *results])
    _plot(groups, folder / "plot.png")
    return markdown


def _markdown(groups: _Groups) -> str:
    rows = [_HEADINGS, ("---", "---:", "---", "---:", "---:", "---:", "---:")]
    for (task, sentences), methods in groups.items():
        for method, seeds in methods.items():
            rows.append(
                (
                    task,
                    str(sentences),
                    f"{method} (λ = {seeds[0].weight:g})" if method == PKL else method,
                    _spread([100 * seed.f1 for seed in seeds]),
                    _spread([1000 * seed.illegal_transition_rate for seed in seeds]),
                    _spread([seed.epochs_to_converge for seed in seeds]),
                    _spread([100 * seed.pseudo_labelled_f1 for seed in seeds]),
                )
            )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _spread(values: Sequence[float]) -> str:
    deviation = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{deviation}"


def _plot(groups: _Groups, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.1 * len(groups), 3.6), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    series = (
        ("f1", "Gold alone", -0.15, "tab:blue"),
        ("pseudo_labelled_f1", "With pseudo-labelling", 0.15, "tab:orange"),
    )
    for panel, ((task, sentences), methods) in zip(panels, groups.items(), strict=True):
        for (position, seeds), (score, label, shift, colour) in itertools.product(
            enumerate(methods.values()), series
        ):
            scores = [100 * getattr(seed, score) for seed in seeds]
            panel.plot([position + shift] * len(scores), scores, ".", color=colour, alpha=0.6)
            panel.plot(
                position + shift,
                statistics.fmean(scores),
                "_",
                color=colour,
                markersize=16,
                markeredgewidth=2.5,
                label=None if position else label,
            )
        panel.set_title(f"{task}, {sentences} gold sentences", fontsize=10)
        panel.set_xticks(
            range(len(methods)), [method.replace(" ", "\n", 1) for method in methods], fontsize=8
        )
        panel.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("Test F1: seeds and their mean")
    panels[0].legend(fontsize=8, loc="upper left")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)
