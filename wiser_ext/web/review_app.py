"""`wiser review`: the routes behind the page."""

import secrets
import threading
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.storage import read_json
from wiser_ext.data.corrections import DEFAULT_FILE
from wiser_ext.pipeline.reviewing import corrections_path
from wiser_ext.pipeline.starter import TERMS_FILE
from wiser_ext.sequences.spans import Span
from wiser_ext.terms.term_lists import ACCEPTED_TERMS
from wiser_ext.web import hosting
from wiser_ext.web.answers import Answers, Conflict
from wiser_ext.web.relabelling import Relabelling
from wiser_ext.web.review_session import Session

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
    corrections: StrPath = DEFAULT_FILE,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    seed: int = 0,
) -> None:
    """Serves the page for correcting sentences, and prints its address. It returns when it is interrupted.

    Args:
        serialization_dir: The folder of `label` or `train`.
        corrections: The file that answers are added to.
        host: The address to listen on. On any but this machine's own, the printed address has a token.
        port: 0 takes any that is free.
        seed: Of the random choice of sentences.

    Examples:
        >>> import threading
        >>> server = threading.Thread(target=review, args=["runs/demo"], kwargs={"port": 0}, daemon=True)
    """
    token = None if hosting.is_loopback(host) else secrets.token_urlsafe(24)
    app = review_app(Path(serialization_dir), corrections, host, token, seed)

    def announce(address: str) -> None:
        print(f"Open {address}{f'#token={token}' if token else ''}", flush=True)
        print(f"Answers go to {corrections}. Press Ctrl-C to stop.", flush=True)

    hosting.run(app, host, port, announce)


def review_app(folder: Path, corrections: StrPath, host: str, token: str | None, seed: int = 0) -> FastAPI:
    path, listed = corrections_path(corrections, folder), _terms_file(folder)
    answers = Answers(path, listed or path.with_name(TERMS_FILE))
    sessions, lock = [Session(folder, answers, seed)], threading.Lock()
    relabelling = Relabelling(
        folder, path, lambda labels: sessions.__setitem__(0, Session(labels, answers, seed))
    )
    app = hosting.new_app("review", host, token, _LARGEST_BODY)

    @app.exception_handler(OSError)
    def not_saved(_: Request, error: OSError) -> Response:
        return hosting.refusal(
            507, f"Not saved: {error.strerror}. Make room or mend the folder, and try again."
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


def _terms_file(folder: Path) -> Path | None:
    """The dictionary of accepted terms that the folder's config reads."""
    reader = (
        read_json(folder / "config.json").get("dataset_reader") if (folder / "config.json").exists() else None
    )
    for rule in reader.get("rules", []) if isinstance(reader, dict) else []:
        if (
            isinstance(rule, dict)
            and rule.get("name") == ACCEPTED_TERMS
            and isinstance(rule.get("terms"), str)
        ):
            return expand_path(rule["terms"])
    return None
