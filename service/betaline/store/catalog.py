"""Stored datasets, by name."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from betaline.errors import NotFoundError, quoted
from betaline.store.database import Database, now
from betaline.store.schema import datasets


@dataclass(frozen=True)
class Dataset:
    name: str
    created_at: str
    summary: dict[str, Any]
    data_key: str


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, summary: dict[str, Any], data_key: str) -> tuple[Dataset, str | None]:
        """The dataset, and the key of the file that it replaced."""
        dataset = Dataset(name, now(), summary, data_key)
        with self._database.writing() as connection:
            replaced = _remove(connection, name)
            connection.execute(insert(datasets).values(asdict(dataset)))
        return dataset, replaced

    def get(self, name: str) -> Dataset:
        with self._database.reading() as connection:
            row = connection.execute(select(datasets).where(datasets.c.name == name)).mappings().first()
        if row is None:
            raise _not_found(name)
        return Dataset(**row)

    def page(self, after: str, limit: int) -> list[Dataset]:
        query = select(datasets).where(datasets.c.name > after).order_by(datasets.c.name).limit(limit)
        with self._database.reading() as connection:
            return [Dataset(**row) for row in connection.execute(query).mappings()]

    def remove(self, name: str) -> str:
        """Returns the key of its file."""
        with self._database.writing() as connection:
            key = _remove(connection, name)
        if key is None:
            raise _not_found(name)
        return key


def _remove(connection: Connection, name: str) -> str | None:
    return connection.execute(delete(datasets).where(datasets.c.name == name).returning(datasets.c.data_key)).scalar()


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(
        "dataset_not_found", f"There is no dataset {quoted(name)}. A string in place of a table names one."
    )
