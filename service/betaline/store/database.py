"""The connection to the registry's database, its transactions and its migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from betaline.errors import UnavailableError
from betaline.store.schema import REVISION

_BUSY_SECONDS = 30


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)
        try:
            self._migrate()
        except BaseException:
            self._engine.dispose()
            raise
        self._watcher = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Writers take turns, across processes too."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except DatabaseError as error:
            raise UnavailableError("store_unavailable", f"The registry cannot be used: {error.orig}.") from error

    def change_count(self) -> int | None:
        """Differs after any process commits; None if that cannot be told now. It takes microseconds."""
        try:
            return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])
        except sqlite3.Error:
            return None

    def check(self) -> None:
        if not self._path.is_file() or self._revision() != REVISION:
            raise UnavailableError("store_unavailable", "The registry is missing, or another release has changed it.")

    def close(self) -> None:
        self._watcher.close()
        self._engine.dispose()

    def _revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()

    def _migrate(self) -> None:
        revision = self._revision()
        if revision == REVISION:
            return
        if revision is not None and revision > REVISION:
            raise UnavailableError("store_too_new", "The store was written by a newer release. Upgrade Betaline.")
        from alembic import command, config

        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers then never wait for a writer
        with self.writing() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "betaline.store:migrations")
            command.upgrade(settings, "head")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun explicitly
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
