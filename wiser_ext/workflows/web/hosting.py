"""What both servers share: who may call them, how large a request may be, and how they start."""

import asyncio
import base64
import contextlib
import functools
import hmac
import ipaddress
import signal
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiser_ext.core.errors import WiserError
from wiser_ext.workflows.web.protocol import Http

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SHARED_WITH_THE_REPORT = ("look.css", "spans.js")
_SECONDS_OF_SILENCE, _SECONDS_FOR_A_BODY, _SECONDS_TO_FINISH = 10, 120, 15

# Answers a POST from its body, outside the framework, whose layers cost much beside tagging one sentence.
Shortcut = Callable[[bytes], Awaitable[Response]]


class Access(NamedTuple):
    host: str  # That the server listens on.
    token: str | None = None
    allowed_hosts: Sequence[str] = ()  # Other names that it answers under, such as a proxy's.
    open_paths: Sequence[str] = ()  # Those that need no token, beside the page.


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(status: int, message: str, **headers: str) -> JSONResponse:
    return JSONResponse(
        {"error": message}, status, {name.replace("_", "-"): value for name, value in headers.items()}
    )


def refusal_of_input(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]  # Without its input, which is the user's text.
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    return refusal(422, str(error).encode(errors="replace").decode())


class _GuardedApp(FastAPI):
    """Its guard stands outside all of the framework's layers."""

    def __init__(self, guarded: Callable[[ASGIApp], ASGIApp]) -> None:
        # Its own documentation needs a network, and its traces would hold what a user has searched for.
        super().__init__(
            docs_url=None,
            redoc_url=None,
            openapi_url=None,
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        self._guarded = guarded

    def build_middleware_stack(self) -> ASGIApp:
        return self._guarded(super().build_middleware_stack())


def new_app(
    page: str,
    access: Access,
    largest_bodies: Mapping[str, int],
    shortcuts: Mapping[str, Shortcut] | None = None,
) -> FastAPI:
    """With `page`.html at its root. The largest body of "/" holds for every path that has none of its own."""
    app = _GuardedApp(lambda inner: Guard(inner, access, largest_bodies, shortcuts or {}))
    folder = files("wiser_ext") / "workflows/web/static"
    app.get("/")(_static(folder / f"{page}.html"))
    shared = [files("wiser_ext") / "analysis/report" / name for name in _SHARED_WITH_THE_REPORT]
    for file in [*folder.iterdir(), *shared]:
        if file.name.endswith((".css", ".js")):
            app.get(f"/static/{file.name}")(_static(file))

    for kind in (RequestValidationError, WiserError):
        app.add_exception_handler(kind, lambda _, error: refusal_of_input(error))
    return app


def _static(file: Traversable) -> Callable[[], Any]:
    content = file.read_bytes()

    async def serve() -> Response:
        return Response(content, media_type=_MEDIA_TYPES[file.name.rpartition(".")[2]])

    return serve


class Guard:
    """Keeps out other sites' pages, which can reach this machine through the user's browser."""

    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        largest_bodies: Mapping[str, int],
        shortcuts: Mapping[str, Shortcut],
    ) -> None:
        self._app = app
        self._access = access
        self._largest_bodies = largest_bodies
        self._shortcuts = shortcuts
        self._allowed = {
            urlsplit(name if "//" in name else f"//{name}").hostname for name in access.allowed_hosts
        }
        self._problem_with = functools.lru_cache(64)(self._problem_with_names)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        body = bytearray()
        largest = self._largest_bodies.get(scope["path"], self._largest_bodies["/"])
        refused = self._refusal(scope, largest)
        deadline = time.monotonic() + _SECONDS_FOR_A_BODY
        while refused is None:
            try:
                async with asyncio.timeout(min(_SECONDS_OF_SILENCE, deadline - time.monotonic())):
                    message = await receive()
            except TimeoutError:
                refused = refusal(408, "The request's body did not arrive in time.", connection="close")
                break
            if message["type"] != "http.request":
                return None
            body += message.get("body", b"")
            if len(body) > largest:
                refused = _too_large(largest)
            elif not message.get("more_body"):
                break
        if refused is not None:
            return await refused(scope, receive, send_with_headers)
        if scope["method"] == "POST" and scope["path"] in self._shortcuts:
            response = await self._shortcuts[scope["path"]](bytes(body))
            return await response(scope, receive, send_with_headers)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_with_headers)

    def _refusal(self, scope: Scope, largest: int) -> Response | None:
        # Of a header that is repeated, the first counts.
        headers = {name: value.decode("latin-1") for name, value in reversed(scope["headers"])}
        if problem := self._problem_with(headers.get(b"host", ""), headers.get(b"origin")):
            return refusal(*problem)
        path = scope["path"]
        is_open = scope["method"] == "GET" and (
            path in ("/", *self._access.open_paths) or path.startswith("/static/")
        )
        if (
            self._access.token is not None
            and not is_open
            and not self._is_token(headers.get(b"authorization", ""))
        ):
            return refusal(
                401, "Give the token, as the header 'Authorization: Bearer TOKEN'.", www_authenticate="Bearer"
            )
        length = headers.get(b"content-length", "")
        return _too_large(largest) if length.isdecimal() and int(length) > largest else None

    def _problem_with_names(self, host: str, origin: str | None) -> tuple[int, str] | None:
        """The status and the message of a refusal."""
        try:
            name = urlsplit(f"//{host}").hostname
            source = urlsplit(origin or f"//{host}")
            is_own_page = source.netloc == host or source.hostname in self._allowed
        except ValueError:
            return 400, "The Host or Origin header is no address."
        if is_loopback(self._access.host) and not is_loopback(name) and name not in self._allowed:
            return 403, "This server answers only under the name localhost. Add another with --allow-host."
        if not is_own_page:
            return 403, "Requests from other sites' pages are refused. Name a proxy's with --allow-host."
        return None

    def _is_token(self, authorization: str) -> bool:
        kind, _, given = authorization.partition(" ")
        if kind.lower() == "basic":  # Label Studio can send only a user's name and a password.
            try:
                given = base64.b64decode(given).decode().partition(":")[2]
            except ValueError:
                return False
        return hmac.compare_digest(given.strip().encode(), (self._access.token or "").encode())


def _too_large(largest: int) -> Response:
    return refusal(413, f"A request may have {largest:,} bytes. Send less at once.")


def run(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serves until it is interrupted or terminated, and then gives its requests a while to finish."""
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
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            http=Http,
            log_level="warning",
            access_log=False,
            proxy_headers=False,  # Nothing here reads a caller's address.
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
    )
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again once it has stopped.
    with listener, contextlib.suppress(KeyboardInterrupt):
        server.run([listener])
