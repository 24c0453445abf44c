"""The routes behind the review page's list of suggested terms."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.proposals import proposed_terms
from wiser_ext.workflows.reviewing.session import Session
from wiser_ext.workflows.reviewing.terms import Terms, key_of_term


class Term(BaseModel):
    text: str


class JudgedTerm(Term):
    type: str | None  # None rejects the term.


class TermList(BaseModel):
    texts: list[str]


def add_term_routes(
    app: FastAPI, review: Review, session: Callable[[], Session], lock: AbstractContextManager[Any]
) -> Terms:
    """`session` gives the present session, and `lock` guards it."""
    terms = Terms(review)

    @app.get("/api/terms")
    def waiting() -> Any:
        with lock:
            loop = session().loop_for(None)
            answered = [answer.sentence for answer in loop.answers]
            schema = session().schema
            learner = loop.learner()
            sentences = loop.unanswered_evidence()
        # It may take minutes, so it holds up no other request.
        return terms.waiting(schema, answered, proposed_terms(learner, sentences))

    @app.post("/api/terms")
    def judge(given: JudgedTerm) -> Any:
        with lock:
            return {"type": terms.judge(given.text, given.type, session().schema)}

    @app.post("/api/terms/undo")
    def take_back(given: Term) -> Any:
        with lock:
            terms.take_back(given.text)
        return {}

    @app.post("/api/terms/verdicts")
    def verdicts_on(given: TermList) -> Any:
        """How those of these terms that are judged stand now, and the task's types."""
        with lock:
            schema = session().schema
            verdicts = terms.verdicts(schema)
        keys = {text: key_of_term(text) for text in given.texts}
        judged = [{"text": text, "type": verdicts[key]} for text, key in keys.items() if key in verdicts]
        return {"judged": judged, "types": schema.names}

    return terms
