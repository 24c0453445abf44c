"""A process that works for a review. It reads edited rules afresh, and does not slow the page down.

It gets an order as a line of JSON on its standard input, and ends when that input is closed. The system
closes it however the server ends, so no training runs on unseen. It answers with events, a line of JSON each.
"""

import dataclasses
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from wiser_ext.core.errors import WiserError

Name = Literal["vote", "label", "train", "distil", "entities", "documents", "redact"]
Event = dict[str, Any]
Report = Callable[[Event], None]


@dataclass(frozen=True)
class Order:
    """What a worker is to do. Relative paths start from `working_folder`."""

    name: Name
    working_folder: str
    config_file: str
    overrides: dict[str, Any]
    packages: list[str]  # The modules that register the user's own classes.
    labels: str
    shown_labels: str  # New labels are compared with these.
    tagger: str
    student: str
    download: str  # The file to write, for a job that makes no model.
    # A student's `size`, and a redaction's `recall`, its `style`, and the types that are `shown`.
    choices: dict[str, Any]


class Worker:
    """The server's end. `log` gets all that the process logs or prints."""

    def __init__(self, order: Order, log: IO[bytes] | int) -> None:
        search_path = os.pathsep.join(os.fspath(Path(folder).absolute()) for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=order.working_folder,
            env=os.environ | {"PYTHONPATH": search_path, "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,  # Ctrl-C is for the server, which then stops this.
        )
        self._order = order

    def events(self) -> Iterator[Event]:
        """Gives the events as they come, until the process ends. The last has `done` or `error`, unless the
        process was killed."""
        with self._process as process:
            assert process.stdin is not None and process.stdout is not None
            with suppress(OSError):  # It may have been stopped already.
                os.write(process.stdin.fileno(), json.dumps(dataclasses.asdict(self._order)).encode() + b"\n")
            for line in process.stdout:
                if line.endswith(b"\n"):
                    yield json.loads(line)
            process.wait()

    def stop(self) -> None:
        self._process.kill()


def _main() -> None:
    # The pipes are taken aside, so that a rule which prints or reads cannot disturb them.
    orders = os.fdopen(os.dup(0), "rb", buffering=0)
    events = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    order = Order(**json.loads(orders.readline()))

    def end_with_server() -> None:
        orders.read()
        os._exit(1)

    def report(event: Event) -> None:
        events.write(json.dumps(event) + "\n")
        events.flush()

    threading.Thread(target=end_with_server, daemon=True).start()
    from wiser_ext.workflows.reviewing.work import carry_out  # It takes seconds, and the server may end.

    try:
        carry_out(order, report)
    except (Exception, SystemExit) as error:
        report({"error": _explained(error)})
    else:
        report({"done": True})


def _explained(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "The memory ran out. Lower the shard size or the batch size, or split very long documents."
    if isinstance(error, WiserError | OSError):
        return str(error)
    logging.getLogger("wiser_ext").error("The job has failed.", exc_info=error)
    return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    _main()
