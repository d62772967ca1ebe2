"""The registry in PostgreSQL, which replicas share."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import UntranslatableCharacter
from psycopg.sql import Literal
from sqlalchemy import Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from betaline.errors import InvalidInputError, UnavailableError
from betaline.store.database import LOCK_SECONDS, Database, unusable
from betaline.store.watchdog import Patience, Watchdog, WatchedConnection

_WRITE_LOCK = int.from_bytes(b"betaline")
_UPKEEP_LOCK_SECONDS = 3600  # no request waits for a migration or a backup
_MOST_TRANSACTIONS = 15
_URL = re.compile(r"[^:]+://(?P<login>[^:/]*(?::[^@]*)?@)?(?P<hosts>[^/?]*)(?P<rest>.*)", re.DOTALL)
_SEARCH_PATH = re.compile(r"(?<!\S)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)", re.IGNORECASE)
_DRIVER = "postgresql+psycopg://"


def connection_parameters(address: str, timeout: int) -> dict[str, Any]:
    """libpq reads the hosts, of which there may be several. SQLAlchemy reads the rest, and asks for less escaping."""
    invalid = UnavailableError("store_unavailable", "BETALINE_DATABASE_URL is not a valid URL.")
    if not (parts := _URL.fullmatch(address)):
        raise invalid
    try:
        hosts = conninfo_to_dict(f"postgresql://{parts['hosts']}")
        url = make_url(f"{_DRIVER}{parts['login'] or ''}{parts['rest']}")
        _, given = url.get_dialect()().create_connect_args(url)
    except (ArgumentError, ValueError, psycopg.Error):
        raise invalid from None  # their messages may quote the password
    if not re.fullmatch(r"[\d,]*", str(hosts.get("port", ""))):
        raise invalid
    defaults = {"connect_timeout": timeout, "tcp_user_timeout": 5000, "keepalives_idle": 5}
    required = {"client_encoding": "UTF8", "prepare_threshold": None}  # PgBouncer loses prepared statements
    return {**defaults, **hosts, **given, **required}


def _without_search_path(parameters: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """And an item for a SELECT, which sets it for one transaction. A pooler would refuse the option, or lose it."""
    options = parameters.get("options", "")
    if not (paths := _SEARCH_PATH.findall(options)):
        return parameters, ""
    path = Literal(re.sub(r"\\(.)", r"\1", paths[-1])).as_string()
    others = _SEARCH_PATH.sub("", options).strip()
    return parameters | {"options": others or None}, f", set_config('search_path', {path}, true)"


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise unusable(error) from error
    except DBAPIError as error:
        if isinstance(error.orig, UntranslatableCharacter):
            detail = f"The database cannot hold a name or a header of this request: {error.orig.diag.message_primary}."
            raise InvalidInputError("invalid_request", detail) from error
        raise unusable(error.orig) from error


class Postgres(Database):
    def __init__(self, address: str, timeout: int, *, is_upkeep: bool) -> None:
        parameters, self._set_search_path = _without_search_path(connection_parameters(address, timeout))
        self._watchdog = Watchdog(parameters, timeout)
        self._lock_seconds = _UPKEEP_LOCK_SECONDS if is_upkeep else LOCK_SECONDS
        # The semaphore bounds the pool, since a wait in the pool's own queue cannot be ended when the server hangs.
        self._places = threading.Semaphore(_MOST_TRANSACTIONS)
        self._engine = create_engine(
            _DRIVER,
            creator=lambda: self._watchdog.connect(),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            max_overflow=-1,
        )
        self._counting = threading.Lock()
        self._counter: WatchedConnection | None = None

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._lock_seconds, isolation_level="REPEATABLE READ", postgresql_readonly=True)

    def writing(self) -> AbstractContextManager[Connection]:
        return self._writing(self._lock_seconds)

    def _migrating(self) -> AbstractContextManager[Connection]:
        return self._writing(_UPKEEP_LOCK_SECONDS)

    @contextmanager
    def _writing(self, lock_seconds: int) -> Iterator[Connection]:
        with self._transaction(lock_seconds) as connection:
            # A server that hangs while it holds the lock must not stop the others for good.
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout = '20s'; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            )
            yield connection
            try:
                connection.commit()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                detail = "The database did not confirm the change, so it may or may not have been made."
                raise UnavailableError("store_unavailable", detail) from error

    @contextmanager
    def _transaction(self, lock_seconds: int, **options: Any) -> Iterator[Connection]:
        with _as_our_errors(), self._place(), self._engine.connect() as connection:
            connection.execution_options(**options)
            # Behind a pooler, each transaction may have another backend.
            begin = f"SELECT pg_backend_pid(), set_config('lock_timeout', '{lock_seconds}s', true)"
            backend = connection.exec_driver_sql(begin + self._set_search_path.replace("%", "%%")).scalar_one()
            driver = connection.connection.driver_connection
            assert isinstance(driver, WatchedConnection)
            driver.on_silence = Patience(self._watchdog, backend, longest=2 * lock_seconds)
            try:
                yield connection
            finally:
                driver.on_silence = Patience(self._watchdog)

    @contextmanager
    def _place(self) -> Iterator[None]:
        deadline = time.monotonic() + 10
        self._watchdog.require_answering()
        while not self._places.acquire(timeout=0.1):
            self._watchdog.require_answering()
            if time.monotonic() > deadline:
                raise unusable("too many requests wait for it")
        try:
            self._watchdog.require_answering()
            yield
        finally:
            self._places.release()

    def clock(self, connection: Connection) -> float:
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def change_count(self) -> int:
        """On a connection of its own, so that it takes one round trip and never queues behind writers."""
        with _as_our_errors(), self._counting:
            self._watchdog.require_answering()
            if self._counter is not None:
                try:
                    return self._last_change(self._counter)
                except psycopg.OperationalError:
                    if not self._counter.closed:
                        raise
            self._counter = self._watchdog.connect(autocommit=True)
            return self._last_change(self._counter)

    def _last_change(self, connection: WatchedConnection) -> int:
        """Every change adds to the audit trail, in the order of its commit."""
        # Without a limit, abandoned backends would pile up.
        limit = f"SELECT set_config('lock_timeout', '{self._watchdog.timeout}s', true)"
        cursor = connection.execute(f"{limit}{self._set_search_path}; SELECT coalesce(max(id), 0) FROM audit")
        cursor.nextset()
        return int(cursor.fetchall()[0][0])

    def close(self) -> None:
        self._watchdog.close()
        with self._counting:
            if self._counter is not None:
                self._counter.close()
        self._engine.dispose()
