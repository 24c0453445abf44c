"""`wiser serve`: a tagger behind HTTP."""

import os
import time
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.progress import hide_progress
from wiser_ext.data.document import Document
from wiser_ext.data.records import check_characters, to_record
from wiser_ext.tagging.base import BaseTagger
from wiser_ext.tagging.opening import load_tagger
from wiser_ext.web import hosting, label_studio
from wiser_ext.web.batching import Batcher, Busy, Failed

_LARGEST_BODY = 2**21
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
    cuda_device: int = -1,
    trust_rules: bool = False,
) -> None:
    """Serves a model over HTTP, and prints its address. It returns when it is interrupted or terminated.

    Args:
        archive: Any model that `load_tagger` opens.
        host: The address to listen on. The default is this machine alone.
        port: 0 takes any that is free.
        token: If given, every call but `/health` needs it as a bearer token. The default is $WISER_TOKEN.
        cuda_device: The GPU's number, or -1 for the CPU.
        trust_rules: Let the Python rules that the model holds run.

    Examples:
        >>> import threading
        >>> server = threading.Thread(target=serve, args=["runs/demo"], kwargs={"port": 0}, daemon=True)
    """
    hide_progress()
    tagger = load_tagger(archive, cuda_device, trust_rules=trust_rules)
    tagger.tag("The first call loads what is loaded late.")
    # Label Studio asks again about a task only when the version changes.
    version = time.strftime("wiser-%Y%m%d-%H%M%S", time.gmtime(expand_path(archive).stat().st_mtime))
    app = tagging_app(tagger, host, token or os.environ.get("WISER_TOKEN") or None, version)
    hosting.run(app, host, port, lambda address: print(f"Serving at {address}", flush=True))


def tagging_app(tagger: BaseTagger, host: str, token: str | None, version: str) -> FastAPI:
    app, batcher = hosting.new_app("serve", host, token, _LARGEST_BODY, ("/health",)), Batcher(tagger)

    async def tag(texts: list[str]) -> list[Document]:
        if len(texts) > _MOST_TEXTS or sum(map(len, texts)) > _MOST_CHARACTERS:
            raise TooLarge
        try:
            check_characters(*texts)
        except ValueError as error:
            raise WiserError(f"A text cannot be tagged: {error}") from None
        return await batcher.tag(texts)

    @app.exception_handler(TooLarge)
    async def too_large(*_: Any) -> Response:
        limits = f"{_MOST_TEXTS:,} texts and {_MOST_CHARACTERS:,} characters"
        return hosting.refusal(413, f"A request may have {limits}. Send less at once.")

    @app.exception_handler(Busy)
    async def busy(*_: Any) -> Response:
        return hosting.refusal(503, "Too many requests are waiting. Try again soon.", retry_after="1")

    @app.exception_handler(Failed)
    async def failed(_: Request, error: Failed) -> Response:
        return hosting.refusal(500, f"The tagger failed on this text ({error}). Try it with `wiser predict`.")

    @app.get("/health")
    async def health() -> Any:
        return {"status": "UP", "model_class": "wiser", "types": tagger.tag_set.entity_types}

    @app.post("/tag")
    async def tag_texts(given: Texts) -> Response:
        return JSONResponse({"documents": list(map(to_record, await tag(given.texts)))})

    @app.post("/")
    async def classify_tokens(given: Inputs) -> Response:
        """Hugging Face's protocol."""
        found = list(
            map(_entity_groups, await tag([given.inputs] if isinstance(given.inputs, str) else given.inputs))
        )
        return JSONResponse(found[0] if isinstance(given.inputs, str) else found)

    label_studio.add_routes(app, tag, version)
    return app


def _entity_groups(document: Document) -> list[dict[str, Any]]:
    return [
        {"entity_group": span.label, "score": confidence, "word": document.text_of(span)}
        | dict(zip(("start", "end"), document.character_range(span), strict=True))
        for span, confidence in zip(
            document.predicted_spans or [], document.predicted_confidences, strict=True
        )
    ]
