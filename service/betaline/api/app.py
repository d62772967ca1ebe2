"""The application."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

import pyarrow as pa
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from betaline import __version__
from betaline.api.middleware.access import STATIC_PATH, AccessControl
from betaline.api.middleware.conventions import HttpConventions
from betaline.api.middleware.delivery import Delivery
from betaline.api.middleware.instrumentation import Instrumentation
from betaline.api.middleware.report_links import ReportLinks
from betaline.api.openapi import swagger
from betaline.api.openapi.document import build_openapi
from betaline.api.responses.problems import install_problem_handlers
from betaline.api.routers import (
    correlations,
    datasets,
    diagnostics,
    health,
    inference,
    jobs,
    models,
    monitoring,
    pages,
    predictions,
    risk,
    served,
    tariffs,
)
from betaline.api.routers.inline_predictions import InlinePredictions
from betaline.api.scheduling.runtime import Runtime
from betaline.api.telemetry.metrics import Metrics
from betaline.runtime.allocator import be_frugal
from betaline.runtime.threads import use_threads
from betaline.settings import GIB, Settings

_AMPLE_BYTES = 2 * GIB


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.runtime = Runtime(settings, app.state.metrics)
        yield
        await asyncio.to_thread(app.state.runtime.close)

    app = FastAPIOffline(
        title="Betaline",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        static_url=STATIC_PATH,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in (
        predictions,
        models,
        diagnostics,
        correlations,
        monitoring,
        served,
        tariffs,
        risk,
        datasets,
        jobs,
        inference,
        health,
        pages,
        swagger,
    ):
        app.include_router(module.router)
    app.state.metrics = Metrics()
    # Each middleware wraps those added before it.
    app.add_middleware(ReportLinks)
    app.add_middleware(Delivery)
    app.add_middleware(HttpConventions)
    app.add_middleware(InlinePredictions, settings=settings)
    app.add_middleware(AccessControl, settings=settings)
    app.add_middleware(Instrumentation, settings=settings, metrics=app.state.metrics)
    install_problem_handlers(app)
    app.openapi = cache(partial(build_openapi, app))  # type: ignore[method-assign]
    return app


def create_worker() -> FastAPI:
    """The application, in a process that is tuned to serve it and nothing else."""
    settings = Settings()
    use_threads(settings.thread_count)
    pa.set_cpu_count(settings.thread_count)
    if min(settings.memory_budget_bytes, settings.max_memory_bytes) < _AMPLE_BYTES:
        be_frugal()
    threadpool_limits(1, "blas")  # whichever BLAS numpy has
    sys.setswitchinterval(0.001)  # a quick request waits this long, several times over, behind a busy thread
    app = create_app(settings)
    gc.freeze()  # later collections then skip everything that was imported
    gc.enable()
    return app
