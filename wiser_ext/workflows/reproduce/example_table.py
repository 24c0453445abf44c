"""What a user gets with no rule written by hand: from ten example terms, and from another tagger's votes."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Overrides, load_config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.writers import write_documents
from wiser_ext.label_models import AdaptiveHMM, Votes
from wiser_ext.label_models.scores import span_f1
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.workflows.init import init
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.published import BC5CDR, LAPTOP, NCBI
from wiser_ext.workflows.reproduce.table import Table, missing_notes
from wiser_ext.workflows.reproduce.tasks import CONFIG_FOLDERS, DATA_FOLDERS

# The terms that the most training documents have in their gold, less abbreviations.
_EXAMPLES = {
    NCBI: {
        "Disease": "G6PD deficiency,myotonic dystrophy,cancer,breast cancer,Duchenne muscular dystrophy,"
        "tumor,mental retardation,phenylketonuria,Prader-Willi syndrome,breast and ovarian cancer"
    },
    BC5CDR: {
        "Chemical": "dopamine,cocaine,creatinine,calcium,haloperidol,tacrolimus,acetylcholine,angiotensin,"
        "cisplatin,amphetamine",
        "Disease": "toxicity,hypotension,pain,seizures,hypertension,seizure,proteinuria,bradycardia,nausea,"
        "death",
    },
    LAPTOP: {"Aspect": "screen,battery life,use,price,keyboard,battery,programs,features,software,warranty"},
}
_ROWS = {
    "matching": "Matching the ten examples",
    "label_model": "`wiser init`'s rules from them",
    "tagger": "Their tagger",
    "rules": "The rules of `best_clean`",
    "voter": "A simulated voter with 25% errors",
    "both": "Those rules and the voter",
}
_ERROR_RATE = 0.25
_F1 = "test_f1-measure-overall"


def example_table(grid: Grid) -> Table:
    configs = {
        task: load_config(f"configs/{name}/best_clean.jsonnet") for task, name in CONFIG_FOLDERS.items()
    }
    tasks = [
        task
        for task, config in configs.items()
        if expand_path(split_part(config["train_data_path"])[0]).exists()
    ]
    if not tasks:
        raise WiserError("None of the corpora is under $WISER_DATA. Run: wiser data fetch ncbi-disease")
    cells = {
        (task, name): Cell(grid.folder, f"{task}_{name}", [VERSION, *settings], partial(compute, *settings))
        for task in tasks
        for name, compute, settings in (
            ("examples", _from_examples, [configs[task], _EXAMPLES[task], grid.overrides]),
            ("voter", _with_a_voter, [configs[task]]),
        )
    }
    results = results_of(cells)
    scores = {task: results[task, "examples"] | results[task, "voter"] for task in tasks}
    rows = [
        [name, *(f"{100 * f1_by_row[key]:.1f}" for f1_by_row in scores.values())]
        for key, name in _ROWS.items()
    ]
    records = [{"task": task} | f1_by_row for task, f1_by_row in scores.items()]
    notes = missing_notes(DATA_FOLDERS[task] for task in configs if task not in tasks)
    return Table("Starting without rules: test F1, clean track", ["", *tasks], rows, records, notes=notes)


def _from_examples(
    task: dict[str, Any], listed: dict[str, str], overrides: Overrides, folder: Path
) -> dict[str, float]:
    from wiser_ext.workflows.train import train

    examples = {name: terms.split(",") for name, terms in listed.items()}
    config = folder / "config.jsonnet"
    if not config.exists():
        # Without its gold, which `init` would use.
        text = (
            document.replace(spans=None, unaligned_spans=[])
            for document in read_documents(task["train_data_path"])
        )
        write_documents(text, folder / "text.jsonl")
        init(folder, folder / "text.jsonl", examples=examples)
    test = {"test_data_path": task["test_data_path"], "evaluate_on_test": True}
    settings = load_config(config, test | {"dataset_reader.corrections": None})
    lists = [
        {"type": "dictionary", "name": name, "terms": terms, "i_label": name, "uncased": True}
        for name, terms in examples.items()
    ]
    matching = settings | {"dataset_reader": {"rules": lists, "label_model": "majority_vote"}}
    return {
        "matching": label(matching, folder / "matching", force=True)[_F1],
        "label_model": label(settings, folder / "labels", force=True)[_F1],
        "tagger": train(settings, folder / "tagger", overrides, recover=True)[_F1],
    }


def _with_a_voter(task: dict[str, Any], folder: Path) -> dict[str, float]:
    rules = label(task, folder, force=True)[_F1]
    train, test = (
        with_simulated_voter(read_documents(folder / f"{split}.parquet")) for split in ("train", "test")
    )

    def f1(hidden: Sequence[str]) -> float:
        model = AdaptiveHMM().fit([document.without_votes(hidden) for document in train])
        return span_f1(
            model, Votes.from_documents([document.without_votes(hidden) for document in test]), test
        )

    others = {rule for document in train + test for rule in (*document.tag_votes, *document.link_votes)}
    others.discard("voter")
    return {"rules": rules, "voter": f1(sorted(others)), "both": f1([])}


def with_simulated_voter(documents: Sequence[Document]) -> list[Document]:
    """It votes for the gold, but moves an edge of some spans, and marks a random word in place of others."""
    rng = random.Random(0)

    def voted(span: Span, words: list[str]) -> Span:
        if rng.random() >= _ERROR_RATE:
            return span
        if rng.random() < 0.5:
            place = rng.choice([i for i, word in enumerate(words) if len(word) > 3] or [0])
            return Span(place, place + 1, span.label)
        return span._replace(start=span.start + 1 if span.end - span.start > 1 else max(span.start - 1, 0))

    return [
        document.replace(
            tag_votes=document.tag_votes
            | {"voter": without_overlaps(voted(span, document.tokens) for span in document.spans or [])}
        )
        for document in documents
    ]
