"""`wiser serve`: a tagger behind HTTP."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import pydantic_core
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError

from wiser_ext.core import limits
from wiser_ext.core.errors import WiserError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.records import check_characters, to_record
from wiser_ext.documents.structure import predicted_attributes_by_span
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import is_quick_student, load_tagger, model_files
from wiser_ext.workflows.web import hosting, label_studio
from wiser_ext.workflows.web.batching import (
    Batcher,
    Busy,
    Failed,
    Render,
    Submit,
    TaggerProcess,
    TaggerThread,
)

# Label Studio sends all the tasks that were selected in one request.
_LARGEST_BODIES = {"/": 2**21, "/predict": 2**26}
_LONGEST_WORD = 1000
_TOO_LONG_WORD = re.compile(rf"(?<!\w)\w{{{_LONGEST_WORD + 1}}}")
_MOST_TEXTS, _MOST_CHARACTERS = 1000, 100_000  # In one request.


class Texts(BaseModel):
    texts: list[str]


class Inputs(BaseModel):
    inputs: str | list[str]


class TooLarge(Exception):
    pass


_REFUSED = (TooLarge, Busy, Failed, RequestValidationError, WiserError)


def serve(
    archive: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    cuda_device: Device = -1,
    trust_rules: bool = False,
    without_rules: bool = False,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Serves a model over HTTP, and prints its address. It returns when it is interrupted or terminated.

    Args:
        archive: Any model that `load_tagger` opens.
        host: The address to listen on. The default is this machine alone.
        port: 0 takes any that is free.
        token: If given, every call but `/health` needs it as a bearer token. The default is $WISER_TOKEN.
        cuda_device: The GPU's number, "mps" for Apple's, or -1 for the CPU.
        trust_rules: Let the Python rules that the model holds run.
        without_rules: Tag without the rules that the tagger was scored with.
        allowed_hosts: Other names that it answers under, such as a proxy's or a container's.

    Examples:
        >>> import threading
        >>> server = threading.Thread(target=serve, args=["runs/demo"], kwargs={"port": 0}, daemon=True)
    """
    changed = max(file.stat().st_mtime for file in model_files(archive))
    # Label Studio asks again about a task only when the version changes.
    version = time.strftime("wiser-%Y%m%d-%H%M%S", time.gmtime(changed))
    load = partial(load_tagger, archive, cuda_device, trust_rules=trust_rules, without_rules=without_rules)
    access = hosting.Access(host, token or os.environ.get("WISER_TOKEN") or None, allowed_hosts)
    worker = TaggerThread(load) if is_quick_student(archive) else TaggerProcess(load)
    with closing(worker):
        app = tagging_app(worker.submit, access, version)
        hosting.run(app, host, port, lambda address: print(f"Serving at {address}", flush=True))


def tagging_app(submit: Submit, access: hosting.Access, version: str) -> FastAPI:
    batcher = Batcher(submit)
    types = submit(_types_of, None).result()

    async def tag(texts: list[str], render: Render) -> Any:
        if len(texts) > _MOST_TEXTS or sum(map(len, texts)) > _MOST_CHARACTERS:
            raise TooLarge(
                f"A request may have {_MOST_TEXTS:,} texts and {_MOST_CHARACTERS:,} characters. "
                "Send less at once."
            )
        _check(texts)
        return await batcher.tag(texts, render)

    async def tag_in_turns(texts: list[str]) -> list[Document]:
        """Any number, with room for other requests in between."""
        _check(texts)
        turns = in_groups(texts, _MOST_CHARACTERS // 5, lambda text: len(text) + 100)
        return [document for turn in turns for document in await batcher.tag(turn)]

    async def tag_body(body: bytes) -> Response:
        try:
            return Response(await tag(_texts_in(body), _records), media_type="application/json")
        except _REFUSED as error:
            return _refusal_of(error)

    access = access._replace(open_paths=["/health"])
    app = hosting.new_app("serve", access, _LARGEST_BODIES, shortcuts={"/tag": tag_body})
    for kind in _REFUSED:
        app.add_exception_handler(kind, lambda _, error: _refusal_of(error))

    @app.get("/tag")
    async def tag_without_a_body() -> Response:
        return hosting.refusal(405, 'Send a POST with {"texts": ["..."]}.', allow="POST")

    @app.get("/health")
    async def health() -> Any:
        return {
            "status": "UP",
            "model_class": "wiser",
            "types": types,
            "needs_token": access.token is not None,
        }

    @app.post("/")
    async def classify_tokens(given: Inputs) -> Response:
        """Hugging Face's protocol."""
        found = await tag(
            [given.inputs] if isinstance(given.inputs, str) else given.inputs, _all_entity_groups
        )
        return JSONResponse(found[0] if isinstance(given.inputs, str) else found)

    label_studio.add_routes(app, tag_in_turns, version)
    return app


def _texts_in(body: bytes) -> list[str]:
    try:
        return Texts.model_validate_json(body).texts
    except ValidationError as error:
        problems = [problem | {"loc": ("body", *problem["loc"])} for problem in error.errors()]
        raise RequestValidationError(problems) from None


def _refusal_of(error: Exception) -> Response:
    if isinstance(error, TooLarge):
        return hosting.refusal(413, str(error))
    if isinstance(error, Busy):
        return hosting.refusal(503, "Too many requests are waiting. Try again soon.", retry_after="1")
    if isinstance(error, Failed):
        return hosting.refusal(500, f"The tagger failed on this text ({error}). Try it with `wiser predict`.")
    return hosting.refusal_of_input(error)


def _types_of(tagger: BaseTagger, _: None) -> list[str]:
    return tagger.tag_set.entity_types


def _check(texts: list[str]) -> None:
    if any(len(text) > limits.DOCUMENT_CHARACTERS for text in texts):
        raise TooLarge(f"A text may have {limits.DOCUMENT_CHARACTERS:,} characters. Split it.")
    if any(len(text) > _LONGEST_WORD and _TOO_LONG_WORD.search(text) for text in texts):
        raise TooLarge(f"A word may have {_LONGEST_WORD:,} letters. Take longer ones out of the text.")
    try:
        check_characters(*texts)
    except ValueError as error:
        raise WiserError(f"A text cannot be tagged: {error}") from None


def _records(documents: list[Document]) -> bytes:
    return pydantic_core.to_json({"documents": list(map(to_record, documents))})


def _all_entity_groups(documents: list[Document]) -> list[list[dict[str, Any]]]:
    return list(map(_entity_groups, documents))


def _entity_groups(document: Document) -> list[dict[str, Any]]:
    attributes = predicted_attributes_by_span(document)
    return [
        {"entity_group": span.label, "score": confidence, "word": document.text_of(span)}
        | dict(zip(("start", "end"), document.character_range(span), strict=True))
        | ({"attributes": attributes[span]} if attributes else {})
        for span, confidence in zip(
            document.predicted_spans or [], document.predicted_confidences, strict=True
        )
    ]
