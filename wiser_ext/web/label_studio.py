"""The calls of a Label Studio ML backend. Its requests carry secrets, which are neither kept nor logged."""

import statistics
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from defusedxml import ElementTree
from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.data.document import Document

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
        # A task that was imported from plain text has it under this key.
        texts = [task.data.get(control.key, task.data.get("$undefined$")) for task in given.tasks]
        documents = await tag([text if isinstance(text, str) else "" for text in texts])
        return {"results": [{"model_version": version} | _prediction(one, control) for one in documents]}


def _control(label_config: str) -> _Control:
    try:
        root = ElementTree.fromstring(label_config)
    except (ElementTree.ParseError, ValueError):
        raise WiserError("'label_config' is not well-formed XML.") from None
    texts = {text.get("name"): text.get("value", "") for text in root.iter("Text")}
    for labels in root.iter("Labels"):
        if labels.get("toName") in texts:
            names = {
                name.strip().lower(): label.get("alias") or label.get("value")
                for label in labels.iter("Label")
                for name in (label.get("value", ""), *label.get("predicted_values", "").split(","))
            }
            return _Control(
                labels.get("name"), labels.get("toName"), texts[labels.get("toName")].lstrip("$"), names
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
