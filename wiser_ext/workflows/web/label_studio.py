"""The calls of a Label Studio ML backend. Its requests carry secrets, which are neither kept nor logged."""

import itertools
import logging
import re
import statistics
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from fastapi import FastAPI
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document
from wiser_ext.documents.writers.annotation_tools import choice_result, relation_results

logger = logging.getLogger(__name__)

Tag = Callable[[list[str]], Awaitable[list[Document]]]
_Result = dict[str, Any]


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


class _Choices(NamedTuple):
    """A <Choices> tag that asks about each region."""

    from_name: str
    to_name: str
    choices: dict[str, str]  # From ours, in lower case, to the project's.


class _Project(NamedTuple):
    controls: list[_Control]
    choices: list[_Choices]
    relations: dict[str, str]  # From our types, in lower case, to the project's.


def add_routes(app: FastAPI, tag: Tag, version: str) -> None:
    @app.post("/setup")
    @app.post("/webhook")
    async def setup() -> Any:
        return {"model_version": version}

    @app.post("/predict")
    async def predict(given: Tasks) -> Any:
        project = _project(given.label_config)
        controls = project.controls
        keys = list(dict.fromkeys(control.key for control in controls))
        documents = iter(await tag([_text_of(task, key) for task in given.tasks for key in keys]))
        results = []
        without_label: set[str] = set()
        without_tag: set[str] = set()
        for task in given.tasks:
            all_regions: list[_Result] = []
            details: list[_Result] = []
            for number, key in enumerate(keys):
                document = next(documents)
                of_text = [_with_labels_of(task, control) for control in controls if control.key == key]
                regions = _regions(document, of_text, without_label)
                if document.predicted_attributes or document.predicted_relations:
                    _name_regions(regions, number)
                    details += _choice_results(document, regions, project, without_tag)
                    details += _relation_results(document, regions, project, without_tag)
                all_regions += itertools.chain(*regions)
            score = statistics.fmean([region["score"] for region in all_regions] or [0.0])
            results.append({"model_version": version, "score": score, "result": all_regions + details})
        if without_tag:
            logger.warning(
                "These are not sent to Label Studio: %s. An attribute needs a <Choices> tag of its name with "
                'perRegion="true", which lists its choices. A relation needs a <Relation> tag.',
                ", ".join(sorted(without_tag)),
            )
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


def _project(label_config: str) -> _Project:
    try:
        root = ElementTree.fromstring(label_config)
    except (ElementTree.ParseError, ValueError):
        raise WiserError("'label_config' is not well-formed XML.") from None
    choices = [
        _Choices(attributes.get("name", ""), to_name.strip(), _names_below(tag, "Choice"))
        for tag in root.iter("Choices")
        if (attributes := _attributes(tag)).get("perregion", "").lower() == "true"
        for to_name in attributes.get("toname", "").split(",")
    ]
    return _Project(_controls(root), choices, _names_below(root, "Relation"))


def _names_below(element: Element, tag: str) -> dict[str, str]:
    return _label_names(list(map(_attributes, element.iter(tag))))


def _controls(root: Element) -> list[_Control]:
    """The project's <Labels> tags that mark a <Text> tag."""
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
                    labels=_names_below(labels, "Label"),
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


def _regions(document: Document, controls: list[_Control], without_label: set[str]) -> list[list[_Result]]:
    """The regions of each span: for the controls that list its type, or else for those that list no label.

    Types that no control takes are added to `without_label`.
    """
    regions: list[list[_Result]] = []
    for span, confidence in zip(document.predicted_spans or [], document.predicted_confidences, strict=True):
        start, end = document.character_range(span)  # Its page counts code points, as Python does.
        takers = [control for control in controls if span.label.lower() in control.labels]
        takers = takers or [control for control in controls if not control.labels]
        if not takers:
            without_label.add(span.label)
        regions.append([])
        for control in takers:
            label = control.labels.get(span.label.lower(), span.label)
            regions[-1].append(
                {
                    "from_name": control.from_name,
                    "to_name": control.to_name,
                    "type": "labels",
                    "score": confidence,
                    "value": {"start": start, "end": end, "text": document.text_of(span), "labels": [label]},
                }
            )
    return regions


def _name_regions(regions: list[list[_Result]], text_number: int) -> None:
    """Choices and relations name their regions by ids, which must differ throughout a task."""
    for number, region in enumerate(itertools.chain(*regions)):
        region["id"] = f"wiser-{text_number}-{number}"


def _choice_results(
    document: Document, regions: list[list[_Result]], project: _Project, without_tag: set[str]
) -> Iterator[_Result]:
    """A tag with an attribute's name gets its choice. Or else a box with its name is ticked for "yes"."""
    for attributes, of_span in zip(document.predicted_attributes, regions, strict=False):
        for region in of_span:
            tags = [tag for tag in project.choices if tag.to_name == region["to_name"]]
            ticked: dict[str, list[str]] = {}
            for name, choice in attributes.items():
                named = [tag for tag in tags if tag.from_name.lower() == name.lower()]
                boxes = [tag for tag in tags if name.lower() in tag.choices]
                if named and choice.lower() in named[0].choices:
                    ticked.setdefault(named[0].from_name, []).append(named[0].choices[choice.lower()])
                elif boxes and choice == "yes":
                    ticked.setdefault(boxes[0].from_name, []).append(boxes[0].choices[name.lower()])
                elif not (boxes and choice == "no"):
                    without_tag.add(f"{name}={choice}")
            yield from (choice_result(region, control, choices) for control, choices in ticked.items())


def _relation_results(
    document: Document, regions: list[list[_Result]], project: _Project, without_tag: set[str]
) -> list[_Result]:
    related = []
    for head, tail, label, _ in document.predicted_relations or []:
        if label.lower() not in project.relations:
            without_tag.add(label)
        elif regions[head] and regions[tail]:
            related.append((regions[head][0]["id"], regions[tail][0]["id"], project.relations[label.lower()]))
    return relation_results(related)
