"""What each step of a task costs, from the start of its process to its end, beside release 0.2.0.

Each finished step is a line of build/benchmark/roads/results.jsonl, and is not repeated.
"""

import json
import os
import random
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import run_command
from benchmarks.trained import FOLDER
from wiser_ext import Document, read_documents
from wiser_ext.workflows.reproduce.peer_minutes import sentences_with_gold
from wiser_ext.workflows.reproduce.suite import split_of

EARLIER = "dd1ea42"
OURS = "ours"
_HERE = Path(__file__).parents[2]
_ROADS = (FOLDER / "roads").absolute()
_LARGE_WORDS = 200_000
_GERMAN_SENTENCES = 100
_ONE_STEP = '{"trainer.num_epochs":1,"data_loader.batches_per_epoch":1}'
_FIGURES = {
    "seconds": "Seconds",
    "memory": "Peak MB",
    "disk": "MB on disk",
    "archive": "The archive's MB",
    "task": "The task's MB",
}


class Step(NamedTuple):
    title: str
    command: str  # The arguments of `wiser`, or of clients.py after "client".
    output: str | None = None  # It is deleted first, and measured afterwards.
    answers: int | None = None  # How many the task is given first.
    start: str = "warm"  # "cold" empties the cache, and "new" also the compiled kernels.
    is_ours_only: bool = False


def _labelling(task: str, start: str) -> list[Step]:
    return [
        Step("init", f"init {task} --train {task}.jsonl", task, start=start),
        Step("review, cold", f"client review {task}"),
        Step("review, warm", f"client review {task}"),
        Step("label, cold", f"label {task}", f"{task}/labels", answers=200, start="cold"),
        Step("label, warm", f"label {task}", f"{task}/labels"),
    ]


def _tagging(text: str) -> list[Step]:
    model = "small/student/model.tar.gz"
    return [
        Step("predict, student", f"predict {model} {text} --output-file out.jsonl", "out.jsonl"),
        Step("predict to a workbook", f"predict {model} {text} --output-file out.xlsx", "out.xlsx"),
        Step("Python, student", f"client python {model} {text}"),
        Step("spaCy component, student", f"client spacy {model} {text}"),
        Step("serve, student", f"client serve {model} {text}"),
        Step("convert", "convert out.jsonl out.conll", "out.conll"),
        Step("redact, student", f"redact {model} {text} -s copy", "copy", is_ours_only=True),
        Step(
            "table of documents",
            f"predict {model} {text} --rows documents --output-file rows.xlsx",
            "rows.xlsx",
            is_ours_only=True,
        ),
    ]


_STEPS = {
    "small": [
        *_labelling("small", "new"),
        Step("the page's Label", "client job small label"),
        Step("train", "train small", "small/tagger"),
        Step("predict, tagger", "predict small/tagger small.jsonl --output-file out.jsonl", "out.jsonl"),
        Step("distil", "distil small --text small.jsonl", "small/student"),
        Step("evaluate, student", "evaluate small/student small-gold.jsonl"),
        Step("report", "report small"),
        Step("suggest", "suggest small"),
        Step("types", "types small", is_ours_only=True),
        Step("audit", "audit small", is_ours_only=True),
        Step("compare", "compare small/student small/labels small-gold.jsonl", is_ours_only=True),
        *_tagging("small.jsonl"),
        Step("train, after 20 more answers", "train small", answers=220, is_ours_only=True),
    ],
    "large": [*_labelling("large", "cold"), *_tagging("large.jsonl")],
    # It is there for the sizes of its files, which do not depend on the steps of training.
    "german": [
        Step("init", "init german --train german.jsonl", "german"),
        Step("train, one step", f"train german --overrides {_ONE_STEP}", "german/tagger", answers=10),
    ],
}


