"""One JSON object a line, on standard output. No line holds a key, a query string or a cell."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

from betaline.store.audit import request_id

UVICORN_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"json": {"class": f"{__name__}.JsonHandler"}},
    "root": {"handlers": ["json"], "level": "WARNING"},
    "loggers": {"uvicorn.error": {"level": "INFO"}},
}


def log(event: str, level: str = "info", /, **fields: object) -> None:
    line = {"time": datetime.now(UTC), "level": level, "event": event, "request_id": request_id.get(), **fields}
    with suppress(OSError):  # a full disk must not stop predictions
        sys.stdout.write(orjson.dumps(line, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE).decode())
        sys.stdout.flush()


def failure_of(error: BaseException) -> dict[str, Any]:
    """Its type and place, but not its message, which may quote a caller's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "stack": [f"{each.filename}:{each.lineno} {each.name}" for each in frames]}


class JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        message = record.getMessage().strip().encode(errors="replace").decode()
        log(
            "server",
            record.levelname.lower(),
            source=record.name.partition(".")[0],
            message=message,
            **(failure_of(error) if error else {}),
        )
