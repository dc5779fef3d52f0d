"""Studio's files, and the way in for a browser."""

import mimetypes
from pathlib import Path
from typing import Any

from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

import kenning
from kenning.server.call import Call
from kenning.server.routing import Input, Routes

routes = Routes("/api/v1/kenning/studio", local=True)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-cache",
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


pages = [
    Route("/studio", lambda _: RedirectResponse("studio/")),
    Mount("/studio", _Files(directory=Path(kenning.__file__).with_name("studio"), html=True)),
]


class Link(Input):
    code: str


@routes.on("POST", "/link")
def link(call: Call) -> str:
    state = call.request.scope["state"]
    return str(call.request.app.state.access.passes.link(state["key"]))


@routes.on("POST", "/enter")
def enter(call: Call, given: Link) -> str:
    return str(call.request.app.state.access.passes.enter(given.code))
