"""What the store holds, newest first, for a person to search and page through. Only the registry is read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Select, func, select

from betaline.store.database import Database
from betaline.store.jobs import REQUEST_KEY, UNFINISHED
from betaline.store.schema import aliases, jobs, parts, versions

_SEARCHED_IN_SUMMARY = ("family", "formula", "description", "tags")


@dataclass(frozen=True)
class Listings:
    """A search keeps what holds every one of `words`, in any case.

    It is done here and not in SQL, where the two databases fold case differently and PostgreSQL cannot look into JSON
    that holds a NUL.
    """

    _database: Database

    def model_names(self, words: Sequence[str]) -> list[str]:
        latest = select(versions.c.name, func.max(versions.c.version).label("version")).group_by(versions.c.name)
        newest = latest.subquery()
        query = (
            select(versions.c.name)
            .join(newest, (versions.c.name == newest.c.name) & (versions.c.version == newest.c.version))
            .order_by(versions.c.created_at.desc(), versions.c.name)
        )
        with self._database.reading() as connection:
            if not words:
                return list(connection.execute(query).scalars())
            named: dict[str, list[str]] = {}
            for name, alias in connection.execute(select(aliases.c.name, aliases.c.alias)):
                named.setdefault(name, []).append(f"{name}@{alias}")
            if any("@" in word for word in words):
                for name, number in connection.execute(select(versions.c.name, versions.c.version)):
                    named.setdefault(name, []).append(f"{name}@{number}")
            return [
                name
                for name, summary in connection.execute(query.add_columns(versions.c.summary))
                if _holds(words, [name, named.get(name), *map(summary.get, _SEARCHED_IN_SUMMARY)])
            ]

    def aliases_of(self, name: str) -> dict[str, int]:
        query = select(aliases.c.alias, aliases.c.version).where(aliases.c.name == name).order_by(aliases.c.alias)
        return dict(self._rows(query))

    def kept_by_version(self, name: str) -> dict[int, bool]:
        """Whether each version has kept its training rows."""
        query = select(versions.c.version, versions.c.data_key).where(versions.c.name == name)
        return {number: key is not None for number, key in self._rows(query.order_by(versions.c.version.desc()))}

    def dataset_names(self, words: Sequence[str]) -> list[str]:
        query = select(parts.c.name).group_by(parts.c.name).order_by(func.max(parts.c.created_at).desc(), parts.c.name)
        return [name for (name,) in self._rows(query) if _holds(words, name)]

    def datasets_whose_columns(self, suit: Callable[[list[str]], bool], limit: int) -> list[str]:
        """Each is judged by its newest part."""
        query = select(parts.c.name, parts.c.summary).order_by(parts.c.created_at.desc(), parts.c.name)

        def suitable(rows: Iterator[Any]) -> Iterator[str]:
            seen = set()
            for name, summary in rows:
                if name not in seen and suit([column["name"] for column in summary["columns"]]):
                    yield name
                seen.add(name)

        with self._database.reading() as connection, connection.execute(query) as rows:
            return list(islice(suitable(iter(rows)), limit))

    def job_ids(self, words: Sequence[str]) -> list[str]:
        """Those under way, and those whose results are still kept."""
        with self._database.reading() as connection:
            is_current = (jobs.c.expires >= self._database.clock(connection)) | jobs.c.state.in_(UNFINISHED)
            query = select(jobs.c.id).where(jobs.c.kind != REQUEST_KEY, is_current)
            query = query.order_by(jobs.c.created_at.desc(), jobs.c.id.desc())
            if not words:
                return list(connection.execute(query).scalars())
            rows = connection.execute(query.add_columns(jobs.c.kind, jobs.c.state, jobs.c.outcome))
            return [
                job_id
                for job_id, kind, state, outcome in rows
                if _holds(words, [job_id, kind, state, outcome.get("code"), *stored_by(outcome).values()])
            ]

    def _rows(self, query: Select[Any]) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query).all()


def stored_by(outcome: dict[str, Any]) -> dict[str, str | None]:
    """The version that a job fitted, and the dataset that it scored into."""
    return {"model": outcome.get("model"), "dataset": outcome.get("document", {}).get("name")}


def _holds(words: Sequence[str], value: object) -> bool:
    text = _as_text(value).casefold()
    return all(word.casefold() in text for word in words)


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return _as_text([*value, *value.values()])
    return " ".join(map(_as_text, value)) if isinstance(value, list) else str(value or "")
