"""Downloads a file, going on from where an earlier attempt stopped."""

import http.client
import logging
import time
import urllib.error
import urllib.request
from pathlib import Path

from wiser_ext.core.errors import DataError

logger = logging.getLogger(__name__)

_ATTEMPTS = 4
_TIMEOUT_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.5
_MAX_BYTES = 2**30


def download(url: str, partial: Path) -> None:
    """Appends to `partial` until it holds the whole file. After a failure it keeps what has arrived."""
    partial.parent.mkdir(parents=True, exist_ok=True)
    for attempt in range(_ATTEMPTS):
        try:
            _append_rest(url, partial)
            return
        except urllib.error.HTTPError as error:
            cause = f"HTTP {error.code}"
            if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial.unlink(missing_ok=True)
            elif error.code < 500 and error.code != http.HTTPStatus.TOO_MANY_REQUESTS:
                break
        except (OSError, http.client.HTTPException) as error:
            cause = str(getattr(error, "reason", error))
        if attempt + 1 < _ATTEMPTS:
            logger.info("The download stopped (%s). Trying again.", cause)
            time.sleep(_FIRST_PAUSE_SECONDS * 2**attempt)
    raise DataError(f"{url} cannot be downloaded ({cause}). Run this again to go on, or pass --mirror.")


def _append_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        is_rest = response.status == http.HTTPStatus.PARTIAL_CONTENT  # A server may ignore the range.
        with partial.open("ab" if is_rest else "wb") as file:
            while chunk := response.read(2**16):
                file.write(chunk)
                if file.tell() > _MAX_BYTES:
                    raise DataError(
                        f"{url} is over {_MAX_BYTES >> 30} GiB, so it is not the corpus. Check it."
                    )
        if response.length:
            raise ConnectionError(f"the connection closed {response.length} bytes early")
