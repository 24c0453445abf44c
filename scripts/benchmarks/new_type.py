"""What it costs to add a type late: after 150 simulated answers, with 50 more to follow.

    python scripts/benchmarks/new_type.py FOLDER [TASK ...]

It scores the labels on each suite task's dev split, beside a run that had every type from the start. The late
types are the first, third and fifth commonest of the pool. Runs that are in FOLDER are not repeated.
"""

import statistics
import sys
from collections import Counter
from pathlib import Path

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.documents.mentions import gold_in_characters, in_characters
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.reproduce.suite import new_task, split_of

BEFORE, IN_ALL = 150, 200
RANKS = (0, 2, 4)


def main(folder: str, *tasks: str) -> None:
    rows = []
    print("task, late type: its F1 from the start and added late; the other types' F1 likewise")
    for task in tasks or ("politics", "science"):
        pool = wiser_ext.read_documents(split_of(task, "pool"))
        counts = Counter(span.label for document in pool for span in document.spans)
        types = [name for name, _ in counts.most_common()]
        from_the_start = tagged_dev(task, Path(folder, task), types, late_type=None)
        for late_type in (types[rank] for rank in RANKS):
            added_late = tagged_dev(task, Path(folder, f"{task}-{late_type}"), types, late_type)
            others = set(types) - {late_type}
            rows.append(
                [f1(run, names) for names in ({late_type}, others) for run in (from_the_start, added_late)]
            )
            print(f"{task}, {late_type}:", *(f"{score:.1f}" for score in rows[-1]), flush=True)
    print("Mean:", *(f"{statistics.fmean(column):.1f}" for column in zip(*rows, strict=True)))


def tagged_dev(task: str, folder: Path, types: list[str], late_type: str | None) -> list[wiser_ext.Document]:
    if not Task.at(folder):
        new_task(task, folder)
        wiser_ext.types(folder, add=types)
        if late_type:
            wiser_ext.types(folder, remove=late_type)
    if late_type and late_type not in wiser_ext.types(folder):
        answer_up_to(BEFORE, task, folder)
        wiser_ext.types(folder, add=late_type)
    answer_up_to(IN_ALL, task, folder)
    return wiser_ext.predict(Task(folder).labels, split_of(task, "dev"))


def answer_up_to(count: int, task: str, folder: Path) -> None:
    if missing := count - len(Answers(Task(folder).corrections_file).current):
        wiser_ext.simulate_review(folder, split_of(task, "pool"), missing)


def f1(documents: list[wiser_ext.Document], types: set[str]) -> float:
    scorer = SpanScorer()
    for document in documents:
        predicted = in_characters(document, document.predicted_spans)
        scorer.add(
            [span for span in predicted if span.label in types],
            [span for span in gold_in_characters(document) if span.label in types],
        )
    return 100 * scorer.f1


if __name__ == "__main__":
    main(*sys.argv[1:])
