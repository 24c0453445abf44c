"""Runs a command's script in a fork of a process that has made the slow imports, which saves 7 s a call."""

import functools
import logging
import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock


@functools.cache
def warm_context():
    """A context of `multiprocessing`, whose processes start as `warm_up.py` has left its own."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm_up"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
        multiprocessing.forkserver.ensure_running()
    return context


def start_forked(command, cwd=None, env=None, streams=()):
    """Gives the running process. `streams` are the files of its standard input, output and error."""
    arguments = (command, cwd or Path.cwd(), dict(env or os.environ), streams)
    process = warm_context().Process(target=_main, args=arguments)
    process.start()
    return process


def run_forked(command, cwd=None, input="", env=None, timeout=None):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input)
        process = start_forked(command, cwd, env, streams)
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        return subprocess.CompletedProcess(command, process.exitcode, *(s.read_text() for s in streams[1:]))


def _main(command, cwd, environment, streams):
    assert "warm_up" in sys.modules, "The server has not warmed up."  # It keeps quiet about an ImportError.
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.argv, sys.stdin = command, open(0, closefd=False)  # noqa: SIM115
    sys.path[:] = [path for path in sys.path if not Path(__file__).is_relative_to(Path(path).resolve())]
    multiprocessing.set_start_method(None, force=True)
    try:
        runpy.run_path(command[0], run_name="__main__")
    finally:
        logging.shutdown()  # A fork ends without it, and a handler may still hold a warning.
