"""The ASGI application: every route, behind the guard."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from kenning.memory.service import Memory
from kenning.server import own
from kenning.server.guard import Guard
from kenning.server.routing import Refusal, failure
from kenning.server.wire import search, sessions, system, tree


def create_app(memory: Memory, key: str, open_access: bool) -> Starlette:
    app = Starlette(
        routes=[*system.probes, *search.routes, *own.routes, *tree.routes, *sessions.routes, *system.routes],
        middleware=[Middleware(Guard, key=None if open_access else key)],
        exception_handlers={HTTPException: _not_served},
    )
    app.router.redirect_slashes = False
    app.state.memory, app.state.key, app.state.auth_mode = memory, key, "dev" if open_access else "api_key"
    return app


async def _not_served(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return failure(
        Refusal(status, "NOT_FOUND", f"Kenning does not serve {request.method} {request.scope['path'][:200]}.")
    )
