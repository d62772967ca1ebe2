"""Who changed what. An entry commits with its change, so the trail has no gaps and no false entries."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, insert, select

from betaline.store.database import Database, timestamp
from betaline.store.schema import audit

actor: ContextVar[str | None] = ContextVar("actor", default=None)
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def record(connection: Connection, action: str, name: str, **detail: object) -> None:
    number = connection.execute(select(func.coalesce(func.max(audit.c.id), 0) + 1)).scalar_one()
    entry = {"at": timestamp(), "action": action, "name": name, "detail": detail}
    connection.execute(insert(audit).values(id=number, actor=actor.get(), request_id=request_id.get(), **entry))


@dataclass(frozen=True)
class AuditTrail:
    _database: Database

    def page(self, name: str | None, before: int | None, limit: int) -> list[dict[str, Any]]:
        """The newest first."""
        query = select(audit).order_by(audit.c.id.desc()).limit(limit)
        if name is not None:
            query = query.where(audit.c.name == name)
        if before is not None:
            query = query.where(audit.c.id < before)
        with self._database.reading() as connection:
            return [{str(key): row[key] for key in row} for row in connection.execute(query).mappings()]
