"""What both servers share: who may call them, how large a request may be, and how they start."""

import base64
import contextlib
import hmac
import ipaddress
import signal
import socket
import threading
from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiser_ext.core.errors import WiserError

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SHARED_WITH_THE_REPORT = ("look.css", "spans.js")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(status: int, message: str, **headers: str) -> JSONResponse:
    return JSONResponse(
        {"error": message}, status, {name.replace("_", "-"): value for name, value in headers.items()}
    )


def new_app(
    page: str, host: str, token: str | None, largest_body: int, open_paths: tuple[str, ...] = ()
) -> FastAPI:
    """With `page`.html at its root. FastAPI's own documentation is off, since it needs a network."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(
        Guard, is_local=is_loopback(host), token=token, largest_body=largest_body, open_paths=open_paths
    )
    for name in (f"{page}.html", f"{page}.js", "app.css", *_SHARED_WITH_THE_REPORT):
        app.get("/" if name.endswith(".html") else f"/static/{name}")(_static(name))

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]  # Without its input, which is the user's text.
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")

    @app.exception_handler(WiserError)
    def refused(_: Request, error: WiserError) -> Response:
        return refusal(422, str(error).encode(errors="replace").decode())

    return app


def _static(name: str) -> Callable[[], Any]:
    folder = files("wiser_ext") / ("analysis/report" if name in _SHARED_WITH_THE_REPORT else "web/static")
    content = (folder / name).read_bytes()

    async def serve() -> Response:
        return Response(content, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    return serve


class Guard:
    """Keeps out other sites' pages, which can reach this machine through the user's browser."""

    def __init__(
        self, app: ASGIApp, is_local: bool, token: str | None, largest_body: int, open_paths: tuple[str, ...]
    ) -> None:
        self._app, self._is_local, self._token = app, is_local, token
        self._largest_body, self._open_paths = largest_body, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        request, body = Request(scope, receive), bytearray()
        refused = self._refusal(request)
        while refused is None:
            if (message := await receive())["type"] != "http.request":
                return None
            if len(body := body + message.get("body", b"")) > self._largest_body:
                refused = self._too_large()
            elif not message.get("more_body"):
                break
        if refused is not None:
            return await refused(scope, receive, send_with_headers)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin, path = (
            request.headers.get("host", ""),
            request.headers.get("origin"),
            request.scope["path"],
        )
        try:
            name, origin_host = urlsplit(f"//{host}").hostname, urlsplit(origin or f"//{host}").netloc
        except ValueError:
            return refusal(400, "The Host or Origin header is no address.")
        if self._is_local and not is_loopback(name):
            return refusal(
                403, "This server answers only under the name localhost. To change that, pass --host."
            )
        if origin_host != host:
            return refusal(403, "Requests from other sites' pages are refused.")
        is_open = request.method == "GET" and (
            path in ("/", *self._open_paths) or path.startswith("/static/")
        )
        if self._token is not None and not is_open and not self._has_token(request):
            return refusal(
                401, "Give the token, as the header 'Authorization: Bearer TOKEN'.", www_authenticate="Bearer"
            )
        length = request.headers.get("content-length", "")
        return self._too_large() if length.isdecimal() and int(length) > self._largest_body else None

    def _has_token(self, request: Request) -> bool:
        kind, _, given = request.headers.get("authorization", "").partition(" ")
        if kind.lower() == "basic":  # Label Studio can send only a user's name and a password.
            try:
                given = base64.b64decode(given).decode().partition(":")[2]
            except ValueError:
                return False
        return hmac.compare_digest(given.strip().encode(), (self._token or "").encode())

    def _too_large(self) -> Response:
        return refusal(413, f"A request may have {self._largest_body:,} bytes. Send less at once.")


def run(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serves until it is interrupted or terminated, and first finishes the requests that it has."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise WiserError(
            f"{host}:{port} cannot be listened on ({error.strerror}). Give another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
    # No access log: an address may hold the user's text.
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False))
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again once it has stopped.
    with listener, contextlib.suppress(KeyboardInterrupt):
        server.run([listener])
