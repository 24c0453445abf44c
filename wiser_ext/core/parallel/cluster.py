"""Runs tasks on a dask.distributed cluster. The scheduler gives a dead worker's tasks to another."""

import functools
import logging
import pickle
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.parallel.shipping import FileBundle, forget_modules
from wiser_ext.core.parallel.task import Setup, prepare, run_task
from wiser_ext.core.paths import relative_path
from wiser_ext.core.version import VERSION

try:
    import distributed
except ImportError:
    raise WiserError("--scheduler needs a package. Run: pip install 'dask[distributed]'") from None

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_COUNTS = 5
# Rules are not written for threads, and a process has one working folder.
_one_task = threading.Lock()
_unpacked: dict[str, tuple[FileBundle, tempfile.TemporaryDirectory]] = {}


class _Job(distributed.WorkerPlugin):
    """The scheduler hands a plugin to every worker, also to those that join later."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content, self.version = name, content, VERSION

    def teardown(self, worker: Any) -> None:
        if _one_task.acquire(blocking=False):  # Otherwise the next job clears up.
            if self.name in _unpacked:
                _clear()
            _one_task.release()


@contextmanager
def connect(address: str, setup: Setup, files: Iterable[str]) -> Iterator[tuple[Callable, Callable[[], int]]]:
    """Gives a function that submits a task, and one that counts the workers."""
    job = _Job(f"wiser-{uuid.uuid4().hex}", pickle.dumps((setup, bundle := FileBundle.of(files))))
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WiserError(
            f"No scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints."
        ) from None

    def submit(*task: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # That a shard is large.
            # As bytes, since dask would search a list of documents for tasks.
            return client.submit(_run, job.name, pickle.dumps(task), pure=False)

    @functools.lru_cache(1)
    def count(period: int) -> int:
        if not (workers := len(client.nthreads())):
            logger.info("Waiting for workers to join %s.", address)
        return max(workers, 1)

    with client:
        try:
            names = ", ".join(sorted(relative_path(name, ".") for name in bundle.files)) or "no file"
            logger.info("The workers get %s (%.1f MB).", names, len(job.content) / 1e6)
            client.register_plugin(job)
            yield submit, lambda: count(int(time.monotonic() / _SECONDS_BETWEEN_COUNTS))
        except distributed.KilledWorker:
            raise WiserError(
                "Several workers died on one shard, perhaps for lack of memory. Lower --shard-size."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError):
            raise WiserError(f"The scheduler at {address} is gone. Run this again to go on.") from None
        finally:
            with suppress(OSError):
                if client.status == "running":
                    client.unregister_worker_plugin(job.name)


def _run(name: str, task: bytes) -> Any:
    with _one_task:
        if name not in _unpacked:
            _clear()
            _unpack(distributed.get_worker().plugins[name])
        bundle, folder = _unpacked[name]
        with bundle.entered(Path(folder.name)):
            return run_task(*pickle.loads(task))


def _unpack(job: Any) -> None:
    if job.version != VERSION:
        raise WiserError(
            f"A worker has wiser-ext {VERSION}, and this is {job.version}. Install one version on all."
        )
    setup, bundle = pickle.loads(job.content)
    folder = tempfile.TemporaryDirectory(dir=Path(distributed.get_worker().local_directory).resolve())
    bundle.unpack(Path(folder.name))
    prepare(setup)
    _unpacked[job.name] = bundle, folder


def _clear() -> None:
    prepare(None)
    while _unpacked:
        _, (_, folder) = _unpacked.popitem()
        forget_modules(Path(folder.name))
        folder.cleanup()
