"""Tables 1 to 5 of the linked HMM paper, with our figures beside its own."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from wiser_ext.analysis.leaks import share_listed, unseen_mentions
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.rules import LinkingRule, Rule, UmlsMatcher
from wiser_ext.rules.base import name_of
from wiser_ext.workflows.reproduce import published
from wiser_ext.workflows.reproduce.grid import Grid, Metrics
from wiser_ext.workflows.reproduce.published import LABEL_MODELS, NER_TASKS, SRL, SUPERVISED
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table, spread
from wiser_ext.workflows.reproduce.tasks import CLEAN, PAPER, Profile

METHOD_NAMES = {
    SUPERVISED: "Supervised",
    "majority_vote": "Majority vote",
    "unweighted_vote": "Unweighted vote",
    "naive_bayes": "Naive Bayes (Snorkel)",
    "hmm": "HMM",
    "linked_hmm": "Linked HMM",
}
_LINKED = "linked_hmm"
_SCORES = ("precision", "recall", "f1-measure")


def summary_table(grid: Grid) -> Table:
    tasks, notes = grid.runnable(NER_TASKS)
    labels = grid.label_models((task, PAPER, _LINKED) for task in tasks)
    taggers = grid.with_profile(grid.profile.with_full_network()).taggers(tasks, [SUPERVISED, _LINKED])
    entries = {
        "The linked HMM (Table 4)": {
            task: ([labels[task, PAPER, _LINKED]], published.LABEL_MODEL_F1[_LINKED][task]) for task in tasks
        },
        **{
            name: {task: (taggers[task, method], published.TAGGERS[method][task][2]) for task in tasks}
            for name, method in (("Its tagger (Table 3)", _LINKED), ("Supervised (Table 1)", SUPERVISED))
        },
    }
    rows = [
        [
            name,
            *(f"{spread([_score(run) for run in runs])} ({paper:.1f})" for runs, paper in by_task.values()),
        ]
        for name, by_task in entries.items()
    ]
    records = [
        {"task": task, "row": name, "paper_f1": paper, **_record(run)}
        for name, by_task in entries.items()
        for task, (runs, paper) in by_task.items()
        for run in runs
    ]
    title = "Test F1 on the paper track, with the paper's in brackets"
    return Table(title, ["", *tasks], rows, records, notes=notes)


def table_1(grid: Grid) -> Table:
    title = "Table 1. Taggers beside other systems: test scores, paper track"
    small = grid.profile.on_track(PAPER)
    full = grid.profile.with_full_network()
    runs = [(full, SUPERVISED), (small, "naive_bayes"), (full, _LINKED)]
    return _tagger_table(grid, title, NER_TASKS, runs, quotes=True)


def table_2(grid: Grid) -> Table:
    as_written = grid.with_profile(grid.profile.without_stand_ins())
    tasks, notes = as_written.runnable(NER_TASKS)
    counts = {task: Counter(map(_kind, as_written.rules(task))) for task in tasks}
    rows = [
        [*kind, *(f"{counts[task][kind]} ({paper[task]})" for task in tasks)]
        for kind, paper in published.RULE_COUNTS.items()
    ]
    records = [
        {"task": task, "votes": kind[0], "source": kind[1], "rules": counts[task][kind], "paper": paper[task]}
        for task in tasks
        for kind, paper in published.RULE_COUNTS.items()
    ]
    title = "Table 2. Rules by kind, with the paper's counts in brackets: paper track"
    return Table(title, ["Votes", "Source", *tasks], rows, records, notes=notes)


def table_3(grid: Grid) -> Table:
    title = "Table 3. Taggers trained on each label model: test scores, paper track"
    runs = [(grid.profile.on_track(PAPER), method) for method in LABEL_MODELS]
    return _tagger_table(grid, title, NER_TASKS, [*runs, (grid.profile.with_full_network(), _LINKED)])


def table_4(grid: Grid) -> Table:
    tasks, notes = grid.runnable(NER_TASKS)
    tracks = (CLEAN, PAPER)
    results = grid.label_models(
        (task, track, model) for model in LABEL_MODELS for track in tracks for task in tasks
    )
    panels = {
        task: {
            METHOD_NAMES[model]: {
                **{f"{track.title()} track": [_score(results[task, track, model])] for track in tracks},
                "The paper": [published.LABEL_MODEL_F1[model][task]],
            }
            for model in LABEL_MODELS
        }
        for task in tasks
    }
    rows = [
        [task, name, *(spread(values, 2) for values in series.values())]
        for task, models in panels.items()
        for name, series in models.items()
    ]
    records = [
        {"task": task, "track": track, "method": model, **_record(metrics), **metrics.get("settings", {})}
        for (task, track, model), metrics in results.items()
    ]
    headings = ["Task", "Label model", "Clean track", "Paper track", "The paper"]
    return Table("Table 4. The label models' own test F1", headings, rows, records, panels, "Test F1", notes)


def table_5(grid: Grid) -> Table:
    title = "Table 5. Semantic role labelling: test scores, clean track. Supervised is on dev gold"
    return _tagger_table(
        grid, title, [SRL], [(grid.profile, method) for method in (SUPERVISED, *LABEL_MODELS)]
    )


def leak_table(grid: Grid) -> Table:
    tasks, _ = grid.runnable(NER_TASKS)
    records: list[dict[str, Any]] = []
    for task in tasks:
        experiment = grid.experiment(task)
        folder = grid.profile.tasks[task].dictionaries
        paths = {split: path.partition("#")[0] for split, path in experiment.given_paths().items()}
        others = [
            document for path in {paths["train"], paths["dev"]} for document in experiment.reader.read(path)
        ]
        unseen = unseen_mentions(experiment.reader.read(paths["test"]), others)
        shares = {
            name: share_listed(unseen, (term.text for term in read_terms(f"{folder}/{name}.txt")))
            for name in ("dict_core", "dict_full")
        }
        records.append({"task": task, "mentions": len(unseen), **shares})
    rows = [
        [
            record["task"],
            f"{record['mentions']:,}",
            f"{record['dict_core']:.0%}",
            f"{record['dict_full']:.0%}",
        ]
        for record in records
    ]
    title = "Distinct gold mentions that only the test split has, with case and spaces ignored"
    return Table(title, ["Task", "Mentions", "In dict_core.txt", "In dict_full.txt"], rows, records)


def _tagger_table(
    grid: Grid, title: str, all_tasks: Sequence[str], methods: list[tuple[Profile, str]], quotes: bool = False
) -> Table:
    tasks, notes = grid.runnable(all_tasks)
    results = {}
    for profile, method in methods:
        for (task, _), runs in grid.with_profile(profile).taggers(tasks, [method]).items():
            is_small = profile.tasks[task].full_network not in (None, profile.tasks[task].config)
            results[task, METHOD_NAMES[method] + (", small" if is_small else "")] = (
                runs,
                published.TAGGERS[method],
            )
    rows = []
    records = []
    panels: dict[str, dict[str, dict[str, list[float]]]] = {task: {} for task in tasks}
    for task in tasks:
        entries = [(name, *result) for (its_task, name), result in results.items() if its_task == task]
        entries += [(f"{name} (quoted)", [], paper) for name, paper in published.QUOTED.items() if quotes]
        for name, runs, paper in entries:
            if task not in paper:
                continue
            ours = [[_score(run, score) for run in runs] for score in _SCORES]
            seeds = str(len(runs) or NO_VALUE)
            rows.append(
                [
                    task,
                    name,
                    seeds,
                    *(spread(values, 2) for values in ours),
                    *(f"{s:.2f}" for s in paper[task]),
                ]
            )
            panels[task][name] = {"Ours": ours[-1], "The paper": [paper[task][-1]]}
            common = {
                "task": task,
                "track": grid.main_track(task),
                "method": name,
                "paper_f1": paper[task][-1],
            }
            records += [common | {"seed": run["seed"]} | _record(run) for run in runs] or [common]
    headings = ["Task", "Method", "Seeds", "P", "R", "F1", "Paper's P", "Paper's R", "Paper's F1"]
    return Table(title, headings, rows, records, panels, notes=notes)


def _score(metrics: Metrics, score: str = "f1-measure") -> float:
    return 100 * metrics[f"test_{score}-overall"]


def _record(metrics: Metrics) -> dict[str, float]:
    return {score.removesuffix("-measure"): _score(metrics, score) for score in _SCORES}


def _kind(rule: Rule) -> tuple[str, str]:
    """In the shipped rule sets, the rules that read AutoNER's files are told by their names."""
    is_autoner = name_of(rule).startswith(("core_", "phrase_list"))
    source = "AutoNER dictionaries" if is_autoner else "Heuristics"
    return (
        "Linking" if isinstance(rule, LinkingRule) else "Tagging",
        "UMLS dictionaries" if isinstance(rule, UmlsMatcher) else source,
    )
