"""The routes behind the review page's audit. Nothing runs until somebody opens that view."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, NonNegativeInt

from wiser_ext.workflows.reviewing.auditor import Audit
from wiser_ext.workflows.reviewing.desk import Desk
from wiser_ext.workflows.web.annotators import Annotator


class Position(BaseModel):
    audit: str | None = None  # The id of the audit that the page has been showing.
    number: NonNegativeInt = 0  # Of a suspect in that audit's list.


class Look(Position):
    again: bool = False  # Whether to start afresh, on the answers as they are now.


class Decision(Position):
    takes_suggestion: bool


def add_audit_routes(app: FastAPI, desk: Desk) -> None:
    @app.post("/api/audit")
    def look(annotator: Annotator, given: Look) -> Any:
        with desk.lock:
            session = desk.session
            loop = session.loop_for(annotator)
            earlier = desk.audit
            # One that has failed, as with too few answers, is tried again unless the page was waiting for it.
            if earlier and (
                given.again or not earlier.fits(loop) or (earlier.problem and earlier.id != given.audit)
            ):
                earlier.stop()
                desk.audit = None
            if desk.audit is None:
                desk.audit = Audit(desk.review, session, loop, desk.lock)
            audit = desk.audit
            count = None if audit.suspects is None else len(audit.suspects)
            return {
                "audit": audit.id,
                "problem": audit.problem,
                "count": count,
                "suspect": audit.first_from(given.number if given.audit == audit.id else 0)
                if count
                else None,
            }

    @app.post("/api/audit/decide")
    def decide(annotator: Annotator, given: Decision) -> Any:
        with desk.lock, desk.review.answers.locked():
            loop = desk.session.loop_for(annotator)
            audit = desk.audit
            if audit is None or audit.id != given.audit or not audit.fits(loop):
                return {"saved": None}
            return {"saved": audit.decide(annotator, given.number, given.takes_suggestion)}
