"""The ASGI application: every route, behind the guard."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from kenning.distil.runner import Runner
from kenning.memory.library.resources import KIND as ADD
from kenning.memory.library.resources import run as add_documents
from kenning.memory.service import Service
from kenning.memory.team import adding
from kenning.server import linked, operations, studio
from kenning.server.forwarding import Forwarder
from kenning.server.guard import Access, Guard
from kenning.server.own import (
    choices,
    distil,
    everyday,
    forgetting,
    handoff,
    history,
    hooks,
    journal,
    library,
    machine,
    memories,
    moving,
    notebooks,
    receipts,
    sharing,
    team,
    threads,
    views,
)
from kenning.server.rates import Rates
from kenning.server.routing import Refusal, failure
from kenning.server.traffic import Meter, Traffic
from kenning.server.wire import (
    admin,
    content,
    mcp,
    packs,
    resources,
    search,
    sessions,
    skills,
    system,
    tasks,
    tree,
    workspace,
)

# The first match wins, so what is called before every prompt comes first.
_MODULES = (
    *(search, everyday, hooks, choices, content, tree, sessions, system, tasks, resources, skills, packs, admin),
    *(handoff, threads, library, moving, history, forgetting, memories, distil, notebooks, journal, receipts),
    *(sharing, team, views, machine, studio),
)
ROUTES = [*system.probes, *(route for module in _MODULES for route in module.routes), mcp.route]
ROUTES += operations.routes


def create_app(service: Service, access: Access) -> Starlette:
    service.jobs.kinds |= {ADD: add_documents, workspace.KIND: partial(workspace.copy, service)}
    if service.link:
        service.jobs.kinds[ADD] = partial(adding.run, service.link)
    traffic = Traffic()
    app = Starlette(
        routes=[*ROUTES, *studio.pages],
        middleware=[
            Middleware(Meter, traffic=traffic, settings=service.settings),
            Middleware(Guard, service=service, access=access),
            Middleware(Rates, settings=service.settings),
            *[Middleware(Forwarder, service=service, instead=linked.routes, usual=ROUTES)] * bool(service.link),
        ],
        exception_handlers={HTTPException: _not_served},
    )
    app.router.redirect_slashes = False
    app.state.service, app.state.access, app.state.distiller = service, access, Runner(service)
    app.state.traffic, app.state.readiness = traffic, operations.Readiness(service)
    return app


async def _not_served(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return failure(
        Refusal(status, "NOT_FOUND", f"Kenning does not serve {request.method} {request.scope['path'][:200]}.")
    )
