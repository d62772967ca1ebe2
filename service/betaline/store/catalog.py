"""Stored datasets, by name. Each is one or more numbered parts.

A part is uploaded as one file. Rows by key may leave it in several, its *segments*, which users never see. The
registry has a `Part` for each file.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from betaline.errors import NotFoundError, quoted
from betaline.store.audit import record
from betaline.store.database import Database, timestamp
from betaline.store.schema import parts

# Joins the transaction that changes a dataset's rows, and is told how many were added and replaced.
AlsoCommit = Callable[[Connection, Mapping[str, int]], None]


@dataclass(frozen=True)
class Part:
    """`number` tells the files of a dataset apart. A segment's is negative, and its summary has its `place`."""

    name: str
    number: int
    summary: dict[str, Any]
    data_key: str
    created_at: str = field(default_factory=timestamp)

    @property
    def place(self) -> list[int]:
        """The number that users know its part by, and then its place within that part. Rows follow this order."""
        return list(self.summary.get("place", [self.number]))

    @property
    def origin(self) -> str:
        """The SHA-256 of the first file of its part, which adding and correcting rows does not change."""
        return str(self.summary.get("origin", self.summary["sha256"]))


def numbered_parts(dataset: Sequence[Part]) -> dict[int, list[Part]]:
    """The segments of each part, by the number that users know it by."""
    return {number: list(segments) for number, segments in groupby(dataset, lambda part: part.place[0])}


def dataset_sha256(dataset: Sequence[Part]) -> str:
    """Differs if the file of any part does, or the way in which it is read."""
    contents = [(part.summary["sha256"], _digested(part.summary["layout"])) for part in dataset]
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _digested(layout: dict[str, Any]) -> dict[str, Any]:
    """A file with no ordered category has the same digest whether or not its layout lists `orders`."""
    return {key: value for key, value in layout.items() if key != "orders" or value}


@dataclass(frozen=True)
class Catalog:
    """Methods that replace or remove parts return the keys of their files."""

    _database: Database

    def put(self, name: str, new: Sequence[Part], also: Callable[[Connection], None] | None = None) -> list[str]:
        """The whole dataset. `also` joins the transaction."""
        with self._database.writing() as connection:
            replaced = _remove(connection, parts.c.name == name)
            connection.execute(insert(parts), [vars(part) for part in new])
            record(connection, "dataset.put", name, rows=sum(part.summary["rows"] for part in new))
            if also is not None:
                also(connection)
        return replaced

    def put_part(self, new: Part, check: Callable[[list[Part]], object]) -> tuple[list[Part], list[str]]:
        """Also returns the dataset as it now stands, which `check` may refuse."""
        with self._database.writing() as connection:
            replaced = _remove_numbered(connection, new.name, new.number)
            connection.execute(insert(parts).values(vars(new)))
            check(dataset := _fetch(connection, parts.c.name == new.name))
            record(connection, "dataset.put", new.name, part=new.number, rows=new.summary["rows"])
        return dataset, replaced

    def swap_parts(
        self,
        name: str,
        expected: Sequence[Part],
        old: Sequence[Part],
        new: Sequence[Part],
        counts: Mapping[str, int],
        also: AlsoCommit | None = None,
    ) -> list[str] | None:
        """Put `new` in the place of `old`, if the dataset still consists of those `expected`. If not, give None."""
        named = parts.c.name == name
        with self._database.writing() as connection:
            keys = connection.execute(select(parts.c.data_key).where(named)).scalars()
            if set(keys) != {part.data_key for part in expected}:
                return None
            replaced = _remove(connection, named & parts.c.number.in_([part.number for part in old]))
            if new:
                connection.execute(insert(parts), [vars(part) for part in new])
            if new or old:
                record(connection, "dataset.rows", name, **counts)
            if also is not None:
                also(connection, counts)
        return replaced

    def get(self, name: str) -> list[Part]:
        with self._database.reading() as connection:
            found = _fetch(connection, parts.c.name == name)
        if not found:
            raise _not_found(name)
        return found

    def has_file(self, key: str) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(parts.c.name).where(parts.c.data_key == key)).first() is not None

    def page(self, after: str, limit: int) -> list[list[Part]]:
        names = select(parts.c.name).where(parts.c.name > after).distinct().order_by(parts.c.name).limit(limit)
        with self._database.reading() as connection:
            found = _fetch(connection, parts.c.name.in_(names))
        return [list(dataset) for _, dataset in groupby(found, lambda part: part.name)]

    def remove(self, name: str, number: int | None = None) -> list[str]:
        """The whole dataset, or one part."""
        named = parts.c.name == name
        with self._database.writing() as connection:
            if keys := _remove(connection, named) if number is None else _remove_numbered(connection, name, number):
                record(connection, "dataset.delete", name, **({} if number is None else {"part": number}))
                return keys
        self.get(name)
        raise NotFoundError("part_not_found", f"Dataset {quoted(name)} has no part {number}.")


def _fetch(connection: Connection, condition: ColumnElement[bool]) -> list[Part]:
    rows = connection.execute(select(parts).where(condition)).mappings()
    return sorted((Part(**row) for row in rows), key=lambda part: (part.name, part.place))


def _remove_numbered(connection: Connection, name: str, number: int) -> list[str]:
    named = parts.c.name == name
    segments = [part.number for part in _fetch(connection, named & (parts.c.number < 0)) if part.place[0] == number]
    return _remove(connection, named & parts.c.number.in_([number, *segments]))


def _remove(connection: Connection, condition: ColumnElement[bool]) -> list[str]:
    return list(connection.execute(delete(parts).where(condition).returning(parts.c.data_key)).scalars())


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(
        "dataset_not_found", f"There is no dataset {quoted(name)}. A string in place of a table names one."
    )
