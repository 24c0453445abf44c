"""The calls of a Label Studio ML backend. Its requests carry secrets, which are neither kept nor logged."""

import logging
import re
import statistics
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document

logger = logging.getLogger(__name__)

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
    labels_key: str  # Where a task's data lists further labels, if it does.


def add_routes(app: FastAPI, tag: Tag, version: str) -> None:
    @app.post("/setup")
    @app.post("/webhook")
    async def setup() -> Any:
        return {"model_version": version}

    @app.post("/predict")
    async def predict(given: Tasks) -> Any:
        controls = _controls(given.label_config)
        keys = list(dict.fromkeys(control.key for control in controls))
        documents = iter(await tag([_text_of(task, key) for task in given.tasks for key in keys]))
        results = []
        without_label: set[str] = set()
        for task in given.tasks:
            regions = []
            for key in keys:
                of_text = [_with_labels_of(task, control) for control in controls if control.key == key]
                regions += _regions(next(documents), of_text, without_label)
            score = statistics.fmean([region["score"] for region in regions] or [0.0])
            results.append({"model_version": version, "score": score, "result": regions})
        if without_label:
            logger.warning(
                "Spans of %s are not sent to Label Studio, since their text has no such <Label>. "
                "Add one, or name the type in a label's predicted_values.",
                ", ".join(sorted(without_label)),
            )
        return {"results": results}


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


def _controls(label_config: str) -> list[_Control]:
    """The project's <Labels> tags that mark a <Text> tag."""
    try:
        root = ElementTree.fromstring(label_config)
    except (ElementTree.ParseError, ValueError):
        raise WiserError("'label_config' is not well-formed XML.") from None
    texts = {text.get("name"): _attributes(text) for text in root.iter("Text")}
    controls = []
    for labels in root.iter("Labels"):
        attributes = _attributes(labels)
        for to_name in map(str.strip, attributes.get("toname", "").split(",")):
            if to_name not in texts:
                continue
            if texts[to_name].get("valuetype", "").lower() == "url":
                raise WiserError(
                    'With valueType="url" a task holds an address, and this server fetches none. '
                    "Import the texts themselves."
                )
            controls.append(
                _Control(
                    from_name=attributes.get("name", ""),
                    to_name=to_name,
                    key=texts[to_name].get("value", "").lstrip("$"),
                    labels=_label_names(list(map(_attributes, labels.iter("Label")))),
                    labels_key=attributes.get("value", "").lstrip("$"),
                )
            )
    if not controls:
        raise WiserError("The project needs a <Labels> tag whose toName is a <Text> tag.")
    return controls


def _attributes(element: Element) -> dict[str, str]:
    """Label Studio ignores the case of their names."""
    return {name.lower(): value for name, value in element.items()}


def _label_names(labels: list[dict[str, Any]]) -> dict[str, str]:
    names = {}
    for label in labels:
        value = str(label.get("value", ""))
        alias = str(label.get("alias") or value)
        for name in (value, alias, *str(label.get("predicted_values", "")).split(",")):
            if name.strip():
                names[name.strip().lower()] = alias
    return names


def _with_labels_of(task: Task, control: _Control) -> _Control:
    listed = task.data.get(control.labels_key)
    if not isinstance(listed, list):
        return control
    further_labels = _label_names([label for label in listed if isinstance(label, dict)])
    return control._replace(labels=control.labels | further_labels)


def _regions(document: Document, controls: list[_Control], without_label: set[str]) -> list[dict[str, Any]]:
    """A span goes to the controls that list its type, or else to those that list no label at all.

    Types that no control takes are added to `without_label`.
    """
    regions = []
    for span, confidence in zip(document.predicted_spans or [], document.predicted_confidences, strict=True):
        start, end = document.character_range(span)  # Its page counts code points, as Python does.
        takers = [control for control in controls if span.label.lower() in control.labels]
        takers = takers or [control for control in controls if not control.labels]
        if not takers:
            without_label.add(span.label)
        for control in takers:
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
    return regions
