"""Runs each command on a corpus and on one ten times its size. Every run starts with an empty cache."""

import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wiser_ext import read_documents

_SOURCES = ("ncbi-disease/NCBItrainset_corpus.txt", "bc5cdr/CDR_TrainingSet.PubTator.txt")
_SENTENCES_PER_ABSTRACT, _NEW_WORDS = 10, 3
_RULES = Path(__file__).with_name("scale_rules.py")
# One epoch of the demo's BiLSTM-CRF, with no validation.
_TRAINING = {
    "dataset_reader.rules": [],
    "dataset_reader.label_model": None,
    "validation_data_path": None,
    "test_data_path": None,
    "trainer.num_epochs": 1,
    "data_loader.batch_sampler.batch_size": 64,
}


def _write_corpus(path: Path, tokens: int) -> None:
    """Abstracts of real sentences, drawn at random, with a few words that no other has."""
    documents = [document for name in _SOURCES for document in read_documents(f"$WISER_DATA/{name}")]
    sentences = [
        (d.text[d.token_offsets[start][0] : d.token_offsets[end - 1][1]], end - start)
        for d in documents
        for start, end in d.sentences()
    ]
    chance = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        while tokens > 0:
            texts, lengths = zip(*chance.choices(sentences, k=_SENTENCES_PER_ABSTRACT), strict=True)
            new_words = ["".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(_NEW_WORDS)]
            print(json.dumps({"text": " ".join([*texts, *new_words])}), file=file)
            tokens -= sum(lengths) + _NEW_WORDS


def _commands(folder: Path, archive: Path) -> dict[str, list[object]]:
    corpus, labels = folder / "corpus.jsonl", folder / "labels/train.parquet"
    label = ["label", "--train", corpus, "--rules", _RULES, "-s"]
    overrides = json.dumps(_TRAINING | {"train_data_path": str(labels)})
    return {
        "label": [*label, labels.parent],
        "label --workers 2": [*label, folder / "labels of two", "--workers", 2],
        "convert": ["convert", labels, folder / "labels.conll"],
        "train": ["train", "configs/sample/bilstm_crf.jsonnet", "-o", overrides, "-s", folder / "run"],
        "predict": ["predict", archive, corpus, "--output-file", folder / "tagged.jsonl"],
    }


def _measure(arguments: list[object], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    # A child's peak starts from its parent's size, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        started = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-c", watcher, sys.executable, "-m", "wiser_ext", *map(str, arguments)],
            env=os.environ | {"WISER_CACHE": cache},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            sys.exit(result.stderr)
        return time.perf_counter() - started, int(result.stdout) / (
            2**20 if sys.platform == "darwin" else 2**10
        )


def main(arguments: list[str]) -> None:
    """An argument sets the smaller corpus's tokens."""
    sizes = [(smaller := int(arguments[0]) if arguments else 1_000_000), 10 * smaller]
    print(
        "| `wiser` | Seconds: {0:,} tokens | {1:,} | Growth | Peak MB: {0:,} | {1:,} | Growth |".format(
            *sizes
        )
    )
    print("|---|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(size)) for size in sizes]
        for folder, size in zip(folders, sizes, strict=True):
            folder.mkdir()
            _write_corpus(folder / "corpus.jsonl", size)
        commands = [_commands(folder, folders[0] / "run") for folder in folders]
        for title in commands[0]:
            small, large = (_measure(own[title], Path(name)) for own in commands)
            cells = [f"{a:,.0f} | {b:,.0f} | **{b / a:.1f}**" for a, b in zip(small, large, strict=True)]
            print(f"| `{title}` | {' | '.join(cells)} |", flush=True)
        for path in (folders[1] / "corpus.jsonl", folders[1] / "labels/train.parquet"):
            print(f"\n{path.name}: {path.stat().st_size / sizes[1]:.1f} bytes a token", end="")
        print()
