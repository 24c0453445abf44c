"""Who has sent a request. A name is no login: whoever is let in can give any."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request

from wiser_ext.workflows.reviewing.team import checked_name


async def _annotator_of(request: Request) -> str | None:
    """The header is percent-encoded, as a name may have any letters. Without it, the server's holds."""
    given = request.headers.get("wiser-annotator")
    return checked_name(unquote(given)) if given else request.app.state.annotator


Annotator = Annotated[str | None, Depends(_annotator_of)]  # A route takes it as a parameter.
