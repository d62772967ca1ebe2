"""Versions and aliases. A version's model never changes, and its number is never used again."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from betaline.errors import ConflictError, NotFoundError, listing, quoted
from betaline.store.audit import record
from betaline.store.database import Database, timestamp
from betaline.store.schema import aliases, models, parts, versions
from betaline.store.served import Recording, recording_of, remove_record

LATEST = "latest"
MANIFEST_SUFFIX = "json"  # of the `data_key` of a version whose rows lie in a dataset's files
SHARED_FILES = "shared_files"  # in the summary of such a version
ROW_COUNTS = "row_counts"  # in that of a version whose dropped rows have been erased


@dataclass(frozen=True)
class NewVersion:
    name: str
    summary: dict[str, Any]
    artifact_key: str
    artifact_sha256: str
    data_key: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None

    @property
    def shared_files(self) -> dict[str, str]:
        """The SHA-256 of each file that its kept rows need, by key. Empty unless it shares a dataset's."""
        return dict(self.summary.get(SHARED_FILES, {}))


@dataclass(frozen=True, kw_only=True)
class Version(NewVersion):
    version: int
    created_at: str
    aliases: tuple[str, ...] = ()
    recording: Recording | None = None  # its name's setting, which only `resolve` looks up

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"


@dataclass(frozen=True)
class KeptFiles:
    """`key` is that of a copy of a version's rows or, where they lie in `shared_files`, of a manifest."""

    key: str
    shared_files: dict[str, str]
    row_counts: dict[str, Any] | None = None


class FilesGoneError(Exception):
    """The registry has let go of files that a new version was to share, so they may be deleted at any moment."""


def shared_files(connection: Connection) -> set[str]:
    query = select(versions.c.summary).where(versions.c.data_key.endswith(f".{MANIFEST_SUFFIX}"))
    return {key for summary in connection.execute(query).scalars() for key in summary[SHARED_FILES]}


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, new: NewVersion, action: str, also: Callable[[Connection, Version], None] | None = None) -> Version:
        """The next version of a name; or the earlier one that has the same idempotency key.

        `action` goes in the audit trail, and `also` joins the transaction.
        """
        with self._database.writing() as connection:
            version = _replayed(connection, new.name, new.idempotency_key, new.fingerprint)
            if version is None:
                _require_shareable(connection, new)
                version = _insert(connection, new)
                record(connection, action, new.name, version=version.version, family=new.summary["family"])
            if also is not None:
                also(connection, version)
            return version

    def replayed(self, name: str, idempotency_key: str | None, fingerprint: str) -> Version | None:
        with self._database.reading() as connection:
            return _replayed(connection, name, idempotency_key, fingerprint)

    def resolve(self, ref: str) -> Version:
        with self._database.reading() as connection:
            version = _resolve(connection, ref)
            return replace(version, recording=recording_of(connection, version.name))

    def latest_versions(self, after: str, limit: int) -> list[Version]:
        newer = versions.alias()
        latest = select(func.max(newer.c.version)).where(newer.c.name == versions.c.name).scalar_subquery()
        query = select(versions).where(versions.c.name > after, versions.c.version == latest)
        with self._database.reading() as connection:
            return _fetch(connection, query.order_by(versions.c.name).limit(limit))

    def versions_of(self, name: str, after: int, limit: int) -> list[Version]:
        query = select(versions).where(versions.c.name == name, versions.c.version > after)
        with self._database.reading() as connection:
            _resolve(connection, f"{name}@{LATEST}")
            return _fetch(connection, query.order_by(versions.c.version).limit(limit))

    def every_version(self) -> list[Version]:
        with self._database.reading() as connection:
            rows = connection.execute(select(versions).order_by(versions.c.name, versions.c.version)).mappings()
            return [Version(**row) for row in rows]

    def with_kept_rows(self) -> list[Version]:
        with self._database.reading() as connection:
            rows = connection.execute(select(versions).where(versions.c.data_key.is_not(None))).mappings()
            return [Version(**row) for row in rows]

    def swap_kept_rows(self, changes: Iterable[tuple[Version, KeptFiles]]) -> set[str]:
        """Of each version that still exists, and has the rows that it had. Returns the files that those let go of."""
        freed: set[str] = set()
        with self._database.writing() as connection:
            for version, kept in changes:
                facts = {SHARED_FILES: kept.shared_files, ROW_COUNTS: kept.row_counts}
                summary = version.summary | {name: fact for name, fact in facts.items() if fact}
                unchanged = (versions.c.name == version.name) & (versions.c.data_key == version.data_key)
                change = update(versions).where(unchanged).values(data_key=kept.key, summary=summary)
                if connection.execute(change).rowcount:
                    freed |= {str(version.data_key), *version.shared_files} - kept.shared_files.keys()
        return freed

    def artifact_keys(self) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.execute(select(versions.c.artifact_key)).scalars())

    def numbers_of(self, name: str) -> list[int]:
        query = select(versions.c.version).where(versions.c.name == name).order_by(versions.c.version)
        with self._database.reading() as connection:
            return list(connection.execute(query).scalars())

    def remove(self, ref: str, *, every_version: bool) -> tuple[list[Version], list[str] | None]:
        """Returns the versions and, if none of the name is left, the keys of the files of what it served."""
        with self._database.writing() as connection:
            doomed = [_resolve(connection, ref)]
            condition = versions.c.name == doomed[0].name
            if every_version:
                doomed = _fetch(connection, select(versions).where(condition))
            else:
                condition &= versions.c.version == doomed[0].version
            if holders := [alias for version in doomed for alias in version.aliases]:
                detail = f"{quoted(ref)} is in use as {listing(holders)}. Move or delete the alias first."
                raise ConflictError("alias_in_use", detail)
            connection.execute(delete(versions).where(condition))
            record(connection, "model.delete", doomed[0].name, versions=sorted(each.version for each in doomed))
            name = doomed[0].name
            is_left = connection.execute(select(versions.c.name).where(versions.c.name == name).limit(1)).first()
            return doomed, None if is_left else remove_record(connection, name)

    def set_alias(self, name: str, alias: str, version: int, replaces: int | None = None) -> int | None:
        """Returns the version that the alias pointed at before, which must be `replaces` if that is given: 0 for none.

        Writers take turns, so of several that replace the same version only the first succeeds.
        """
        this = (aliases.c.name == name) & (aliases.c.alias == alias)
        with self._database.writing() as connection:
            _resolve(connection, f"{name}@{version}")
            previous: int | None = connection.execute(delete(aliases).where(this).returning(aliases.c.version)).scalar()
            if replaces is not None and replaces != (previous or 0):
                raise _moved(f"{name}@{alias}", previous, replaces)
            connection.execute(insert(aliases).values(name=name, alias=alias, version=version))
            record(connection, "alias.set", name, alias=alias, version=version, previous_version=previous)
            return previous

    def remove_alias(self, name: str, alias: str) -> None:
        this = (aliases.c.name == name) & (aliases.c.alias == alias)
        with self._database.writing() as connection:
            previous = connection.execute(delete(aliases).where(this).returning(aliases.c.version)).scalar()
            if previous is None:
                _resolve(connection, f"{name}@{LATEST}")
                raise NotFoundError("alias_not_found", f"Model {quoted(name)} has no alias {quoted(alias)}.")
            record(connection, "alias.delete", name, alias=alias, previous_version=previous)


