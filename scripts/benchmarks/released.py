"""`wiser label` beside a released commit: $WISER_RELEASE, or else the first. Times are CPU seconds."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measure import Case, Contender
from wiser_ext.core.paths import expand_path

_RELEASE = os.environ.get("WISER_RELEASE", "c184b9c")
_ROOT = Path(__file__).parents[2]
_NCBI = "configs/ncbi/best_clean.jsonnet"


def _code(commit: str | None) -> Path:
    if commit is None:
        return _ROOT
    if not (folder := _ROOT / ".venv/releases" / commit).exists():
        packed = subprocess.run(["git", "archive", commit], cwd=_ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")
    return folder


def _workplace(commit: str | None) -> tuple[Path, Callable[..., float]]:
    """A folder with the commit's configs and rules, and a function that labels there and gives the F1."""
    code, folder = _code(commit), Path(tempfile.mkdtemp(dir=os.environ["WISER_CACHE"]))
    for name in ("configs", "rules"):
        shutil.copytree(code / name, folder / name)
    environment = os.environ | {
        "PYTHONPATH": str(code),
        "WISER_DATA": str(expand_path("$WISER_DATA").resolve()),
    }

    def label(*arguments: str) -> float:
        shutil.rmtree(folder / "labels", ignore_errors=True)
        command = [sys.executable, "-m", "wiser_ext", "label", *arguments, "-s", "labels"]
        subprocess.run(command, cwd=folder, env=environment | {"WISER_CACHE": "cache"}, check=True)
        return 100 * json.loads((folder / "labels/metrics.json").read_text())["training_f1-measure-overall"]

    label("--train", "data/sample/dev.jsonl", "--rules", "rules/sample.py")  # Compiles the kernels.
    return folder, label


def _stored_votes(commit: str | None) -> Contender:
    folder, label = _workplace(commit)
    (folder / "votes.jsonl").write_bytes(
        12 * expand_path("$WISER_DATA/votes/bc5cdr/train.jsonl").read_bytes()
    )
    return Contender(partial(label, "--train", "votes.jsonl"))


def _ncbi(commit: str | None, is_edited: bool) -> Contender:
    folder, label = _workplace(commit)

    def work() -> float:
        if is_edited:
            rules = folder / "rules/ncbi_extra.py"
            rules.write_text(rules.read_text().replace("(disease|", "(disease|ailment|"))
        else:
            shutil.rmtree(folder / "cache")
        return label(_NCBI)

    return Contender(work)


CASES = [
    Case(
        title,
        partial(make, None),
        {_RELEASE: partial(make, _RELEASE)},
        "training F1 {:.1f}, {:.1f}".format,
        targets,
        rounds=rounds,
        warms_up=warms_up,
        runs_commands=True,
    )
    for title, make, targets, rounds, warms_up in (
        ("`wiser label`, 1.4 million tokens of stored votes", _stored_votes, "2, 5", 1, False),
        (
            "`wiser label`, NCBI's `best_clean`, empty cache",
            partial(_ncbi, is_edited=False),
            "2, 4",
            1,
            False,
        ),
        ("The same, after one rule is edited", partial(_ncbi, is_edited=True), "0.7, 1.5", 3, True),
    )
]
