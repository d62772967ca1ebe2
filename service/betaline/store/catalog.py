"""Stored datasets, by name. Each is one or more parts."""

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
    name: str
    number: int
    summary: dict[str, Any]
    data_key: str
    created_at: str = field(default_factory=timestamp)


def dataset_sha256(dataset: Sequence[Part]) -> str:
    """Differs if the file of any part does, or the way in which it is read."""
    contents = [(part.summary["sha256"], part.summary["layout"]) for part in dataset]
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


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
            replaced = _remove(connection, (parts.c.name == new.name) & (parts.c.number == new.number))
            connection.execute(insert(parts).values(vars(new)))
            check(dataset := _fetch(connection, parts.c.name == new.name))
            record(connection, "dataset.put", new.name, part=new.number, rows=new.summary["rows"])
        return dataset, replaced

    def swap_parts(
        self,
        name: str,
        expected: Sequence[Part],
        new: Sequence[Part],
        counts: Mapping[str, int],
        also: AlsoCommit | None = None,
    ) -> list[str] | None:
        """Add or replace parts, if the dataset still consists of those `expected`. If it does not, give None."""
        named = parts.c.name == name
        with self._database.writing() as connection:
            keys = connection.execute(select(parts.c.data_key).where(named).order_by(parts.c.number)).scalars()
            if list(keys) != [part.data_key for part in expected]:
                return None
            replaced = _remove(connection, named & parts.c.number.in_([part.number for part in new]))
            if new:
                connection.execute(insert(parts), [vars(part) for part in new])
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

    def page(self, after: str, limit: int) -> list[list[Part]]:
        names = select(parts.c.name).where(parts.c.name > after).distinct().order_by(parts.c.name).limit(limit)
        with self._database.reading() as connection:
            found = _fetch(connection, parts.c.name.in_(names))
        return [list(dataset) for _, dataset in groupby(found, lambda part: part.name)]

    def remove(self, name: str, number: int | None = None) -> list[str]:
        """The whole dataset, or one part."""
        named = parts.c.name == name
        with self._database.writing() as connection:
            if keys := _remove(connection, named if number is None else named & (parts.c.number == number)):
                record(connection, "dataset.delete", name, **({} if number is None else {"part": number}))
                return keys
        self.get(name)
        raise NotFoundError("part_not_found", f"Dataset {quoted(name)} has no part {number}.")


def _fetch(connection: Connection, condition: ColumnElement[bool]) -> list[Part]:
    query = select(parts).where(condition).order_by(parts.c.name, parts.c.number)
    return [Part(**row) for row in connection.execute(query).mappings()]


def _remove(connection: Connection, condition: ColumnElement[bool]) -> list[str]:
    return list(connection.execute(delete(parts).where(condition).returning(parts.c.data_key)).scalars())


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(
        "dataset_not_found", f"There is no dataset {quoted(name)}. A string in place of a table names one."
    )
