"""Copy a store that may be in use into an empty one: a backup, a restore, or a move to PostgreSQL and S3."""

import shutil
from dataclasses import dataclass

from sqlalchemy import Connection, Table, insert, select

from betaline.errors import ConflictError, UnavailableError
from betaline.store import Store, named_files
from betaline.store.files import FOLDERS
from betaline.store.schema import identity, metadata, parts, recordings, served_files, versions
from betaline.store.served import has_served_tables

_TABLES = [table for table in metadata.sorted_tables if table is not identity]
_UNFINISHED = "unfinished-copy"  # a file that lies in the target while the copy is made


@dataclass(frozen=True)
class Copied:
    versions: int
    datasets: int


def copy_store(source: Store, target: Store) -> Copied:
    """The target gets one moment of the source, in one transaction after all of the files that exist."""
    with target.database.reading() as connection:
        _require_empty(connection)
    with target.files.writing(_UNFINISHED) as path:
        path.write_bytes(b"A backup or restore into this store has begun, and has not ended.\n")
    copied: set[str] = set()
    missing: set[str] = set()
    while True:
        with source.database.reading() as connection:
            tables = _tables_of(connection)
            rows = {table: [dict(row) for row in connection.execute(select(table)).mappings()] for table in tables}
            named = named_files(connection)
        wanted = named - copied - missing
        lost = {key for key in sorted(wanted) if not _copy_file(source, target, key)}
        copied |= wanted - lost
        missing |= lost
        if not lost:  # else they may have been deleted meanwhile, which the next snapshot shows
            break
    with target.database.writing() as connection:
        _require_empty(connection)
        for table in filter(rows.get, _TABLES):
            connection.execute(insert(table), rows[table])
    target.files.delete(_UNFINISHED, *(copied - named))
    return Copied(len(rows[versions]), len({row["name"] for row in rows[parts]}))


def require_finished(store: Store) -> None:
    """Refuse the target of a copy that has yet to commit. A mark that outlived the commit means nothing."""
    if _has_no_rows(store) and store.files.exists(_UNFINISHED):
        raise _unfinished(store)


def require_finished_source(store: Store) -> None:
    """The first release left no mark. Its unfinished copy shows by having files, and no rows to name them."""
    require_finished(store)
    if store.embedded and _has_no_rows(store) and _has_foreign_files(store):
        raise _unfinished(store)


def _has_no_rows(store: Store) -> bool:
    with store.database.reading() as connection:
        return not _is_used(connection)


def _has_foreign_files(store: Store) -> bool:
    """The store's own are only orphans, of a first request that crashed."""
    files = {key for folder in FOLDERS for key, _ in store.files.listing(folder)}
    return bool(files.difference(store.orphans(0)))


def _unfinished(store: Store) -> ConflictError:
    detail = (
        f"{store.files.location} is incomplete: the backup or restore that wrote it was interrupted, or is still "
        "running. Take the backup again, or run `betaline restore` again."
    )
    return ConflictError("store_incomplete", detail)


def _tables_of(connection: Connection) -> list[Table]:
    absent = () if has_served_tables(connection) else (recordings, served_files)
    return [table for table in _TABLES if table not in absent]


def _is_used(connection: Connection) -> bool:
    return any(connection.execute(select(table).limit(1)).first() for table in _tables_of(connection))


def _require_empty(connection: Connection) -> None:
    if _is_used(connection):
        raise ConflictError(
            "store_not_empty", "The store has been used, and was left as it is. Restore into a new one."
        )


def _copy_file(source: Store, target: Store, key: str) -> bool:
    try:
        with source.files.open(key) as original, target.files.writing(key) as path, path.open("wb") as copy:
            shutil.copyfileobj(original, copy, 2**23)
    except (FileNotFoundError, UnavailableError):
        if source.files.exists(key):
            raise
        return False
    return True
