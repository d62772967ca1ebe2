"""Run the service."""

import gc
import os
from contextlib import suppress
from tempfile import TemporaryDirectory

import click

from betaline.cli.local import LocalCommand, plain_errors, store_option


@click.command(cls=LocalCommand)
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8000]")
@click.option("--workers", type=int, help="Processes that share the store.  [default: 1]")
@store_option
@click.option("--root-path", metavar="/PREFIX", help="The path under which a proxy offers the service.")
@click.option("--allow-no-auth", is_flag=True, default=None, help="Listen beyond loopback even without API keys.")
def serve(**options: str | int | None) -> None:
    """Run the service. Every setting is also an environment variable BETALINE_*."""
    gc.disable()  # imports make no garbage, and collecting during them is a sixth of the start; a worker turns it on
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # sweeps spread blocks over threads themselves
    import uvicorn

    from betaline.api.middleware.access import is_loopback
    from betaline.api.server.protocol import TimedProtocol
    from betaline.api.server.worker_pool import WorkerPool
    from betaline.api.telemetry.logs import UVICORN_LOGGING
    from betaline.operations.services import Services
    from betaline.settings import Settings

    # Workers are separate processes, and read their settings from the environment.
    os.environ.update({f"BETALINE_{name.upper()}": str(value) for name, value in options.items() if value is not None})
    with plain_errors():
        settings = Settings()
        if not (is_loopback(settings.host) or settings.api_keys or settings.allow_no_auth):
            raise click.ClickException(
                f"On {settings.host} anyone could read and delete models. Set BETALINE_API_KEYS=KEY:write or, on a "
                "network that you trust, pass --allow-no-auth (BETALINE_ALLOW_NO_AUTH=true)."
            )
        Services(settings).close()  # the store is created or migrated once, before any worker starts
    config = uvicorn.Config(
        "betaline.api.app:create_worker",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=TimedProtocol,
        ws="none",
        timeout_keep_alive=settings.keep_alive_seconds,
        proxy_headers=False,
        access_log=False,
        log_config=UVICORN_LOGGING,
        timeout_graceful_shutdown=settings.drain_seconds,
        server_header=False,
        timeout_worker_healthcheck=60,
    )
    if settings.workers == 1:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run()  # which exits with 3 if it cannot start
        return
    gc.enable()
    with TemporaryDirectory(prefix="betaline-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        pool = WorkerPool(config, [config.bind_socket()], open_store=lambda: Services(settings).close())
        pool.run()
    if pool.has_failed:
        raise click.ClickException("The workers cannot start. The log has the cause.")
