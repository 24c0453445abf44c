"""The routes of the page's last view: jobs, trying the tagger, and downloads."""

from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from wiser_ext.workflows.redaction.recall import DEFAULT_RECALL
from wiser_ext.workflows.redaction.redactor import Style
from wiser_ext.workflows.redaction.run import REPORT
from wiser_ext.workflows.redaction.run_folders import private_folder_of
from wiser_ext.workflows.reviewing.desk import Desk
from wiser_ext.workflows.reviewing.downloads import existing
from wiser_ext.workflows.reviewing.jobs import JobName


class Redaction(BaseModel):
    recall: float = Field(default=DEFAULT_RECALL, gt=0, lt=1)
    style: Style = "type"
    shown: list[str] = []  # The types that stay. The page may not know of every one that is to go.


class Job(BaseModel):
    name: JobName | None  # None stops the one that runs.
    redaction: Redaction = Redaction()
    size: Literal["quick", "close"] = "quick"  # Of a student.


class Text(BaseModel):
    text: str


def add_job_routes(app: FastAPI, desk: Desk) -> None:
    paths = desk.downloads.paths

    @app.get("/api/job")
    def job() -> Any:
        status = desk.jobs.status()
        return status | {"hasTagger": paths["train"].exists(), "hasStudent": paths["distil"].exists()}

    @app.post("/api/job")
    def start_or_stop(given: Job) -> Any:
        if given.name is None:
            desk.jobs.stop()
        else:
            desk.jobs.start(given.name, given.redaction.model_dump() | {"size": given.size})
        return job()

    @app.post("/api/tag")
    def tag(given: Text) -> Any:
        return desk.trial.tag(given.text)

    @app.get("/api/files")
    def downloads() -> Any:
        return desk.downloads.described()

    @app.get("/api/files/model.tar.gz")
    def archive() -> Response:
        return FileResponse(existing(paths["train"], "Train a tagger"))

    @app.get("/api/files/student.tar.gz")
    def student() -> Response:
        return FileResponse(existing(paths["distil"], "Distil a student"))

    @app.get("/api/files/entities.xlsx")
    def entities() -> Response:
        return FileResponse(existing(paths["entities"], "Make the spreadsheet"))

    @app.get("/api/files/documents.xlsx")
    def documents() -> Response:
        return FileResponse(existing(paths["documents"], "Make the table of documents"))

    @app.get("/api/files/redacted.zip")
    def redacted() -> Response:
        return FileResponse(existing(paths["redact"], "Make a redacted copy"))

    @app.get("/api/files/report.json")
    def report_on_redaction() -> Response:
        report = private_folder_of(paths["redact"].with_suffix("")) / REPORT
        return FileResponse(existing(report, "Make a redacted copy"))
