"""Turn a plain function into a route: validate its input, run it off the event loop, and wrap what it returns."""

import asyncio
import errno
import logging
import os
import random
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO, Annotated, Any, TypeVar, get_type_hints
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import to_json
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from kenning import errors, settings
from kenning.memory.uploads import MAX_UPLOAD
from kenning.memory.user import Memory
from kenning.records import LAST_TIME
from kenning.server.call import Call
from kenning.text.jsonish import parse_json

MAX_BODY = 64 * 1024 * 1024
_SMALL_BODY = 1 << 16
_WITH_BODY = ("POST", "PUT")
_CODES: dict[type[Exception], tuple[int, str]] = {
    errors.InvalidAddress: (400, "INVALID_URI"),
    errors.Invalid: (400, "INVALID_ARGUMENT"),
    errors.Unauthenticated: (401, "UNAUTHENTICATED"),
    errors.Denied: (403, "PERMISSION_DENIED"),
    errors.NotFound: (404, "NOT_FOUND"),
    errors.AlreadyExists: (409, "ALREADY_EXISTS"),
    errors.Conflict: (409, "CONFLICT"),
    errors.Exhausted: (429, "RESOURCE_EXHAUSTED"),
    errors.Unavailable: (503, "UNAVAILABLE"),
}
_workers = ThreadPoolExecutor(40, "request")
log = logging.getLogger(__name__)


class Input(BaseModel):
    """Unknown fields are ignored, so that a newer client's extra one does not switch its memory off."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


def listed(value: object) -> object:
    return value if isinstance(value, list) else [value] if value not in ("", None) else []


Strings = Annotated[list[str], BeforeValidator(listed), Field(max_length=200)]
"""One string is as good as a list of them."""


Id = Annotated[int, Field(ge=0, lt=2**63)]
Time = Annotated[int, Field(ge=0, le=LAST_TIME)]
Patience = Annotated[float, Field(ge=0, le=10)]
"""Seconds that the server may spend getting ready, as after a start."""


class Numbered(Input):
    id: Id


class Refusal(Exception):
    """An error with a status and a code that no `KenningError` stands for."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


@dataclass(frozen=True)
class Envelope:
    """An answer with fields beside `result`, or in place of it."""

    fields: dict[str, Any]
    status: int = 200


Handler = TypeVar("Handler", bound=Callable[..., Any])
Result = TypeVar("Result")
Quick = Callable[[Memory], bool]


def always(memory: Memory) -> bool:
    return True


class LocalRoute(Route):
    """It is about this machine, so it is not forwarded to a team server."""


class Routes(list[Route]):
    def __init__(self, prefix: str = "/api/v1", local: bool = False) -> None:
        self._prefix, self._local = prefix, local

    def on(
        self, method: str, path: str, quick: Quick = lambda _: False, local: bool = False
    ) -> Callable[[Handler], Handler]:
        """The handler takes a `Call`, and may take `given`: the body or the query, as an `Input`, bytes or an upload.

        `quick` says whether it would now answer without waiting for anything. It then runs on the event loop, which
        spares it two changes of thread.
        """

        def register(handler: Handler) -> Handler:
            kind = LocalRoute if local or self._local else Route
            self.append(kind(self._prefix + path, _endpoint(handler, quick), methods=[method]))
            return handler

        return register


async def off_loop(work: Callable[..., Result], *arguments: Any) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_workers, work, *arguments)


