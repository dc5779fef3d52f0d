"""What a load balancer and Prometheus ask."""

import asyncio
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kenning import __version__
from kenning.errors import Unavailable
from kenning.memory.service import Service
from kenning.server.routing import answer, off_loop
from kenning.server.traffic import BOUNDS, Traffic
from kenning.store import migrations, schema

_PATIENCE = 2
# Without its embedder a server still answers, and the others would fare no better.
_SETTLED = ("ready", "off", "failed")
_STAGES = (*_SETTLED, "loading", "downloading", "building", "calibrating")


class Readiness:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._asking: asyncio.Future[str] | None = None

    async def database(self) -> str:
        """Asked on a thread that serves requests. Probes share it, so a database that hangs takes no more."""
        if not self._asking or self._asking.done():
            self._asking = asyncio.ensure_future(off_loop(self._ask))
        done, _ = await asyncio.wait([self._asking], timeout=_PATIENCE)
        return done.pop().result() if done else "slow"

    def _ask(self) -> str:
        self._service.embedding.wait_until_loaded(_PATIENCE / 2)
        try:
            with self._service.space.read() as rows:
                return "ok" if rows.column(schema.about, "format") == [migrations.FORMAT] else "upgraded"
        except Unavailable:
            return "unreachable"


async def ready(request: Request) -> Response:
    """It needs no key, so it gives single words and no reasons."""
    state = request.app.state
    checks = {"database": await state.readiness.database(), "embedding": state.service.embedding.state.stage}
    checks["server"] = "stopping" if state.traffic.stopping else "ok"
    # Keywords answer meanwhile, so only a team's server, which may have others beside it, waits for its embedder.
    is_warm = checks["embedding"] in _SETTLED or not state.service.settings().is_public
    is_ready = checks["database"] == checks["server"] == "ok" and is_warm
    return answer(200 if is_ready else 503, {"status": "ready" if is_ready else "not_ready", "checks": checks})


async def metrics(request: Request) -> Response:
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    request.state.identity.require_admin()
    state = request.app.state
    collector = _Collector(state.service, state.traffic, await state.readiness.database())
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Collector:
    def __init__(self, service: Service, traffic: Traffic, database: str) -> None:
        self._service, self._traffic, self._database = service, traffic, database

    def collect(self) -> Iterator[Any]:
        from prometheus_client import PROCESS_COLLECTOR
        from prometheus_client.core import CounterMetricFamily as Counter
        from prometheus_client.core import GaugeMetricFamily as Gauge
        from prometheus_client.core import HistogramMetricFamily, InfoMetricFamily, StateSetMetricFamily

        traffic, embedding, indexes = self._traffic, self._service.embedding, self._service.residence
        answers = Counter("kenning_requests", "Requests answered.", labels=("method", "route", "status"))
        for labels, count in traffic.answers.items():
            answers.add_metric(list(map(str, labels)), count)
        times = HistogramMetricFamily("kenning_request_seconds", "Time to answer.", labels=("route",))
        bounds = [*map(str, map(float, BOUNDS[:-1])), "+Inf"]
        for route, counts in traffic.times.items():
            times.add_metric([route], list(zip(bounds, accumulate(counts), strict=True)), traffic.seconds[route])
        stages, sizes = {stage: stage == embedding.state.stage for stage in _STAGES}, indexes.sizes()
        yield from (answers, times, *PROCESS_COLLECTOR.collect())
        yield InfoMetricFamily("kenning_build", "The release.", {"version": __version__})
        yield Gauge("kenning_requests_under_way", "Requests not yet answered, this one too.", traffic.under_way)
        yield Gauge("kenning_database_up", "Whether the database answers in time.", self._database == "ok")
        yield StateSetMetricFamily("kenning_embedder", "What the embedder is doing.", stages)
        yield Counter("kenning_embedded_passages", "Passages given a vector.", embedding.embedded)
        yield Gauge("kenning_indexes_loaded", "Spaces whose index is in memory.", len(sizes))
        yield Gauge("kenning_index_bytes", "Their size.", sum(sizes.values()))
        yield Counter("kenning_index_unloads", "Indexes dropped from memory.", indexes.unloaded)


routes = [Route("/ready", ready), Route("/metrics", metrics)]
