"""Runs a command's script in a fork of a process that has made the slow imports, which saves 7 s a call."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

# Only other people's modules, so that a command still has to import all of ours that it needs.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    """cached_path fairscale fastapi matplotlib.figure nltk numba pandas pyarrow.parquet pytest
    sklearn.metrics spacy tensorboardX torch._dynamo transformers.models.bert.modeling_bert""".split()
)


def run_forked(command, cwd=None, input=""):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input)
        process = _context.Process(target=_main, args=(command, cwd or Path.cwd(), dict(os.environ), streams))
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, *(s.read_text() for s in streams[1:]))


def _main(command, cwd, environment, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.argv, sys.stdin = command, open(0, closefd=False)  # noqa: SIM115
    sys.path[:] = [path for path in sys.path if not Path(__file__).is_relative_to(Path(path).resolve())]
    multiprocessing.set_start_method(None, force=True)
    runpy.run_path(command[0], run_name="__main__")
