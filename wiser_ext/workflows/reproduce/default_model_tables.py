"""The default label model: on stored votes, with parts left out, and in the whole pipeline."""

from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.version import VERSION
from wiser_ext.documents.readers import read_documents
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.scores import brier_score, span_f1
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid, digest
from wiser_ext.workflows.reproduce.published import CHMM_ALT, NER_TASKS, TAGGERS
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table, missing_notes, spread
from wiser_ext.workflows.reproduce.tasks import CLEAN, DATA_FOLDERS, PAPER

_DEFAULT = "Adaptive HMM"
_PROMOTING = "Adaptive HMM with promote_links"
_MODELS: dict[str, dict[str, Any]] = {
    "Majority vote": {"type": "majority_vote"},
    "Linked HMM": {"type": "linked_hmm"},
    _DEFAULT: {"type": "adaptive_hmm"},
    _PROMOTING: {"type": "adaptive_hmm", "promote_links": True},
}
_ABLATIONS: dict[str, dict[str, Any]] = {
    _DEFAULT: _MODELS[_DEFAULT],
    "No adjacent entities": _MODELS[_DEFAULT] | {"split_adjacent": False},
    "No test of independence": _MODELS[_DEFAULT] | {"max_misfit": 1},
}
# The files of each set of stored votes, and the rules to leave out.
_VOTES = {
    "The paper's rules, clean track": ("votes/{task}/{split}.jsonl", ["ExtractedPhrase"]),
    "The paper's rules, paper track": ("votes/{task}/{split}.jsonl", []),
    "WRENCH, paper track": ("wrench/{task}/{split}.json", []),
}


def votes_table(grid: Grid) -> Table:
    title = "Label models at their defaults on stored votes: test F1, with the Brier score in brackets"
    return _stored_votes_table(grid.folder, title, _MODELS, "test")


def ablation_table(grid: Grid) -> Table:
    title = "The adaptive HMM with parts left out: dev F1, with the Brier score in brackets"
    return _stored_votes_table(grid.folder, title, _ABLATIONS, "dev")


def best_table(grid: Grid) -> Table:
    method = "adaptive_hmm"
    rows = []
    records = []
    panels: dict[str, dict[str, dict[str, list[float]]]] = {}
    for track in (CLEAN, PAPER):
        best = Grid(grid.folder, grid.profile.with_best_rules(track), grid.overrides, grid_search=False)
        tasks, notes = best.runnable(NER_TASKS)
        labels = best.label_models((task, track, method) for task in tasks)
        taggers = best.taggers(tasks, [method])
        for task in tasks:
            labels_f1 = 100 * labels[task, track, method]["test_f1-measure-overall"]
            scores = [100 * run["test_f1-measure-overall"] for run in taggers[task, method]]
            others = [
                f"{f1:.2f}" if track == PAPER else NO_VALUE
                for f1 in (TAGGERS["linked_hmm"][task][2], CHMM_ALT[task])
            ]
            rows.append([track, task, f"{labels_f1:.2f}", spread(scores, 2), *others])
            records += [
                {"track": track, "task": task, "label_model_f1": labels_f1, "tagger_f1": f1} for f1 in scores
            ]
            panels.setdefault(task, {})[f"{track.title()} track"] = {
                "Label model": [labels_f1],
                "Tagger": scores,
            }
    headings = ["Track", "Task", "Label model", "Tagger", "The paper (quoted)", "CHMM-ALT (quoted)"]
    return Table(
        "The whole pipeline with the adaptive HMM: test F1", headings, rows, records, panels, notes=notes
    )


def _stored_votes_table(folder: Path, title: str, models: dict[str, dict[str, Any]], split: str) -> Table:
    cells = {}
    missing = []
    for name, (pattern, excluded) in _VOTES.items():
        scored_split = "valid" if split == "dev" and pattern.startswith("wrench") else split
        for task in NER_TASKS:
            paths = [
                expand_path(f"$WISER_DATA/{pattern}".format(task=DATA_FOLDERS[task], split=part))
                for part in ("train", scored_split)
            ]
            if all(path.exists() for path in paths):
                settings = [VERSION, models, excluded, digest(paths)]
                cells[name, task] = Cell(
                    folder, f"{task}_stored_votes", settings, partial(_scores, paths, excluded, models)
                )
            else:
                missing.append(pattern.partition("/")[0])
    if not cells:
        raise WiserError("No stored votes are under $WISER_DATA. Run: wiser data fetch wrench")
    results = results_of(cells)

    def shown(name: str, task: str, model: str) -> str:
        return (
            "{f1:.2f} ({brier:.3f})".format(**results[name, task][model])
            if (name, task) in results
            else NO_VALUE
        )

    rows = [
        [name, model, *(shown(name, task, model) for task in NER_TASKS)]
        for name in _VOTES
        for model in models
    ]
    records = [
        {"votes": name, "task": task, "model": model, **scores}
        for (name, task), by_model in results.items()
        for model, scores in by_model.items()
    ]
    return Table(title, ["Votes", "Label model", *NER_TASKS], rows, records, notes=missing_notes(missing))


def _scores(
    paths: list[Path], excluded: list[str], models: dict[str, dict[str, Any]], _: Path
) -> dict[str, Any]:
    train, scored = (read_documents(path) for path in paths)
    for document in (*train, *scored):
        document.link_votes = {
            rule: votes for rule, votes in document.link_votes.items() if rule not in excluded
        }
    train_votes = Votes.from_documents(train)
    votes = Votes.from_documents(scored, train_votes.entity_types)
    scores = {}
    for name, section in models.items():
        model = check(LabelModel, section).build().fit(train_votes)
        brier = brier_score(1 - model.infer(votes)[0][:, 0], scored)
        scores[name] = {"f1": 100 * span_f1(model, votes, scored), "brier": brier}
    return scores
