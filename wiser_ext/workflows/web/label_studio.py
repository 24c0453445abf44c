"""The calls of a Label Studio ML backend. Its requests carry secrets, which are neither kept nor logged."""

import re
import statistics
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from defusedxml import ElementTree
from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document

Tag = Callable[[list[str]], Awaitable[list[Document]]]


class Task(BaseModel):
    data: dict[str, Any]


class Tasks(BaseModel):
    tasks: list[Task]
    label_config: str


class _Control(NamedTuple):
    from_name: str
    to_name: str
    key: str
    labels: dict[str, str]  # From our types, in lower case, to the project's.


def add_routes(app: FastAPI, tag: Tag, version: str) -> None:
    @app.post("/setup")
    @app.post("/webhook")
    async def setup() -> Any:
        return {"model_version": version}

    @app.post("/predict")
    async def predict(given: Tasks) -> Any:
        control = _control(given.label_config)
        documents = await tag([_text_of(task, control.key) for task in given.tasks])
        return {
            "results": [{"model_version": version} | _prediction(document, control) for document in documents]
        }


def _text_of(task: Task, key: str) -> str:
    """A key such as `doc.text` or `pages[0]` leads into the data."""
    value: Any = task.data
    for step in [key] if key in task.data else re.findall(r"[^.\[\]]+", key):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        elif "$undefined$" in task.data:  # A task that was imported from plain text.
            return str(task.data["$undefined$"])
        else:
            raise WiserError(f"A task has no '{key}', which the project's <Text> tag names.")
    if isinstance(value, list | dict):
        raise WiserError(f"A task's '{key}' is not a text. Name one in the project's <Text> tag.")
    return "" if value is None else str(value)


def _control(label_config: str) -> _Control:
    try:
        root = ElementTree.fromstring(label_config)
    except (ElementTree.ParseError, ValueError):
        raise WiserError("'label_config' is not well-formed XML.") from None
    texts = {
        text.get("name"): {key.lower(): value for key, value in text.items()} for text in root.iter("Text")
    }
    for labels in root.iter("Labels"):
        if labels.get("toName") in texts:
            text = texts[labels.get("toName")]
            if text.get("valuetype", "").lower() == "url":
                raise WiserError(
                    'With valueType="url" a task holds an address, and this server fetches none. '
                    "Import the texts themselves."
                )
            names = {
                name.strip().lower(): label.get("alias") or label.get("value")
                for label in labels.iter("Label")
                for name in (label.get("value", ""), *label.get("predicted_values", "").split(","))
            }
            return _Control(
                labels.get("name"), labels.get("toName"), text.get("value", "").lstrip("$"), names
            )
    raise WiserError("The project needs a <Labels> tag whose toName is a <Text> tag.")


def _prediction(document: Document, control: _Control) -> dict[str, Any]:
    regions = []
    for span, confidence in zip(document.predicted_spans or [], document.predicted_confidences, strict=True):
        start, end = document.character_range(span)  # Its page counts code points, as Python does.
        label = control.labels.get(span.label.lower(), span.label)
        regions.append(
            {
                "from_name": control.from_name,
                "to_name": control.to_name,
                "type": "labels",
                "score": confidence,
                "value": {"start": start, "end": end, "text": document.text_of(span), "labels": [label]},
            }
        )
    return {"score": statistics.fmean(document.predicted_confidences or [0.0]), "result": regions}
