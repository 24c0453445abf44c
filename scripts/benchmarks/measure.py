"""Each contender has a process of its own, for its memory. They take turns, so that noise hits all alike."""

import contextlib
import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import psutil

HEADER = (
    "| Work | Peer | Ours | Peer's | Ratio | Peak MB: ours, peer's | Outputs |\n"
    "|---|---|---:|---:|---:|---:|---|"
)


class Contender(NamedTuple):
    work: Callable[[], Any]  # This alone is timed.
    output: Callable[[Any], Any] = lambda result: result  # From its result to what is compared.
    clock: Callable[[], float] = time.perf_counter


@dataclass(frozen=True)
class Case:
    title: str
    ours: Callable[[], Contender]
    peers: dict[str, Callable[[], Contender]]  # The fastest counts.
    check: Callable[[Any, Any], str]  # Of our output and a peer's. It raises if they should agree and do not.
    rounds: int = 7
    calls: int = 1  # In a round.
    warms_up: bool = True
    runs_commands: bool = False  # Then their CPU time and their memory count.


_contender: list[Contender] = []


def _prepare(make: Callable[[], Contender], cache: str) -> None:
    os.environ["WISER_CACHE"] = cache
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)  # Peers print their progress.
        os.dup2(nowhere.fileno(), 2)
    _contender.append(make())


def _cpu_seconds_of_commands() -> float:
    return os.times().children_user + os.times().children_system


def _run(calls: int, runs_commands: bool = False) -> tuple[float, Any]:
    work, output, clock = _contender[0]
    if runs_commands:
        clock = _cpu_seconds_of_commands
    started = clock()
    for _ in range(calls):
        result = work()
    return (clock() - started) / calls, output(result)


def _peak_megabytes(runs_commands: bool) -> float:
    """Linux's own count, which unlike `getrusage` owes nothing to the parent process."""
    if runs_commands:
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    with contextlib.suppress(OSError), open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    return psutil.Process().memory_info().rss / 2**20


class Measured(NamedTuple):
    seconds: float  # The median over the rounds.
    output: Any
    megabytes: float


def measure(
    makers: dict[str, Callable[[], Contender]],
    rounds: int,
    calls: int = 1,
    warms_up: bool = True,
    runs_commands: bool = False,
) -> dict[str, Measured]:
    seconds: dict[str, list[float]] = {name: [] for name in makers}
    outputs = {}
    with contextlib.ExitStack() as stack:
        processes = {}
        for name, make in makers.items():
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            processes[name] = stack.enter_context(
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            )
            processes[name].submit(_prepare, make, cache).result()
            if warms_up:
                processes[name].submit(_run, 1).result()
        for _ in range(rounds):
            for name, process in processes.items():
                taken, outputs[name] = process.submit(_run, calls, runs_commands).result()
                seconds[name].append(taken)
        peaks = {
            name: process.submit(_peak_megabytes, runs_commands).result()
            for name, process in processes.items()
        }
    return {name: Measured(statistics.median(seconds[name]), outputs[name], peaks[name]) for name in makers}


class Ran(NamedTuple):
    seconds: float
    megabytes: float  # The peak of its largest process.


# It starts small, since a process inherits its parent's peak.
_LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def run_command(*arguments: object, **options: Any) -> Ran:
    """Runs Python with these arguments. If all that it prints is a time, its seconds end then."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    started = time.time()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, process_group=0, **pipes, **options) as process:
        try:
            output, errors = process.communicate()
            ended = time.time()
        finally:  # What it has left running would slow the next command.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command[5:])} has failed:\n{errors[-2000:]}")
    *printed, peak = output.splitlines()
    with contextlib.suppress(ValueError):
        ended = float("\n".join(printed))
    return Ran(ended - started, int(peak) / 1024)


def compare(case: Case) -> str:
    """A row of the table."""
    found = measure({"": case.ours, **case.peers}, case.rounds, case.calls, case.warms_up, case.runs_commands)
    medians, outputs, peaks = ({name: one[field] for name, one in found.items()} for field in range(3))
    verdicts = {name: case.check(outputs[""], outputs[name]) for name in case.peers}
    peer = min(case.peers, key=medians.__getitem__)
    cells = [
        case.title,
        peer,
        _shown(medians[""]),
        _shown(medians[peer]),
        f"**{medians[peer] / medians['']:.1f}**",
    ]
    cells += [f"{peaks['']:,.0f}, {peaks[peer]:,.0f}", verdicts[peer]]
    return f"| {' | '.join(cells)} |"


def _shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def equal(ours: Any, peers: Any) -> str:
    if ours != peers:
        raise AssertionError("The outputs differ.")
    return "equal"


def close(ours: Any, peers: Any, tolerance: float = 1e-3) -> str:
    import numpy as np

    for own, other in zip(ours, peers, strict=True):
        np.testing.assert_allclose(own, other, rtol=tolerance, atol=tolerance)
    return f"equal to {tolerance:g}"
