"""`wiser serve`: a tagger behind HTTP."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import pydantic_core
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.routing import Route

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
    app = hosting.new_app("serve", access._replace(open_paths=["/health"]), _LARGEST_BODIES)
    batcher, types = Batcher(submit), submit(_types_of, None).result()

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

    @app.exception_handler(TooLarge)
    async def too_large(_: Request, error: TooLarge) -> Response:
        return hosting.refusal(413, str(error))

    @app.exception_handler(Busy)
    async def busy(*_: Any) -> Response:
        return hosting.refusal(503, "Too many requests are waiting. Try again soon.", retry_after="1")

    @app.exception_handler(Failed)
    async def failed(_: Request, error: Failed) -> Response:
        return hosting.refusal(500, f"The tagger failed on this text ({error}). Try it with `wiser predict`.")

    @app.get("/health")
    async def health() -> Any:
        return {
            "status": "UP",
            "model_class": "wiser",
            "types": types,
            "needs_token": access.token is not None,
        }

    async def tag_texts(request: Request) -> Response:
        try:
            given = Texts.model_validate_json(await request.body())
        except ValidationError as error:
            problems = [problem | {"loc": ("body", *problem["loc"])} for problem in error.errors()]
            raise RequestValidationError(problems) from None
        return Response(await tag(given.texts, _records), media_type="application/json")

    # For one sentence, finding a route and filling in its arguments would take longer than tagging.
    app.router.routes.insert(0, Route("/tag", tag_texts, methods=["POST"]))

    @app.post("/")
    async def classify_tokens(given: Inputs) -> Response:
        """Hugging Face's protocol."""
        found = await tag(
            [given.inputs] if isinstance(given.inputs, str) else given.inputs, _all_entity_groups
        )
        return JSONResponse(found[0] if isinstance(given.inputs, str) else found)

    label_studio.add_routes(app, tag_in_turns, version)
    return app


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
