"""HTTP as both servers speak it: uvicorn's quick parser, with a limit on headers and fewer writes."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LARGEST_HEAD = 2**16  # In bytes. By itself, the parser would keep headers of any size.


class Http(HttpToolsProtocol):
    _bytes_without_a_body = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(cast(asyncio.Transport, _JoinedWrites(transport)))

    def data_received(self, data: bytes) -> None:
        self._bytes_without_a_body += len(data)
        super().data_received(data)
        if self._bytes_without_a_body > _LARGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"A request's headers may have {_LARGEST_HEAD:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._bytes_without_a_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_without_a_body = 0
        super().on_message_complete()


class _JoinedWrites:
    """A transport that sends a reply's head and body in one packet, which wakes the client only once."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._held += data
            self._flush()
        else:
            self._held = bytes(data)
            asyncio.get_running_loop().call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.write(self._held)
        self._held = b""
