"""Run the service."""

import gc
import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import click

from betaline.errors import BetalineError


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8000]")
@click.option("--workers", type=int, help="Processes that share the store.  [default: 1]")
@click.option("--store", metavar="FOLDER", help="Where models and datasets are kept.  [default: ./models]")
def serve(**options: str | int | None) -> None:
    """Run the service. Every setting is also an environment variable BETALINE_*."""
    gc.disable()  # imports make no garbage, and collecting during them is a sixth of the start; a worker turns it on
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # sweeps spread blocks over threads themselves
    import uvicorn
    from pydantic import ValidationError

    from betaline.settings import Settings
    from betaline.store import Store

    # Workers are separate processes, and read their settings from the environment.
    os.environ.update({f"BETALINE_{name.upper()}": str(value) for name, value in options.items() if value is not None})
    try:
        settings = Settings()
        Store(settings.store_path).close()  # created or migrated once, before any worker starts
    except ValidationError as error:
        faults = [f"BETALINE_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()]
        raise click.ClickException("; ".join(faults)) from error
    except BetalineError as error:
        raise click.ClickException(error.detail) from error
    with ExitStack() as stack:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory(prefix="betaline-metrics-"))
        uvicorn.run(
            "betaline.api.app:create_worker",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            ws="none",
            proxy_headers=False,
            access_log=False,
            server_header=False,
            timeout_worker_healthcheck=60,
        )
