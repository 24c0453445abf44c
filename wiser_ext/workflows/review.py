"""`wiser review`: a page in which a person answers sentences, while a model learns from each answer."""

import secrets
import sys
from collections.abc import Sequence
from pathlib import Path

from wiser_ext.core.paths import StrPath
from wiser_ext.workflows.web import hosting
from wiser_ext.workflows.web.review_app import review_app


def review(
    serialization_dir: StrPath,
    corrections: StrPath | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    seed: int = 0,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Serves the page for correcting sentences, and prints its address. It returns when it is interrupted.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        corrections: The file that answers are added to. The default is the one that the config names.
        host: The address to listen on. On any but this machine's own, the printed address has a token.
        port: 0 takes any that is free.
        seed: Of the random choice of sentences.
        allowed_hosts: Other names that it answers under, such as a proxy's. The address then has a token.

    Examples:
        >>> import threading
        >>> server = threading.Thread(target=review, args=["runs/demo"], kwargs={"port": 0}, daemon=True)
    """
    token = None if hosting.is_loopback(host) and not allowed_hosts else secrets.token_urlsafe(24)
    app = review_app(Path(serialization_dir), corrections, host, token, seed, allowed_hosts)

    def announce(address: str) -> None:
        print(f"Open {address}#token={token}" if token else f"Open {address}", flush=True)
        print(f"Answers go to {app.state.corrections}. Press Ctrl-C to stop.", flush=True)

    sys.setswitchinterval(0.0002)  # A request must not wait long for the thread that learns.
    try:
        hosting.run(app, host, port, announce)
    finally:
        app.state.close()
