"""What the tests of the pages share."""

import contextlib
import re
import tempfile
import threading
import time
from pathlib import Path

import uvicorn
from forked import start_forked
from support import command

_UNTIL_IT_TAKES_KEYS = """async () => {
    const { isBusy, isTooSoon } = await import("./static/page.js");
    while (isBusy() || isTooSoon()) await new Promise((resolve) => setTimeout(resolve, 10));
}"""


def until_it_takes_keys(page):
    """The page drops a press while it waits for the server, and just after it has shown something new."""
    page.evaluate(_UNTIL_IT_TAKES_KEYS)


def choose_sentences(page):
    """Which kind a mixed question has depends on how far the learner has got. Call it before `goto`."""
    page.add_init_script("""if (location.host) sessionStorage.review ??= '{"kind": "sentences"}';""")


@contextlib.contextmanager
def served(app):
    """Gives the address at which a thread of this process serves the app."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error"))
    thread = threading.Thread(target=server.run)
    thread.start()
    while not server.started:
        time.sleep(0.01)
    try:
        yield f"http://localhost:{server.servers[0].sockets[0].getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def reviewed(task, *options, port=0):
    """Gives the address of `wiser review`, which runs in a process of its own and is killed at the end."""
    with tempfile.TemporaryDirectory() as folder:
        printed = Path(folder, "stdout")
        printed.touch()
        arguments = command("wiser", "review", task, "--port", port, *options)
        server = start_forked(arguments, streams=[Path(folder, "stdin"), printed])
        try:
            while not (address := re.search(r"(http\S+)\s", printed.read_text())):
                assert server.is_alive()
                time.sleep(0.05)
            yield address[1]
        finally:
            server.kill()
            server.join()
