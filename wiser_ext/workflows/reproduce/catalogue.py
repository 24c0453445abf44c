"""The tables by name."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.errors import WiserError, suggest
from wiser_ext.core.progress import Duration
from wiser_ext.workflows.reproduce import default_model_tables, paper_tables
from wiser_ext.workflows.reproduce.audit_table import audit_table
from wiser_ext.workflows.reproduce.claim_table import claim_table
from wiser_ext.workflows.reproduce.concept_table import concept_table
from wiser_ext.workflows.reproduce.example_table import example_table
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import Table
from wiser_ext.workflows.reproduce.tasks import PROFILES

logger = logging.getLogger(__name__)


def _label_budget(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.label_budget import label_budget_table

    return label_budget_table(grid)


def _learning_curves(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.learning_curves import learning_curve_table

    return learning_curve_table(grid)


def _good_rules(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.good_rules_table import good_rules_table

    return good_rules_table(grid)


def _minutes(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.minutes_table import minutes_table

    return minutes_table(grid)


def _suite(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.minutes_table import suite_table

    return suite_table(grid)


def _structure(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.structure_table import structure_table

    return structure_table(grid)


def _old_labels(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.old_labels_table import old_labels_table

    return old_labels_table(grid)


def _redaction(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.redaction_table import redaction_table

    return redaction_table(grid)


def _prior_knowledge(grid: Grid) -> Table:
    from wiser_ext.workflows.reproduce.prior_knowledge_study import Study
    from wiser_ext.workflows.reproduce.prior_knowledge_table import prior_knowledge_table

    return prior_knowledge_table(Study(grid.folder / "prior-knowledge", grid.overrides).run())


# The quick ones first, each with its minutes on one core that has bf16, from an empty cache.
TABLES: dict[str, tuple[Callable[[Grid], Table], int]] = {
    "leak": (paper_tables.leak_table, 1),
    "table2": (paper_tables.table_2, 1),
    "votes": (default_model_tables.votes_table, 1),
    "ablation": (default_model_tables.ablation_table, 1),
    "concepts": (concept_table, 1),
    "audit": (audit_table, 5),
    "old-labels": (_old_labels, 6),
    "table4": (paper_tables.table_4, 10),
    "good-rules": (_good_rules, 15),
    "table5": (paper_tables.table_5, 15),
    "best": (default_model_tables.best_table, 30),
    "examples": (example_table, 20),
    "structure": (_structure, 35),
    "redaction": (_redaction, 30),
    "claim": (claim_table, 40),
    "learner": (_learning_curves, 75),
    "prior-knowledge": (_prior_knowledge, 60),
    "table3": (paper_tables.table_3, 75),
    "summary": (paper_tables.summary_table, 80),
    "table1": (paper_tables.table_1, 85),
    "budget": (_label_budget, 140),
    "minutes": (_minutes, 130),
    "suite": (_suite, 160),
}


def reproduce(
    tables: Sequence[str] | None, folder: Path, overrides: Overrides = None, profile: str = "cpu"
) -> Iterator[Table]:
    """Writes each table to a folder of its name. One that fails does not stop the others."""
    names = [f"table{name}" if name.isdecimal() else name.lower() for name in tables or []]
    for name in names:
        if name not in TABLES:
            raise WiserError(f"There is no table '{name}'. {suggest(name, TABLES)}")
    if profile not in PROFILES:
        raise WiserError(f"There is no profile '{profile}'. {suggest(profile, PROFILES)}")
    grid = Grid(folder, PROFILES[profile], overrides)
    failed = []
    _say_how_long(names or list(TABLES), profile)
    for name in names or TABLES:
        try:
            table = TABLES[name][0](grid)
        except WiserError as error:
            if len(names) == 1:
                raise
            logger.warning("%s cannot be made: %s", name, error)
            failed.append(name)
            continue
        table.write(folder / name)
        yield table
    if failed:
        raise WiserError(f"These tables were not made, for the reasons above: {', '.join(failed)}.")


def _say_how_long(names: list[str], profile: str) -> None:
    logger.info(
        "Expect up to %s on one core, and twice that without bf16. Finished runs are skipped.%s",
        Duration(60 * sum(TABLES[name][1] for name in names)),
        " The paper profile's taggers take days more, unless there is a GPU." if profile == "paper" else "",
    )
