"""Compiles the kernels that a first review needs, while its user is still at `wiser init`."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from wiser_ext.core.cache import filling
from wiser_ext.core.paths import private_scratch
from wiser_ext.sequences.chain import Chain, lacks_compiled_code

_TEXT = "Salt the water .\nBoil the rice in salt water .\n"
_RULE = {"type": "dictionary", "name": "foods", "terms": ["rice", "salt water"], "i_label": "Food"}


def compile_in_background() -> None:
    """The process ends by itself, and numba keeps the code for all later ones."""
    if lacks_compiled_code():
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def use_the_kernels(folder: Path) -> None:
    from wiser_ext.workflows.label import label

    chain = Chain(np.zeros((2, 3)), np.zeros((1, 3, 3)), np.zeros(2, np.int64), np.array([0, 2]))
    chain.marginals()
    chain.viterbi()
    (folder / "text.txt").write_text(_TEXT)
    reader = {"type": "auto", "tokenizer": "whitespace", "rules": [_RULE], "label_model": "adaptive_hmm"}
    with filling(False):
        label({"dataset_reader": reader, "train_data_path": str(folder / "text.txt")}, folder / "labels")


if __name__ == "__main__":
    with private_scratch() as scratch:
        use_the_kernels(scratch)
