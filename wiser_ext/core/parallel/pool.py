"""Who does the work. Tasks write no files, so any of them can be run again."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from wiser_ext.core.errors import WiserError
from wiser_ext.core.memory import collect_seldom
from wiser_ext.core.parallel.task import Setup, prepare, run_task

State = TypeVar("State")
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    count: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count < 1:
            raise WiserError(f"--workers should be 1 or more; got {self.count}.")
        if self.count > 1 and self.scheduler is not None:
            raise WiserError(
                "--workers uses this machine's cores, and --scheduler a cluster. Pass one of them."
            )

    @property
    def are_elsewhere(self) -> bool:
        return self.count > 1 or self.scheduler is not None


class Pool(Generic[State]):
    """Calls functions with a state that is costly to make, such as loaded rules. This one does so itself."""

    def __init__(self, state: State) -> None:
        self.state = state

    def map(self, function: Callable[[State, Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """In order. Items are taken only a little ahead of the results."""
        return (function(self.state, item) for item in items)


class RemotePool(Pool[State]):
    def __init__(self, state: State, submit: Callable[[Any, Any], Any], size: Callable[[], int]) -> None:
        super().__init__(state)
        self._submit, self._size = submit, size

    def map(self, function: Callable[[State, Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        running: deque[Any] = deque()
        for item in items:
            running.append(self._submit(function, item))
            while running and (running[0].done() or len(running) > 2 * self._size()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def open_pool(
    workers: Workers, state: State, make_state: Callable[[], State], files: Iterable[str] = ()
) -> Iterator[Pool[State]]:
    """Each worker calls `make_state` once. A cluster is sent the `files`, and the user's modules."""
    if workers.scheduler is not None:
        from wiser_ext.core.parallel.cluster import connect

        with connect(workers.scheduler, Setup.of(make_state), files) as (submit, size):
            yield RemotePool(state, submit, size)
    elif workers.count > 1:
        with _processes(workers.count, Setup.of(make_state)) as executor:
            yield RemotePool(state, lambda *task: executor.submit(run_task, *task), lambda: workers.count)
    else:
        yield Pool(state)


def new_processes(count: int, setup: Setup) -> Any:
    """An executor for `run_task`. Unlike the standard library's, loky's does not rerun the user's script."""
    import loky

    threads = os.environ.get("OMP_NUM_THREADS") or str(
        max(loky.cpu_count(only_physical_cores=count == 1) // count, 1)
    )
    # loky would take a model that is loaded late for a leak, and replace the worker.
    environment = {"OMP_NUM_THREADS": threads, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
    return loky.ProcessPoolExecutor(count, initializer=_start, initargs=(setup, os.getpid()), env=environment)


@contextmanager
def _processes(count: int, setup: Setup) -> Iterator[Any]:
    import loky

    executor = new_processes(count, setup)
    try:
        yield executor
    except loky.BrokenProcessPool:
        raise WiserError(
            "A worker died, perhaps for lack of memory. Run this again to go on, with fewer --workers."
        ) from None
    finally:
        executor.shutdown(kill_workers=sys.exception() is not None)


def _start(setup: Setup, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    collect_seldom()
    prepare(setup)
