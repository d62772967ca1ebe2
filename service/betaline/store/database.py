"""The registry's database, SQLite or PostgreSQL: connections, transactions and migrations."""

import os
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from betaline.errors import UnavailableError, missing_extra
from betaline.store.schema import READABLE_AS_THEY_ARE, REVISIONS

SQLITE_FILE = "registry.sqlite3"

_BUSY_SECONDS = 30
_WRITE_LOCK = int.from_bytes(b"betaline")


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Database(ABC):
    _begin_reading: str
    _begin_writing: str

    def __init__(self, engine: Engine, *, create: bool) -> None:
        self._engine = engine
        try:
            self._migrate(create=create)
        except BaseException:
            engine.dispose()
            raise

    def reading(self) -> AbstractContextManager[Connection]:
        """One snapshot, however many queries are made."""
        return self._transaction(self._begin_reading)

    def writing(self) -> AbstractContextManager[Connection]:
        """Writers take turns, across processes and machines."""
        return self._transaction(self._begin_writing)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with _as_unavailable(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @abstractmethod
    def clock(self, connection: Connection) -> float:
        """Seconds since 1970, the same for every server."""

    @abstractmethod
    def change_count(self) -> int | None:
        """Differs after any process changes a model or an alias; None if that cannot be told now."""

    def check(self) -> None:
        if self._revision() not in READABLE_AS_THEY_ARE:
            raise UnavailableError("store_unavailable", "The registry is missing, or another release has changed it.")

    def check_integrity(self) -> None:
        """As thorough as the database allows."""
        self.check()

    def close(self) -> None:
        self._engine.dispose()

    def _revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()

    def _migrate(self, *, create: bool) -> None:
        revision = self._revision()
        if revision is None and not create:
            raise UnavailableError("store_unavailable", "The database is empty: it holds no Betaline registry.")
        if revision is not None and revision not in REVISIONS:
            raise UnavailableError("store_too_new", "The store was written by a newer release. Upgrade Betaline.")
        if revision == REVISIONS[-1]:
            return
        is_only_read = not create or self._is_read_only()
        if not (is_only_read and revision in READABLE_AS_THEY_ARE):
            self._upgrade()

    def _is_read_only(self) -> bool:
        return False

    def _upgrade(self) -> None:
        from alembic import command, config

        # Alembic reads the revision again under the lock, so of servers that start together only one migrates.
        with self.writing() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "betaline.store:migrations")
            command.upgrade(settings, "head")


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, PoolTimeoutError) as error:
        reason = str(getattr(error, "orig", "too many requests wait for it")).partition("\n")[0]
        raise UnavailableError("store_unavailable", f"The registry cannot be used: {reason}.") from error


class Sqlite(Database):
    _begin_reading = "BEGIN"
    _begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, folder: Path, *, create: bool) -> None:
        self._path = folder / SQLITE_FILE
        # On a read-only disk SQLite cannot make its log, and needs none.
        frozen = not os.access(folder, os.W_OK) and not (folder / f"{SQLITE_FILE}-wal").exists()
        self._uri = self._path.as_uri() + ("?mode=ro&immutable=1" if frozen else "")
        url = URL.create("sqlite", database=str(self._path))
        engine = create_engine(url, creator=lambda: self._connect(_BUSY_SECONDS), max_overflow=-1)
        event.listen(engine, "connect", _configure)
        super().__init__(engine, create=create)
        self._watcher = self._connect(0)

    def _is_read_only(self) -> bool:
        return not (os.access(self._path.parent, os.W_OK) and os.access(self._path, os.W_OK))

    def _connect(self, timeout: float) -> sqlite3.Connection:
        # With no isolation level, transactions are begun explicitly.
        return sqlite3.connect(self._uri, timeout, isolation_level=None, check_same_thread=False, uri=True)

    def clock(self, connection: Connection) -> float:
        return time.time()

    def change_count(self) -> int | None:
        """Reads shared memory and never waits for a lock, so it takes microseconds."""
        try:
            return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])
        except sqlite3.Error:
            return None

    def check(self) -> None:
        if not self._path.is_file():
            raise UnavailableError("store_unavailable", "The registry's file is missing.")
        super().check()

    def check_integrity(self) -> None:
        with self.reading() as connection:
            if (verdict := connection.exec_driver_sql("PRAGMA integrity_check").scalar()) != "ok":
                raise UnavailableError("store_unavailable", f"The registry is damaged: {verdict}")

    def close(self) -> None:
        self._watcher.close()
        super().close()

    def _upgrade(self) -> None:
        with _as_unavailable(), self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers then never wait for a writer
        super()._upgrade()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")


class Postgres(Database):
    _begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    # A server that hangs while it holds the lock must not stop the others for good.
    _begin_writing = (
        f"SET LOCAL lock_timeout = '{_BUSY_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '20s'; "
        f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
    )

    def __init__(self, address: str, *, create: bool) -> None:
        try:
            url = make_url(address).set(drivername="postgresql+psycopg")
            patience = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}
            engine = create_engine(
                url.set(query={**patience, **url.query}),
                connect_args={"prepare_threshold": None},  # poolers such as PgBouncer lose prepared statements
                isolation_level="READ COMMITTED",
                pool_pre_ping=True,
                pool_timeout=10,
            )
        except ImportError as error:
            raise missing_extra("postgres", "database_url") from error
        except (ArgumentError, ValueError):
            raise UnavailableError("store_unavailable", "BETALINE_DATABASE_URL is not a valid URL.") from None
        super().__init__(engine, create=create)

    def clock(self, connection: Connection) -> float:
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def change_count(self) -> int:
        """Every change adds to the audit trail, in the order of its commit."""
        with _as_unavailable(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            return int(connection.exec_driver_sql("SELECT coalesce(max(id), 0) FROM audit").scalar_one())
