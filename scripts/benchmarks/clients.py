"""What a user's browser or program does, as commands. They work with this checkout and with release 0.2.0."""

import contextlib
import json
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def serving(*arguments: object) -> Iterator[tuple[str, int]]:
    """Runs a command of `wiser` that serves, and gives its address and its process's id."""
    command = [sys.executable, "-m", "wiser_ext", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.findall(r"http\S+", server.stdout.readline())[0], server.pid
        finally:
            server.terminate()


@contextlib.contextmanager
def _started(*arguments: str) -> Iterator[Callable[..., Any]]:
    """Gives a function that calls the server of this command."""

    def call(path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(address + path, data, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)

    with serving(*arguments) as (address, _):
        yield call


def _texts(path: str) -> list[str]:
    return [json.loads(line)["text"] for line in Path(path).read_text().splitlines()]


def review(task: str) -> None:
    with _started("review", task) as call:
        call("api/sentence")
        print(time.time())  # The wait ends here, although the server takes a while to stop.


def job(task: str, name: str) -> None:
    with _started("review", task) as call:
        status = call("api/job", {"name": name})
        while status["state"] == "running":
            time.sleep(0.2)
            status = call("api/job")
        if status["state"] != "done":
            sys.exit(str(status))
        print(time.time())


def serve(model: str, text: str) -> None:
    texts = _texts(text)
    with _started("serve", model) as call:
        for first in range(0, len(texts), 10):
            call("tag", {"texts": texts[first : first + 10]})
        print(time.time())


def python(model: str, text: str) -> None:
    import wiser_ext

    wiser_ext.load_tagger(model).predict(_texts(text))


def spacy(model: str, text: str) -> None:
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": model})
    list(nlp.pipe(_texts(text)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
