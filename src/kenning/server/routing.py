"""Turn a plain function into a route: validate its input, run it off the event loop, and wrap what it returns."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from kenning import errors
from kenning.memory import addresses
from kenning.memory.service import Memory
from kenning.text.jsonish import parse_json

MAX_BODY = 64 * 1024 * 1024
_SMALL_BODY = 1 << 16
_CODES: dict[type[Exception], tuple[int, str]] = {
    errors.InvalidAddress: (400, "INVALID_URI"),
    errors.Invalid: (400, "INVALID_ARGUMENT"),
    errors.Unauthenticated: (401, "UNAUTHENTICATED"),
    errors.Denied: (403, "PERMISSION_DENIED"),
    errors.NotFound: (404, "NOT_FOUND"),
    errors.AlreadyExists: (409, "ALREADY_EXISTS"),
    errors.Unavailable: (503, "UNAVAILABLE"),
}
_workers = ThreadPoolExecutor(40, "request")
log = logging.getLogger(__name__)


class Input(BaseModel):
    """Unknown fields are ignored, so that a newer client's extra one does not switch its memory off."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Refusal(Exception):
    """An error with a status and a code that no `KenningError` stands for."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


@dataclass(frozen=True)
class Envelope:
    """An answer with fields beside `result`, or in place of it."""

    fields: dict[str, Any]


@dataclass(frozen=True)
class Call:
    memory: Memory
    request: Request

    def __getitem__(self, name: str) -> str:
        return str(self.request.path_params[name])

    def path(self, uri: str) -> str:
        return addresses.parse(uri, self.memory.space.owner)

    def uri(self, path: str) -> str:
        return addresses.expand(path, self.memory.space.owner)


Handler = TypeVar("Handler", bound=Callable[..., Any])
Quick = Callable[[Memory], bool]


def always(memory: Memory) -> bool:
    return True


class Routes(list[Route]):
    def __init__(self, prefix: str = "/api/v1") -> None:
        self._prefix = prefix

    def on(self, method: str, path: str, quick: Quick = lambda _: False) -> Callable[[Handler], Handler]:
        """The handler takes a `Call` and, optionally, `given`: the body of a POST, or else the query, as an `Input`.

        `quick` says whether it would now answer without waiting for anything. It then runs on the event loop, which
        spares it two changes of thread.
        """

        def register(handler: Handler) -> Handler:
            self.append(Route(self._prefix + path, _endpoint(handler, quick), methods=[method]))
            return handler

        return register


def _endpoint(handler: Callable[..., Any], quick: Quick) -> Callable[[Request], Any]:
    model: type[Input] | None = get_type_hints(handler).get("given")

    def serve(request: Request, body: bytes) -> Response:
        call = Call(request.app.state.memory, request)
        if model is None:
            result = handler(call)
        else:
            data = parse_json(body or b"{}") if request.method == "POST" else dict(request.query_params)
            result = handler(call, model.model_validate(data))
        return answer(200, {"status": "ok", **(result.fields if isinstance(result, Envelope) else {"result": result})})

    async def endpoint(request: Request) -> Response:
        started = time.perf_counter()
        try:
            body = await _body(request) if request.method == "POST" else b""
            loop = asyncio.get_running_loop()
            at_once = len(body) < _SMALL_BODY and quick(request.app.state.memory)
            response = serve(request, body) if at_once else await loop.run_in_executor(_workers, serve, request, body)
        except Exception as error:  # noqa: BLE001  (the request's boundary)
            response = failure(error)
        response.raw_headers += [
            (b"x-request-id", b"%032x" % random.getrandbits(128)),
            (b"x-process-time", b"%.6f" % (time.perf_counter() - started)),
        ]
        return response

    return endpoint


async def _body(request: Request) -> bytes:
    too_large = Refusal(413, "INVALID_ARGUMENT", f"A request may hold {MAX_BODY >> 20} MiB. Send it in smaller parts.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_BODY:
                raise too_large
    except ClientDisconnect:
        raise errors.Invalid("The request ended early.") from None
    return b"".join(chunks)


def answer(status: int, content: dict[str, Any]) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def failure(error: Exception) -> Response:
    status, code = next((found for kind, found in _CODES.items() if isinstance(error, kind)), (500, "INTERNAL"))
    message, details = str(error), {}
    if isinstance(error, Refusal):
        status, code = error.status, error.code
    elif isinstance(error, ValidationError):
        problems = [{"loc": e["loc"], "message": e["msg"], "type": e["type"]} for e in error.errors()[:10]]
        causes = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}" for e in error.errors()[:10])
        (status, code), message = _CODES[errors.Invalid], f"Invalid request: {'; '.join(causes)}"
        details["validation_errors"] = problems
    elif status == 500:
        log.error("A request failed", exc_info=error)
        message = f"Kenning met an unexpected {type(error).__name__}. server.log in its home has the details."
    return answer(status, {"status": "error", "error": {"code": code, "message": message, "details": details}})
