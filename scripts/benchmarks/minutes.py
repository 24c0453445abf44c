"""What the suite's 200 answers cost in simulated minutes, and the F1 of the labels on dev.

    python scripts/benchmarks/minutes.py FOLDER [TASK ...]

Runs that are in FOLDER are not repeated.
"""

import sys
from pathlib import Path

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.reproduce.suite import SUITE, new_task, split_of
from wiser_ext.workflows.reviewing.mix import seconds_of

ANSWERS = 200


def main(folder: str, *names: str) -> None:
    for name in names or SUITE:
        task = Task(Path(folder, name))
        new_task(name, task.folder)
        answers = Answers(task.corrections_file)
        if missing := ANSWERS - len(answers.current):
            wiser_ext.simulate_review(task.folder, split_of(name, "pool"), missing)
        f1 = 100 * wiser_ext.evaluate(task.labels, split_of(name, "dev"))["f1-measure-overall"]
        minutes = sum(map(seconds_of, answers.current)) / 60
        print(f"{name}: {minutes:.0f} minutes, F1 {f1:.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
