"""What outlives a process: a SQL registry, and the files that it names."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection, select, union, update

from betaline.errors import UnavailableError, missing_extra
from betaline.settings import Settings
from betaline.store.audit import AuditTrail
from betaline.store.catalog import Catalog
from betaline.store.database import Database
from betaline.store.files import FOLDERS
from betaline.store.jobs import Jobs
from betaline.store.listings import Listings
from betaline.store.locations import files_at, store_location
from betaline.store.registry import Registry, shared_files
from betaline.store.retired import ERASED, Marker, RetiredFiles, owner_tag
from betaline.store.schema import FILE_COLUMNS, GUARD_ID, identity, parts
from betaline.store.served import SERVED, Records, recorded_names, served_keys
from betaline.store.sqlite import sqlite_in

_ERASED_SECONDS = 9  # for which a request may go on reading the files that a model had before they were cut down


def named_files(connection: Connection) -> set[str]:
    in_columns = connection.execute(union(*map(select, FILE_COLUMNS))).scalars()
    return set(filter(None, in_columns)) | shared_files(connection) | served_keys(connection)


def _database_of(settings: Settings, location: str, *, is_upkeep: bool) -> Database:
    if settings.database_url is None:
        return sqlite_in(Path(location))
    try:
        from betaline.store.postgres import Postgres
    except ImportError as error:
        raise missing_extra("postgres", "database_url") from error
    return Postgres(settings.database_url, settings.database_timeout_seconds, is_upkeep=is_upkeep)


class Store:
    """Opening a store brings it up to date or, unless that is ruled out, creates it."""

    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self.files = files_at(store_location(settings))
        self.embedded = settings.database_url is None
        self.database = _database_of(settings, self.files.location, is_upkeep=not create)
        self.registry = Registry(self.database)
        self.catalog = Catalog(self.database)
        self.records = Records(self.database)
        self.jobs = Jobs(self.database, settings.job_lease_seconds, settings.job_result_seconds)
        self.listings = Listings(self.database)
        self.trail = AuditTrail(self.database)
        try:
            self.database.migrate(create=create)
            with self.database.reading() as connection:
                self._id, marked = connection.execute(select(identity).where(identity.c.id != GUARD_ID)).one()
            self.retired = RetiredFiles(self.files, self._id)
            if not (self.embedded or marked):
                self._mark()
            self.check()
        except BaseException:
            self.close()
            raise

    @property
    def _marker(self) -> str:
        return f"registry-{self._id}"

    def _mark(self) -> None:
        """Replicas that share a database but not their files then fail to start, rather than lose models."""
        with self.database.writing() as connection:
            if connection.execute(update(identity).where(~identity.c.marked).values(marked=True)).rowcount:
                with self.files.writing(self._marker) as path:
                    path.write_bytes(b"Betaline looks for this file to know that it has the right store.\n")

    def check(self) -> None:
        self.database.check()
        if not (self.embedded or self.files.exists(self._marker)):
            detail = (
                f"BETALINE_STORE lacks the file {self._marker}, so it is not the store of this database. To open a "
                "backup or another embedded store, unset BETALINE_DATABASE_URL."
            )
            raise UnavailableError("store_unavailable", detail)

    def new_key(self, folder: str, suffix: str = "parquet") -> str:
        """It starts with the registry's id, so that no other registry ever takes the file for an orphan of its own."""
        return f"{folder}/{self._id}-{uuid4().hex}.{suffix}"

    @contextmanager
    def staging(self, *keys: str | None) -> Iterator[None]:
        """If the block fails, delete these new files, unless its commit went through and only the answer was lost.

        While the database cannot say which it was, they stay. Any that are orphans are swept up later.
        """
        try:
            yield
        except BaseException:
            with suppress(UnavailableError):
                with self.database.writing() as connection:  # waits for that commit
                    named = named_files(connection)
                self.files.delete(*(key for key in keys if key not in named))
            raise

    def has_file(self, key: str) -> bool:
        """Whether the registry names it."""
        with self.database.reading() as connection:
            return key in named_files(connection)

    def release(self, keys: Iterable[str]) -> None:
        """Delete those of these files that have just lost their last user. A retired one waits for its time."""
        if candidates := set(keys):
            with suppress(UnavailableError):  # they are then orphans, which are swept up later
                with self.database.reading() as connection:
                    unused = candidates - named_files(connection)
                self.files.delete(*(unused - self._retired_keys()))

    def retire(self, dataset: str, keys: Iterable[str]) -> None:
        """For files that a dataset has replaced, but that work under way may still read."""
        self.retired.add(keys, owner_tag(dataset))

    def _retired_keys(self) -> set[str]:
        return {marker.file for marker in self.retired.markers()}

    def erase(self, dataset: str, keys: Iterable[str]) -> None:
        """For the files of a deleted dataset or part. Those that it replaced hold such rows too, and go now."""
        with suppress(UnavailableError):  # they are then swept up later
            owners = (owner_tag(dataset), "")
            self._remove([marker for marker in self.retired.markers() if marker.owner in owners])
        self.release(keys)

    def remove_retired(self, older_than: float) -> None:
        """And those of a dataset that no longer exists, however young they are."""
        if not (markers := self.retired.markers()):
            return
        with self.database.reading() as connection:
            names = list(connection.execute(select(parts.c.name).distinct()).scalars())
            names += [SERVED + name for name in recorded_names(connection)]
            waits = dict.fromkeys(["", *map(owner_tag, names)], older_than)
        waits[ERASED] = min(older_than, _ERASED_SECONDS)
        now = time.time()
        self._remove([each for each in markers if each.owner not in waits or each.made < now - waits[each.owner]])

    def _remove(self, markers: list[Marker]) -> None:
        if markers:
            with self.database.reading() as connection:
                unused = {marker.file for marker in markers} - named_files(connection)
            self.files.delete(*unused, *(marker.key for marker in markers))

    def unowned(self, keys: Iterable[str]) -> set[str]:
        """Those of these files that were a dataset's, and are now kept only for models."""
        found = {key for key in keys if key.startswith("datasets/")}
        if found:
            with self.database.reading() as connection:
                found -= set(connection.execute(select(parts.c.data_key)).scalars())
        return found and found - {marker.file for marker in self.retired.markers() if marker.owner != ERASED}

    def orphans(self, older_than: float) -> list[str]:
        """Files that a crash left behind. A young one may belong to a request that has yet to commit."""
        cutoff = time.time() - older_than
        old = {
            key
            for folder in FOLDERS
            for key, written in self.files.listing(folder)
            if written < cutoff and key.startswith(f"{folder}/{self._id}-")
        }
        with self.database.reading() as connection:
            unnamed = old - named_files(connection)
        return sorted(unnamed - self._retired_keys())

    def close(self) -> None:
        self.database.close()
