"""`wiser review`: the routes behind the page."""

import functools
import secrets
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel

from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.jobs import Jobs, Name
from wiser_ext.workflows.reviewing.session import Conflict, Session
from wiser_ext.workflows.web import hosting
from wiser_ext.workflows.web.term_routes import add_term_routes

_LARGEST_BODY, _LONGEST_TRIAL = 2**20, 20_000


class Answer(BaseModel):
    id: str
    spans: list[Span] | None  # In characters. None takes the answer back.
    suggested: list[Span]
    seen: str | None  # The version of the answer that this one replaces.
    chosen: Literal["random", "disputed", "searched", "rechecked"]
    types: list[str] | None = None  # Those that the page asked for. None is all that the task has.


class TypeChange(BaseModel):
    text: str  # The type's name.
    action: Literal["add", "remove", "separate", "rename", "describe"] = "add"
    to: str = ""  # The new name, or the description.

    def applied_to(self, schema: Schema) -> Schema:
        arguments = [self.text, self.to] if self.action in ("rename", "describe") else [self.text]
        changed: Schema = getattr(schema, self.action)(*arguments)
        return changed


class Skip(BaseModel):
    id: str | None  # None is every skipped sentence.
    skipped: bool


class Text(BaseModel):
    text: str


class Job(BaseModel):
    name: Name | None  # None stops the one that runs.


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

    sys.setswitchinterval(0.0002)  # A request must not wait long for the thread that learns.
    try:
        hosting.run(app, host, port, announce)
    finally:
        app.state.close()


def review_app(
    folder: Path,
    corrections: StrPath | None,
    host: str,
    token: str | None,
    seed: int = 0,
    allowed_hosts: Sequence[str] = (),
) -> FastAPI:
    files = Review(folder, corrections, starts_early=True)
    path, listed = files.corrections, files.terms_file
    sessions, lock, tagging = [Session(files, seed)], threading.Lock(), threading.Lock()

    def renew() -> None:
        sessions[0].background.stop()
        sessions[0] = Session(files, seed)

    def show_new_labels() -> None:
        files.show(Run(files.labels))
        renew()

    def read_the_rest(read: Callable[[], None]) -> None:
        try:
            read()
            renew()
        except WiserError as error:
            sessions[0].background.problem = f"Only the start of the text can be reviewed. The cause: {error}"

    if files.read_the_rest is not None:
        threading.Thread(target=read_the_rest, args=[files.read_the_rest], daemon=True).start()

    @functools.lru_cache(1)
    def tagger(_: object) -> BaseTagger:
        return load_tagger(jobs.tagger.archive, trust_rules=True)  # They are the person's own.

    jobs = Jobs(files, show_new_labels)
    app = hosting.new_app("review", hosting.Access(host, token, allowed_hosts), {"/": _LARGEST_BODY})
    app.state.corrections, app.state.close = path, lambda: sessions[0].background.stop(wait=True)

    @app.exception_handler(OSError)
    def not_saved(_: Request, error: OSError) -> Response:
        return hosting.refusal(
            507, f"Not saved: {error.strerror}. Make room or fix the folder, and try again."
        )

    @app.get("/api/task")
    def task() -> Any:
        return {
            "name": str(folder),
            "corrections": str(path),
            "terms": str(terms.path),
            "readsTerms": listed is not None,
            "command": jobs.training_command(),
        }

    @app.get("/api/sentence")
    def sentence(id: str | None = None, join: int = 0, rechecks: bool = False) -> Any:
        with lock:
            session = sessions[0]
            return JSONResponse(
                {"sentence": session.sentence(id, join) if id else session.next(rechecks)}
                | session.progress()
            )

    @app.post("/api/answer")
    def answer(given: Answer) -> Any:
        with lock:
            try:
                if given.spans is None:
                    return {"version": sessions[0].take_back(given.id, given.seen)}
                version = sessions[0].answer(
                    given.id, given.spans, given.suggested, given.seen, given.chosen, given.types
                )
                return {"version": version}
            except Conflict:
                return {"conflict": sessions[0].sentence(given.id)}

    @app.post("/api/types")
    def change_types(given: TypeChange) -> Any:
        with lock:
            sessions[0].change_types(given.applied_to)
            return sessions[0].schema.names

    @app.post("/api/skip")
    def skip(given: Skip) -> Any:
        with lock:
            sessions[0].skip(given.id, given.skipped)
        return {}

    @app.get("/api/search")
    def search(query: str, first: int = 0) -> Any:
        with lock:
            return sessions[0].search(query, first)

    @app.get("/api/quality")
    def quality() -> Any:
        with lock:
            return sessions[0].quality()

    terms = add_term_routes(app, files, lambda: sessions[0], lock)

    @app.get("/api/job")
    def job() -> Any:
        return jobs.status | {
            "hasTagger": jobs.tagger.archive.exists(),
            "hasStudent": jobs.student.archive.exists(),
        }

    @app.post("/api/job")
    def start_or_stop(given: Job) -> Any:
        with lock:
            if given.name is None:
                jobs.stop()
            else:
                jobs.start(given.name)
        return job()

    @app.post("/api/tag")
    def tag(given: Text) -> Any:
        if len(given.text) > _LONGEST_TRIAL:
            raise WiserError(
                f"Paste at most {_LONGEST_TRIAL:,} characters. `wiser predict` takes any amount."
            )
        with tagging:
            document = tagger(_made(jobs.tagger.archive, "Train a tagger").stat().st_mtime_ns).tag(given.text)
        return [[*document.character_range(span), span.label] for span in document.predicted_spans or []]

    @app.get("/api/files/model.tar.gz")
    def archive() -> Response:
        return FileResponse(_made(jobs.tagger.archive, "Train a tagger"))

    @app.get("/api/files/student.tar.gz")
    def student() -> Response:
        return FileResponse(_made(jobs.student.archive, "Distil a quick tagger"))

    @app.get("/api/files/entities.xlsx")
    def entities() -> Response:
        return FileResponse(_made(jobs.entities, "Make the spreadsheet"))

    return app


def _made(path: Path, how: str) -> Path:
    if not path.exists():
        raise WiserError(f"There is no {path.name} yet. {how} first.")
    return path