def _endpoint(handler: Callable[..., Any], quick: Quick) -> Callable[[Request], Any]:
    model: Any = get_type_hints(handler).get("given")

    def serve(call: Call, body: bytes | UploadFile) -> Response:
        if asked := call.request.headers.get("x-kenning-settings"):
            with settings.preferring(asked):
                return handle(call, body)
        return handle(call, body)

    def handle(call: Call, body: bytes | UploadFile) -> Response:
        if model is None:
            result = handler(call)
        elif model is bytes:
            result = handler(call, body)
        elif isinstance(body, UploadFile):
            with body.file:
                result = handler(call, body)
        else:
            data = parse_json(body or b"{}") if call.request.method in _WITH_BODY else _query(call.request)
            result = handler(call, model.model_validate(data))
        if isinstance(result, Envelope):
            return answer(result.status, {"status": "ok", **result.fields})
        return result if isinstance(result, Response) else answer(200, {"status": "ok", "result": result})

    async def endpoint(request: Request) -> Response:
        started, call = time.perf_counter(), Call(request)
        try:
            if model is UploadFile:
                response = await off_loop(serve, call, await _upload(request))
            else:
                body = b"".join([c async for c in _chunks(request, MAX_BODY)]) if request.method in _WITH_BODY else b""
                is_near = not call.service.database.is_shared  # Or each query waits for the network.
                at_once = is_near and len(body) < _SMALL_BODY and call.loaded and quick(call.loaded)
                at_once = at_once or (quick is always and not call.identity)  # A probe, which reads nothing.
                response = serve(call, body) if at_once else await off_loop(serve, call, body)
        except Exception as error:  # noqa: BLE001  (the request's boundary)
            response = failure(error)
        response.raw_headers += [
            (b"x-request-id", b"%032x" % random.getrandbits(128)),
            (b"x-process-time", b"%.6f" % (time.perf_counter() - started)),
        ]
        return response

    return endpoint


def _query(request: Request) -> dict[str, Any]:
    """A name that is repeated gives a list."""
    query = request.query_params
    if len(query.multi_items()) == len(query):
        return dict(query)
    return {name: values if (values := query.getlist(name))[1:] else values[0] for name in query}


async def _chunks(request: Request, most: int) -> AsyncGenerator[bytes]:
    too_large = Refusal(413, "INVALID_ARGUMENT", f"This request may hold {most >> 20:,} MiB. Send it in smaller parts.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    size = 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most:
                raise too_large
            yield chunk
    except ClientDisconnect:
        raise errors.Invalid("The request ended early.") from None


async def _upload(request: Request) -> UploadFile:
    """It is spooled to disk, so its size costs no memory."""
    try:
        form = await MultiPartParser(request.headers, _chunks(request, MAX_UPLOAD), max_files=1, max_fields=20).parse()
    except (MultiPartException, KeyError, ValueError):
        raise errors.Invalid("An upload must be multipart/form-data, with one file.") from None
    if not isinstance(file := form.get("file"), UploadFile):
        await form.close()
        raise errors.Invalid("An upload needs a part called file, with a file name.")
    return file


def attachment(file: IO[bytes], name: str) -> Response:
    """For saving, never for showing: a stored page must not run on the server's origin. Closes the file."""

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, 1 << 20), b"")

    headers = {
        "content-length": str(file.seek(0, os.SEEK_END)),
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "x-content-type-options": "nosniff",
    }
    file.seek(0)
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")


def answer(status: int, content: dict[str, Any]) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def explained(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ValidationError):
        causes = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}" for e in error.errors()[:10])
        return Refusal(*_CODES[errors.Invalid], f"Invalid request: {'; '.join(causes)}")
    if problem := _of_impossible_path(error):
        return Refusal(*_CODES[errors.Invalid], problem)
    if isinstance(error, OSError) or type(error) in (errors.Unavailable, errors.Disconnected):
        log.warning("A request could not be served", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return Refusal(*_CODES[errors.Unavailable], f"{error.strerror}{f': {error.filename}' * bool(error.filename)}.")
    if known := next((found for kind, found in _CODES.items() if isinstance(error, kind)), None):
        return Refusal(*known, str(error))
    log.error("A request failed", exc_info=error)
    return Refusal(500, "INTERNAL", f"Kenning met an unexpected {type(error).__name__}. See server.log in its home.")


def _of_impossible_path(error: BaseException) -> str:
    """Any use of a path that a caller gave can raise one of these, and trying again would not help."""
    cause = error.__context__ if type(error) is RuntimeError else error  # As `Path.resolve` wraps a loop.
    if isinstance(cause, OSError) and cause.errno in (errno.ENAMETOOLONG, errno.ELOOP):
        return f"{cause.strerror}: {str(cause.filename)[:200]}."
    return "A path may not hold a NUL character." if type(error) is ValueError and "embedded null" in str(error) else ""


def failure(error: Exception) -> Response:
    refusal, details = explained(error), {}
    if isinstance(error, ValidationError):
        details["validation_errors"] = [
            {"loc": e["loc"], "message": e["msg"], "type": e["type"]} for e in error.errors()[:10]
        ]
    described = {"code": refusal.code, "message": str(refusal), "details": details}
    return answer(refusal.status, {"status": "error", "error": described})
