"""The routes behind the review page. Those for jobs, teams and terms have files of their own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from wiser_ext.answers.schema import Schema
from wiser_ext.core.paths import StrPath
from wiser_ext.workflows.reviewing import few_words, overview
from wiser_ext.workflows.reviewing.desk import Desk
from wiser_ext.workflows.reviewing.marking import Offered, PageSpan, from_page
from wiser_ext.workflows.reviewing.sentences import PHRASE_ID, USES_ID
from wiser_ext.workflows.reviewing.session import Conflict
from wiser_ext.workflows.web import hosting
from wiser_ext.workflows.web.annotators import Annotator
from wiser_ext.workflows.web.audit_routes import add_audit_routes
from wiser_ext.workflows.web.document_routes import LARGEST_BODIES, add_document_routes
from wiser_ext.workflows.web.job_routes import add_job_routes
from wiser_ext.workflows.web.structure_routes import add_structure_routes
from wiser_ext.workflows.web.team_routes import add_team_routes
from wiser_ext.workflows.web.term_routes import add_term_routes

_LARGEST_BODY = 2**20

Kind = Literal["mixed", "sentences", "phrase", "rare type", "every use", "disputed", "random"]


class Answer(BaseModel):
    id: str
    spans: list[PageSpan] | None  # In characters. None takes the answer back.
    suggested: list[PageSpan]
    seen: str | None  # The version of the answer that this one replaces.
    chosen: Literal[
        "random", "disputed", "searched", "rechecked", "shared", "phrase", "rare type", "every use"
    ]
    types: list[str] | None = None  # Those that the page asked for. None is all that the task has.
    details: Offered = Offered()
    left_out: list[str] = []  # The ids of the uses that it is not for.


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


def review_app(
    folder: Path,
    corrections: StrPath | None,
    host: str,
    token: str | None,
    seed: int = 0,
    allowed_hosts: Sequence[str] = (),
    annotator: str | None = None,
) -> FastAPI:
    desk = Desk(folder, corrections, seed, annotator)
    lock = desk.lock
    app = hosting.new_app(
        "review", hosting.Access(host, token, allowed_hosts), {"/": _LARGEST_BODY} | LARGEST_BODIES
    )
    app.state.corrections = desk.review.corrections
    app.state.annotator = desk.review.annotator
    app.state.close = desk.close
    add_job_routes(app, desk)
    add_audit_routes(app, desk)
    add_document_routes(app, desk)
    add_structure_routes(app, desk)
    add_team_routes(app, desk)
    terms = add_term_routes(app, desk.review, lambda: desk.session, lock)

    @app.exception_handler(OSError)
    def not_saved(_: Request, error: OSError) -> Response:
        return hosting.refusal(
            507, f"Not saved: {error.strerror}. Make room or fix the folder, and try again."
        )

    @app.get("/api/task")
    def task() -> Any:
        answers = desk.review.answers.current
        return {
            "annotator": desk.review.annotator,
            "annotators": sorted({answer.annotator for answer in answers if answer.annotator}),
            "isShared": token is not None,
            "name": str(folder),
            "corrections": str(desk.review.corrections),
            "terms": str(terms.path),
            "readsTerms": desk.review.terms_file is not None,
            "command": desk.jobs.training_command(),
        }

    @app.get("/api/sentence")
    def sentence(
        annotator: Annotator,
        id: str | None = None,
        join: int = 0,
        wider: str | None = None,
        rechecks: bool = False,
        kind: Kind = "sentences",
    ) -> Any:
        with lock:
            session = desk.session
            shown = (
                session.sentence(annotator, id, join, wider)
                if id
                else session.next(annotator, rechecks, kind)
            )
            return JSONResponse({"sentence": shown} | overview.progress(session, annotator))

    @app.post("/api/answer")
    def answer(annotator: Annotator, given: Answer) -> Any:
        with lock, desk.review.answers.locked():
            session = desk.session
            try:
                sentence = session.unchanged(annotator, given.id, given.seen)
            except Conflict:
                return {"conflict": session.sentence(annotator, given.id)}
            if given.spans is None:
                return {"version": session.take_back(annotator, sentence)}
            said = from_page(given.spans, given.details)
            suggested = from_page(given.suggested).marks.spans
            if given.id.startswith((PHRASE_ID, USES_ID)):
                return few_words.save(
                    session, annotator, given.id, said, given.chosen, given.types, suggested, given.left_out
                )
            return {"version": session.save(annotator, sentence, said, given.chosen, given.types, suggested)}

    @app.post("/api/types")
    def change_types(given: TypeChange) -> Any:
        with lock:
            desk.session.change_types(given.applied_to)
            return desk.session.schema.names

    @app.post("/api/skip")
    def skip(annotator: Annotator, given: Skip) -> Any:
        with lock:
            desk.session.skip(annotator, given.id, given.skipped)
        return {}

    @app.get("/api/search")
    def search(annotator: Annotator, query: str, first: int = 0) -> Any:
        with lock:
            return overview.search(desk.session, annotator, query, first)

    @app.get("/api/quality")
    def quality(annotator: Annotator) -> Any:
        with lock:
            return overview.quality(desk.session, annotator)

    return app
