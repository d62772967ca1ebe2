"""What the registry asks of its database, which is SQLite or PostgreSQL."""

import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from sqlalchemy import Connection

from betaline.errors import UnavailableError
from betaline.store.revisions import revision_of, upgrade
from betaline.store.schema import READABLE_AS_THEY_ARE, REVISIONS

SQLITE_FILE = "registry.sqlite3"
LOCK_SECONDS = 30  # for which a request waits for its turn to write


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unusable(cause: object) -> UnavailableError:
    reason = str(cause).partition("\n")[0]
    return UnavailableError("store_unavailable", f"The registry cannot be used: {reason}.")


class Database(ABC):
    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """One snapshot, however many queries are made."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """Writers take turns, across processes and machines."""

    @abstractmethod
    def _migrating(self) -> AbstractContextManager[Connection]:
        """A turn to write, in which the tables may change."""

    @abstractmethod
    def clock(self, connection: Connection) -> float:
        """Seconds since 1970, the same for every server."""

    @abstractmethod
    def change_count(self) -> int | None:
        """Differs after any process changes a model or an alias; None if that cannot be told now."""

    @abstractmethod
    def close(self) -> None: ...

    def check(self) -> None:
        if self._revision() not in READABLE_AS_THEY_ARE:
            raise UnavailableError("store_unavailable", "The registry is missing, or another release has changed it.")

    def scrub(self) -> None:  # noqa: B027 (a database server has upkeep of its own)
        """Overwrite whatever the database's own files still hold of deleted rows."""

    def check_integrity(self) -> None:
        """As thorough as the database allows."""
        self.check()

    def migrate(self, *, create: bool) -> None:
        revision = self._revision()
        if revision is None and not create:
            raise UnavailableError("store_unavailable", "The database is empty: it holds no Betaline registry.")
        if revision is not None and revision not in REVISIONS:
            raise UnavailableError("store_too_new", "The store was written by a newer release. Upgrade Betaline.")
        if revision == REVISIONS[-1]:
            return
        is_only_read = not create or self._is_read_only()
        if not (is_only_read and revision in READABLE_AS_THEY_ARE):
            with self._migrating() as connection:
                upgrade(connection)

    def _revision(self) -> str | None:
        with self.reading() as connection:
            return revision_of(connection)

    def _is_read_only(self) -> bool:
        return False
