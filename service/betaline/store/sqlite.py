"""The registry in a SQLite file, beside the store's other files."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from betaline.errors import UnavailableError
from betaline.store.database import LOCK_SECONDS, SQLITE_FILE, Database, unusable


def sqlite_in(folder: Path) -> Database:
    kind = Sqlite if os.access(folder, os.W_OK) else SqliteInReadOnlyFolder
    return kind(folder / SQLITE_FILE)


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise unusable(error.orig) from error


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = self._new_engine(URL.create("sqlite", database=str(path)))
        self._watcher: sqlite3.Connection | None = None
        self._last_seen: tuple[int | None, int] = None, 0

    def _new_engine(self, url: URL) -> Engine:
        return create_engine(url, creator=self._connect, max_overflow=-1)

    def _uri(self) -> str:
        return self._path.as_uri()

    def _open(self, uri: str, timeout: float) -> sqlite3.Connection:
        # With no isolation level, transactions are begun explicitly.
        return sqlite3.connect(uri, timeout, isolation_level=None, check_same_thread=False, uri=True)

    def _connect(self) -> sqlite3.Connection:
        connection = self._open(self._uri(), LOCK_SECONDS)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # a dataset's summary quotes some of its cells
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # macOS otherwise leaves a commit in the drive's cache
        return connection

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with _as_unavailable(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    def _migrating(self) -> AbstractContextManager[Connection]:
        with _as_unavailable(), self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers then never wait for a writer
        return self.writing()

    def _is_read_only(self) -> bool:
        return not (os.access(self._path.parent, os.W_OK) and os.access(self._path, os.W_OK))

    def clock(self, connection: Connection) -> float:
        return time.time()

    def change_count(self) -> int | None:
        """The number of the last audited change. It never waits for a lock, and mostly just reads shared memory.

        Other commits, as of served rows twice a second, would otherwise make every cached model stale.
        """
        try:
            self._watcher = self._watcher or self._open(f"{self._path.as_uri()}?mode=rw", 0)
            commits = self._watcher.execute("PRAGMA data_version").fetchone()[0]
            if commits != self._last_seen[0]:
                self._last_seen = commits, self._watcher.execute("SELECT max(id) FROM audit").fetchall()[0][0] or 0
            return self._last_seen[1]
        except sqlite3.Error:
            return None

    def check(self) -> None:
        if not self._path.is_file():
            raise UnavailableError("store_unavailable", "The registry's file is missing.")
        super().check()

    def scrub(self) -> None:
        """Empty the log, if nobody is using it. A file that was not always written with `secure_delete` is rebuilt."""
        if self._is_read_only():
            return
        with suppress(sqlite3.Error), closing(self._open(f"{self._path.as_uri()}?mode=rw", 0.1)) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                connection.execute("VACUUM")
                connection.execute("PRAGMA user_version = 1")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def check_integrity(self) -> None:
        with self.reading() as connection:
            if (verdict := connection.exec_driver_sql("PRAGMA integrity_check").scalar()) != "ok":
                raise UnavailableError("store_unavailable", f"The registry is damaged: {verdict}")

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._engine.dispose()


class SqliteInReadOnlyFolder(Sqlite):
    """SQLite cannot make its write-ahead log here, and without one it opens a file only as `immutable`.

    It then takes no locks and notices no change. But the folder may be read-only to this process alone, so the promise
    is made for one transaction at a time, and only while no writer has a log.
    """

    def _new_engine(self, url: URL) -> Engine:
        return create_engine(url, creator=self._connect, poolclass=NullPool)

    def _has_log(self) -> bool:
        return self._path.with_name(f"{SQLITE_FILE}-wal").exists()

    def _uri(self) -> str:
        return super()._uri() + ("" if self._has_log() else "?mode=ro&immutable=1")

    def _state_of_file(self) -> int | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        before = self._state_of_file()
        with super().reading() as connection:
            is_unlocked = connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal"
            yield connection
        if is_unlocked and self._state_of_file() != before:
            raise unusable("another server changed it while it was read")

    def change_count(self) -> int | None:
        if self._has_log():
            return super().change_count()  # whose open connection keeps the writer from removing the log
        return self._state_of_file()
