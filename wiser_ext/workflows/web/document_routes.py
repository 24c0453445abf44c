"""The routes behind the review page's whole documents, and behind its list of a string's uses."""

from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.workflows.reviewing import documents, uses
from wiser_ext.workflows.reviewing.desk import Desk
from wiser_ext.workflows.reviewing.marking import Offered
from wiser_ext.workflows.web.annotators import Annotator

# These requests grow with the length of a document, or with the uses of a string.
LARGEST_BODIES = dict.fromkeys(["/api/document/answers", "/api/uses", "/api/take-back"], 2**25)

Position = Annotated[int, Query(ge=0)]


class Wanted(BaseModel):
    document: str  # The id of any of its sentences.
    ids: list[str] = Field(max_length=100)


class MarkedPassages(BaseModel):
    passages: list[documents.Marked] = Field(min_length=1)
    chosen: Literal["read", "finished"]
    types: list[str]  # Those that the page had.
    details: Offered = Offered()


class ChosenUses(BaseModel):
    ids: list[str] = Field(min_length=1)
    type: str | None  # None removes their spans.
    types: list[str]


class TakenBack(BaseModel):
    answers: list[str]


def add_document_routes(app: FastAPI, desk: Desk) -> None:
    @app.get("/api/documents")
    def listing(annotator: Annotator, name: str = "", status: str = "", first: Position = 0) -> Any:
        with desk.lock:
            return documents.listing(desk.session, annotator, name, status, first)

    @app.get("/api/document")
    def document(annotator: Annotator, id: str) -> Any:
        with desk.lock:
            return JSONResponse(documents.document(desk.session, annotator, id))

    @app.get("/api/document/joined")
    def joined(annotator: Annotator, first: str, last: str) -> Any:
        with desk.lock:
            return documents.joined(desk.session, annotator, first, last)

    @app.get("/api/surroundings")
    def surroundings(annotator: Annotator, id: str) -> Any:
        with desk.lock:
            return JSONResponse(documents.surroundings(desk.session, annotator, id))

    @app.post("/api/document/suggestions")
    def suggestions(annotator: Annotator, wanted: Wanted) -> Any:
        encoder = desk.review.encoder
        with desk.lock:
            passages = documents.passages_with_ids(desk.session, annotator, wanted.ids)
        encoded: list[Evidence] | None = None
        if not passages:
            encoded = []
        elif encoder is None or encoder.is_loaded:
            # Encoding takes a while, and must hold up no edit.
            encoded = evidence_of([passage.alone for passage in passages], encoder)
        with desk.lock:
            reply = documents.with_suggestions(desk.session, annotator, wanted.document, wanted.ids, encoded)
        return JSONResponse(reply)

    @app.post("/api/document/answers")
    def save(annotator: Annotator, given: MarkedPassages) -> Any:
        with desk.lock:
            return documents.save(
                desk.session, annotator, given.passages, given.chosen, given.types, given.details
            )

    @app.post("/api/take-back")
    def take_back(annotator: Annotator, given: TakenBack) -> Any:
        with desk.lock:
            documents.take_back(desk.session, annotator, given.answers)
        return {}

    @app.get("/api/uses")
    def list_uses(annotator: Annotator, text: str, any_case: bool = False, first: Position = 0) -> Any:
        with desk.lock:
            return JSONResponse(uses.uses(desk.session, annotator, text, any_case, first))

    @app.post("/api/uses")
    def answer_uses(annotator: Annotator, given: ChosenUses) -> Any:
        with desk.lock:
            answers = uses.answer_uses(desk.session, annotator, given.ids, given.type, given.types)
        return {"answers": [answer.id for answer in answers]}
