"""What a model has served: the setting that records it, and the files that hold its rows and their outcomes."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias
from uuid import uuid4

from sqlalchemy import Connection, delete, insert, inspect, select, update

from betaline.errors import NotFoundError, quoted
from betaline.store.audit import record
from betaline.store.database import Database, timestamp
from betaline.store.schema import recordings, served_files, versions

SERVED = "served:"  # before a model's name, it names the model's record wherever a table goes
DAY_SECONDS = 86_400
USUAL_DAYS = 400

_ERASURE_SECONDS = 600  # longer than any row waits in a worker's memory

Kind: TypeAlias = Literal["rows", "outcomes"]


@dataclass(frozen=True)
class Recording:
    """A model's setting. `id` changes when the whole record is erased, so that rows still on their way are dropped.

    `batches` and `erasures` count the additions and the erasures by id. `erased` has the number, the time and the
    hashed ids of each recent erasure. `lost` counts, by day, the rows that could not be kept.
    """

    name: str
    id: str = field(default_factory=lambda: uuid4().hex)
    enabled: bool = False
    days: float = USUAL_DAYS
    id_column: str | None = None
    batches: int = 0
    erasures: int = 0
    erased: list[dict[str, Any]] = field(default_factory=list)
    lost: dict[str, int] = field(default_factory=dict)

    @property
    def cutoff(self) -> float:
        """Rows that were served before this moment have expired."""
        return max(time.time() - self.days * DAY_SECONDS, 0)

    @property
    def rows_lost(self) -> int:
        return sum(self.lost.values())


@dataclass(frozen=True)
class ServedFile:
    """`number` is that of its first batch, and puts the files in order."""

    data_key: str
    name: str
    kind: Kind
    number: int
    summary: dict[str, Any]

    @property
    def rows(self) -> int:
        return int(sum(self.summary["groups"]))

    @property
    def types(self) -> dict[str, str]:
        """Arrow's name for the type of each column."""
        return dict(self.summary["types"])


@dataclass(frozen=True)
class Record:
    """One moment of a model's record. `recording` is None if it has never been turned on."""

    name: str
    recording: Recording | None
    rows: list[ServedFile]
    outcomes: list[ServedFile]

    @property
    def files(self) -> list[ServedFile]:
        return [*self.rows, *self.outcomes]


def has_served_tables(connection: Connection) -> bool:
    """An earlier release's store lacks them for as long as it is only read."""
    if not connection.info.get("has_served_tables"):
        connection.info["has_served_tables"] = inspect(connection).has_table(recordings.name)
    return bool(connection.info["has_served_tables"])


def recording_of(connection: Connection, name: str) -> Recording | None:
    if not has_served_tables(connection):
        return None
    row = connection.execute(select(recordings).where(recordings.c.name == name)).mappings().first()
    return None if row is None else Recording(**row)


def served_keys(connection: Connection) -> set[str]:
    return set(connection.execute(select(served_files.c.data_key)).scalars() if has_served_tables(connection) else ())


def recorded_names(connection: Connection) -> list[str]:
    query = select(recordings.c.name).order_by(recordings.c.name)
    return list(connection.execute(query).scalars()) if has_served_tables(connection) else []


def remove_record(connection: Connection, name: str) -> list[str]:
    """Remove the setting and the files from the registry, and return the files' keys."""
    removal = delete(served_files).where(served_files.c.name == name).returning(served_files.c.data_key)
    keys = list(connection.execute(removal).scalars())
    connection.execute(delete(recordings).where(recordings.c.name == name))
    return keys


