"""`wiser review`: the routes behind the page."""

import secrets
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.reviewing.answers import Answers, Conflict
from wiser_ext.reviewing.files import Review
from wiser_ext.reviewing.relabelling import Relabelling
from wiser_ext.reviewing.session import Session
from wiser_ext.runs.run import Run
from wiser_ext.runs.task import TERMS_FILE
from wiser_ext.sequences.spans import Span
from wiser_ext.web import hosting

_LARGEST_BODY = 2**20


class Answer(BaseModel):
    id: str
    spans: list[Span] | None  # None takes the answer back.
    seen: list[Span] | None
    chosen: Literal["random", "disputed", "searched"]


class Skip(BaseModel):
    id: str
    skipped: bool


class Verdict(BaseModel):
    text: str
    type: str | None  # None rejects the term.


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
        print(f"Open {address}{f'#token={token}' if token else ''}", flush=True)
        print(f"Answers go to {app.state.corrections}. Press Ctrl-C to stop.", flush=True)

    hosting.run(app, host, port, announce)


def review_app(
    folder: Path,
    corrections: StrPath | None,
    host: str,
    token: str | None,
    seed: int = 0,
    allowed_hosts: Sequence[str] = (),
) -> FastAPI:
    files = Review(folder, corrections)
    path, listed = files.corrections, files.terms_file
    answers = Answers(path, listed or path.with_name(TERMS_FILE))
    sessions, lock = [Session(files, answers, seed)], threading.Lock()

    def show_new_labels() -> None:
        files.run = Run(files.labels)
        sessions[0] = Session(files, answers, seed)

    relabelling = Relabelling(files, show_new_labels)
    app = hosting.new_app("review", hosting.Access(host, token, allowed_hosts), {"/": _LARGEST_BODY})
    app.state.corrections = path

    @app.exception_handler(OSError)
    def not_saved(_: Request, error: OSError) -> Response:
        return hosting.refusal(
            507, f"Not saved: {error.strerror}. Make room or fix the folder, and try again."
        )

    @app.get("/api/task")
    def task() -> Any:
        return {
            "name": str(folder),
            "types": sessions[0].types,
            "corrections": str(path),
            "terms": str(answers.terms_path),
            "readsTerms": listed is not None,
            "command": relabelling.training_command(),
        }

    @app.get("/api/sentence")
    def sentence(id: str | None = None) -> Any:
        with lock:
            return {"sentence": sessions[0].sentence(id) if id else sessions[0].next()} | sessions[
                0
            ].progress()

    @app.post("/api/answer")
    def answer(given: Answer) -> Any:
        with lock:
            try:
                sessions[0].answer(given.id, given.spans, given.seen, given.chosen)
            except Conflict:
                return {"conflict": sessions[0].sentence(given.id)}
        return {}

    @app.post("/api/skip")
    def skip(given: Skip) -> Any:
        with lock:
            sessions[0].skip(given.id, given.skipped)
        return {}

    @app.get("/api/search")
    def search(query: str) -> Any:
        with lock:
            return sessions[0].search(query)

    @app.get("/api/quality")
    def quality() -> Any:
        with lock:
            return sessions[0].quality()

    @app.get("/api/terms")
    def terms() -> Any:
        return sessions[0].terms()

    @app.post("/api/terms")
    def judge_term(given: Verdict) -> Any:
        if not given.text.strip() or given.type not in (None, *sessions[0].types):
            raise WiserError("Give a term, and one of the task's types.")
        with lock:
            if given.type is None:
                answers.note("rejected_terms", given.text.lower())
            else:
                answers.accept_term(given.text, given.type)
        return {}

    @app.get("/api/labelling")
    def labelling() -> Any:
        return relabelling.status

    @app.post("/api/labelling")
    def label_again() -> Any:
        with lock:
            relabelling.start()
        return relabelling.status

    return app