def _gold_of(name: str) -> list[Document]:
    if name == "small":
        return read_documents(split_of("science", "pool"))
    if name == "german":
        return read_documents(split_of("german-legal", "pool"))[:_GERMAN_SENTENCES]
    documents = []
    words = 0
    for part in ("Training", "Development"):
        for document in read_documents(f"$WISER_DATA/bc5cdr/CDR_{part}Set.PubTator.txt"):
            if words < _LARGE_WORDS:
                documents.append(document)
                words += len(document.tokens)
    return documents


def _records(documents: Sequence[Document], **notes: str) -> Iterator[str]:
    """In the form that both releases read."""
    for one in documents:
        record = {"text": one.text, "tokens": one.tokens, "token_offsets": one.token_offsets}
        yield json.dumps(record | {"spans": one.spans} | notes) + "\n"


def _write_inputs(name: str, gold: Sequence[Document], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.jsonl").write_text("".join(json.dumps({"text": one.text}) + "\n" for one in gold))
    (folder / f"{name}-gold.jsonl").write_text("".join(_records(gold[-50:])))


def _write_answers(gold: Sequence[Document], count: int, task: Path) -> None:
    """The same simulated answers for both. One in five counts as random, as in a review."""
    sentences = sentences_with_gold(gold)
    random.Random(0).shuffle(sentences)
    lines = (
        next(_records([sentence], chosen="disputed" if number % 5 else "random"))
        for number, sentence in enumerate(sentences[:count])
    )
    (task / "corrections.jsonl").write_text("".join(lines))


def _code_of(release: str) -> Path:
    if release == OURS:
        return _HERE
    if not (folder := _ROADS / f"{release}-code").exists():
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", release], cwd=_HERE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6


def _take(step: Step, name: str, gold: Sequence[Document], release: str) -> dict[str, float]:
    folder = _ROADS / release
    environment = os.environ | {
        "PYTHONPATH": str(_code_of(release)),
        "WISER_CACHE": str(folder / "cache"),
        "NUMBA_CACHE_DIR": str(folder / "kernels"),
    }
    if step.start != "warm":
        _delete(folder / "cache")
    if step.start == "new":
        _delete(folder / "kernels")
    if step.answers:
        _write_answers(gold, step.answers, folder / name)
    if step.output:
        _delete(folder / step.output)
    first, *others = step.command.split()
    program = [Path(__file__).with_name("clients.py")] if first == "client" else ["-m", "wiser_ext", first]
    ran = run_command(*program, *others, cwd=folder, env=environment)
    result = {"seconds": ran.seconds, "memory": ran.megabytes}
    if step.output:
        result["disk"] = _megabytes(folder / step.output)
    if first == "train":
        result["archive"] = _megabytes(folder / name / "tagger/model.tar.gz")
        result["task"] = _megabytes(folder / name)
    return result


def main(names: Sequence[str]) -> None:
    """`names` are those of inputs. The large one is tagged by the small one's student."""
    path = _ROADS / "results.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    results = {tuple(key): result for key, result in map(json.loads, lines)}
    print(f"Each cell has our figure, and then {EARLIER}'s.\n")
    print("| Input | Step |", " | ".join(_FIGURES.values()), "|\n|---|---|" + "---:|" * len(_FIGURES))
    for name in names or _STEPS:
        gold = _gold_of(name)
        for release in (OURS, EARLIER):
            _write_inputs(name, gold, _ROADS / release)
        for step in _STEPS[name]:
            keys = [(name, step.title, release) for release in (OURS, EARLIER)[: 2 - step.is_ours_only]]
            for key in keys:
                if key not in results:
                    results[key] = _take(step, name, gold, key[2])
                    with path.open("a") as file:
                        print(json.dumps([key, results[key]]), file=file)
            cells = [
                ", ".join(f"{results[key][figure]:,.1f}" for key in keys if figure in results[key])
                for figure in _FIGURES
            ]
            print("|", " | ".join([name, step.title, *cells]), "|", flush=True)
