"""The Idempotency-Keys of requests that make no model.

Each is a row among the jobs, of a kind that callers never see. So it is forgotten when a job's result would be.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from betaline.errors import ConflictError
from betaline.store.database import Database, timestamp
from betaline.store.jobs import REQUEST_KEY, Job
from betaline.store.schema import jobs


class OvertakenError(Exception):
    """A try with the same key ran beside this one, and has `recorded` its outcome."""

    def __init__(self, recorded: dict[str, Any]) -> None:
        super().__init__()
        self.recorded = recorded


@dataclass(frozen=True)
class RequestKey:
    """A key holds within its `scope`. `fingerprint` tells whether two requests are the same."""

    database: Database
    scope: str
    key: str
    fingerprint: str
    seconds: float

    @property
    def _id(self) -> str:
        return hashlib.sha256(json.dumps([self.scope, self.key]).encode()).hexdigest()

    def earlier(self, connection: Connection) -> dict[str, Any] | None:
        """What the first request with this key recorded, if there was one."""
        in_force = jobs.c.expires >= self.database.clock(connection)
        outcome = connection.execute(select(jobs.c.outcome).where(jobs.c.id == self._id, in_force)).scalar()
        if outcome is None:
            return None
        if outcome["fingerprint"] != self.fingerprint:
            detail = "This Idempotency-Key was used for a different request, or on other data. Use a new key."
            raise ConflictError("idempotency_key_reused", detail)
        return dict(outcome["recorded"])

    def record(self, connection: Connection, recorded: dict[str, Any]) -> None:
        """In the transaction that stores the request's work, which it undoes if another try has ended first."""
        if (earlier := self.earlier(connection)) is not None:
            raise OvertakenError(earlier)
        expires = self.database.clock(connection) + self.seconds
        outcome = {"fingerprint": self.fingerprint, "recorded": recorded}
        row = Job(self._id, REQUEST_KEY, "succeeded", 1, timestamp(), expires, outcome, timestamp())
        connection.execute(delete(jobs).where(jobs.c.id == self._id))
        connection.execute(insert(jobs).values(asdict(row)))
