"""The routes behind the page's view of agreement, in which differences are settled."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.workflows.reviewing.desk import Desk
from wiser_ext.workflows.reviewing.marking import Offered, PageSpan, from_page
from wiser_ext.workflows.reviewing.session import Conflict
from wiser_ext.workflows.reviewing.settling import Settling
from wiser_ext.workflows.web.annotators import Annotator


class Settlement(BaseModel):
    id: str
    spans: list[PageSpan]  # In characters.
    seen: str | None  # The version of the person's own answer there.
    types: list[str]
    details: Offered = Offered()


def add_team_routes(app: FastAPI, desk: Desk) -> None:
    """A settlement is taken back like any other answer."""

    @app.get("/api/agreement")
    def agreement(annotator: Annotator) -> Any:
        with desk.lock:
            settling = Settling(desk.session, annotator)
        return settling.agreement()

    @app.get("/api/difference")
    def difference(annotator: Annotator, id: str | None = None, step: int = 0) -> Any:
        with desk.lock:
            return Settling(desk.session, annotator).waiting(id, step)

    @app.post("/api/settle")
    def settle(annotator: Annotator, given: Settlement) -> Any:
        with desk.lock, desk.review.answers.locked():
            settling = Settling(desk.session, annotator)
            said = from_page(given.spans, given.details)
            try:
                return {"version": settling.settle(given.id, said, given.seen, given.types)}
            except Conflict:
                return {"conflict": True}

    @app.post("/api/reveal")
    def reveal(annotator: Annotator) -> Any:
        with desk.lock:
            Settling(desk.session, annotator).reveal()
        return {}