def _moved(ref: str, found: int | None, expected: int) -> ConflictError:
    actual = "does not exist" if found is None else f"points at version {found}"
    wanted = f"version {expected}" if expected else "no such alias"
    return ConflictError("alias_moved", f"{ref} {actual}, but `replaces` expects {wanted}. Nothing was changed.")


def _require_shareable(connection: Connection, new: NewVersion) -> None:
    """Writers take turns, so a file that the registry has once let go of is never named again."""
    if wanted := new.shared_files.keys() - {new.data_key}:
        in_datasets = set(connection.execute(select(parts.c.data_key)).scalars())
        if not wanted <= in_datasets:
            raise FilesGoneError


def _insert(connection: Connection, new: NewVersion) -> Version:
    bump = update(models).where(models.c.name == new.name).values(last_version=models.c.last_version + 1)
    number = connection.execute(bump.returning(models.c.last_version)).scalar()
    if number is None:
        number = 1
        connection.execute(insert(models).values(name=new.name, last_version=number))
    values: dict[str, Any] = asdict(new) | {"version": number, "created_at": timestamp()}
    connection.execute(insert(versions).values(values))
    return Version(**values)


def _fetch(connection: Connection, query: Select[Any]) -> list[Version]:
    rows = connection.execute(query).mappings().all()
    pointers = select(aliases).where(aliases.c.name.in_({row["name"] for row in rows})).order_by(aliases.c.alias)
    named: dict[tuple[str, int], list[str]] = {}
    for name, alias, version in connection.execute(pointers):
        named.setdefault((name, version), []).append(alias)
    return [Version(**row, aliases=tuple(named.get((row["name"], row["version"]), ()))) for row in rows]


def _resolve(connection: Connection, ref: str) -> Version:
    name, at, selector = ref.partition("@")
    every = select(versions).where(versions.c.name == name).order_by(versions.c.version.desc()).limit(1)
    numbered = selector.isascii() and selector.isdigit() and len(selector) < 10
    if not at or selector == LATEST:
        query = every
    elif numbered:
        query = every.where(versions.c.version == int(selector))
    else:
        target = select(aliases.c.version).where(aliases.c.name == name, aliases.c.alias == selector)
        query = every.where(versions.c.version == target.scalar_subquery())
    if found := _fetch(connection, query):
        return found[0]
    if connection.execute(every).first() is None:
        raise NotFoundError("model_not_found", f"There is no model {quoted(name)}.")
    code, kind = ("version_not_found", "version") if numbered else ("alias_not_found", "alias")
    raise NotFoundError(code, f"Model {quoted(name)} has no {kind} {quoted(selector)}.")


def _replayed(connection: Connection, name: str, key: str | None, fingerprint: str | None) -> Version | None:
    if key is None:
        return None
    found = _fetch(connection, select(versions).where(versions.c.name == name, versions.c.idempotency_key == key))
    if found and found[0].fingerprint != fingerprint:
        detail = f"This Idempotency-Key made {found[0].ref} from a different request. Use a new key."
        raise ConflictError("idempotency_key_reused", detail)
    return found[0] if found else None