@dataclass(frozen=True)
class Records:
    _database: Database

    def names(self) -> list[str]:
        with self._database.reading() as connection:
            return recorded_names(connection)

    def get(self, name: str) -> Record:
        with self._database.reading() as connection:
            return _record(connection, name)

    def recording(self, name: str) -> Recording | None:
        with self._database.reading() as connection:
            return recording_of(connection, name)

    def configure(self, name: str, setting: Mapping[str, Any]) -> None:
        """A field of `Recording` that the `setting` leaves out keeps its value."""
        with self._database.writing() as connection:
            _require_model(connection, name)
            earlier = recording_of(connection, name)
            recording = replace(earlier or Recording(name), **setting)
            if earlier is None:
                connection.execute(insert(recordings).values(vars(recording)))
            else:
                _save(connection, recording)
            record(connection, "recording.set", name, enabled=recording.enabled, days=recording.days)

    def add(
        self,
        seen: Recording,
        files: Sequence[ServedFile],
        lost: int = 0,
        also: Callable[[Connection], None] | None = None,
    ) -> bool:
        """Append the files, and count lost rows. False if anything has been erased since the setting was `seen`."""
        with self._database.writing() as connection:
            now = recording_of(connection, seen.name)
            if now is None or (now.id, now.erasures) != (seen.id, seen.erasures):
                return False
            for number, file in enumerate(files, now.batches + 1):
                connection.execute(insert(served_files).values(vars(replace(file, number=number))))
            by_day = Counter(now.lost) + Counter({timestamp()[:10]: lost})
            _save(connection, replace(now, batches=now.batches + len(files), lost=dict(by_day)))
            if also is not None:
                also(connection)
            return True

    def swap(self, old: Sequence[ServedFile], new: Sequence[ServedFile]) -> bool:
        """Put `new` in the place of `old`. False if any of those has gone meanwhile."""
        is_old = served_files.c.data_key.in_([file.data_key for file in old])
        with self._database.writing() as connection:
            if len(connection.execute(select(served_files.c.data_key).where(is_old)).all()) < len(old):
                return False
            connection.execute(delete(served_files).where(is_old))
            for file in new:
                connection.execute(insert(served_files).values(vars(file)))
            return True

    def begin_erasure(self, name: str, hashes: Sequence[int]) -> None:
        """From now on, no row that was scored earlier with one of these ids is added."""
        with self._database.writing() as connection:
            _require_model(connection, name)
            if (now := recording_of(connection, name)) is not None:
                erasure = {"number": now.erasures + 1, "at": time.time(), "hashes": list(hashes)}
                _save(connection, replace(now, erasures=now.erasures + 1, erased=[*now.erased, erasure]))
            record(connection, "served.delete", name, ids=len(hashes))

    def clear(self, name: str) -> Record:
        """Remove every file from the registry, and return the record as it was. The setting stays."""
        with self._database.writing() as connection:
            found = _record(connection, name)
            if (old := found.recording) is not None:
                remove_record(connection, name)
                fresh = Recording(name, enabled=old.enabled, days=old.days, id_column=old.id_column)
                connection.execute(insert(recordings).values(vars(fresh)))
            record(connection, "served.delete", name, all=True)
            return found

    def forget_old(self, seen: Recording) -> None:
        """Forget the erasures that no waiting row can precede, and the losses of days that have expired."""
        if _without_old(seen) != seen:
            with self._database.writing() as connection:
                if (now := recording_of(connection, seen.name)) is not None:
                    _save(connection, _without_old(now))


def _without_old(recording: Recording) -> Recording:
    first_day = timestamp(recording.cutoff)[:10]
    return replace(
        recording,
        erased=[erasure for erasure in recording.erased if erasure["at"] > time.time() - _ERASURE_SECONDS],
        lost={day: count for day, count in recording.lost.items() if day >= first_day},
    )


def _save(connection: Connection, recording: Recording) -> None:
    connection.execute(update(recordings).where(recordings.c.name == recording.name).values(vars(recording)))


def _require_model(connection: Connection, name: str) -> None:
    if connection.execute(select(versions.c.name).where(versions.c.name == name).limit(1)).first() is None:
        raise NotFoundError("model_not_found", f"There is no model {quoted(name)}.")


def _record(connection: Connection, name: str) -> Record:
    _require_model(connection, name)
    if (recording := recording_of(connection, name)) is None:
        return Record(name, None, [], [])
    query = select(served_files).where(served_files.c.name == name).order_by(served_files.c.number)
    files = [ServedFile(**row) for row in connection.execute(query).mappings()]
    rows = [file for file in files if file.kind == "rows"]
    return Record(name, recording, rows, [file for file in files if file.kind == "outcomes"])
