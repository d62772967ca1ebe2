"""Jobs. The process that runs one keeps renewing its lease; a job whose lease runs out has failed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal
from uuid import uuid4

from sqlalchemy import Connection, Select, Update, delete, insert, select, update

from betaline.errors import ConflictError, NotFoundError, quoted
from betaline.store.database import Database, timestamp
from betaline.store.schema import jobs

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

UNFINISHED = ("queued", "running")
REQUEST_KEY = "request_key"  # the kind of the rows that are no jobs, but Idempotency-Keys
INTERRUPTED = {
    "title": "Service Unavailable",
    "status": 503,
    "detail": "The server that ran this job stopped before it was done, and nothing was stored. Send it again.",
    "code": "job_interrupted",
    "errors": [],
}


def cancelled() -> ConflictError:
    return ConflictError("job_cancelled", "The job was cancelled, and nothing was stored.")


@dataclass(frozen=True)
class Job:
    """`outcome` is a failed job's problem document, or what a successful one's result is made from.

    Until the job ends, it says whether the request asked to store its result.
    """

    id: str
    kind: str
    state: State
    progress: float
    created_at: str
    expires: float
    outcome: dict[str, Any]
    finished_at: str | None = None
    table_key: str | None = None
    page_key: str | None = None


@dataclass(frozen=True)
class Jobs:
    _database: Database
    _lease_seconds: float
    _result_seconds: float

    def add(self, kind: str, *, stores: bool = False) -> Job:
        with self._database.writing() as connection:
            job = Job(uuid4().hex, kind, "queued", 0, timestamp(), self._lease(connection), {"stores": stores})
            connection.execute(insert(jobs).values(asdict(job)))
        return job

    def get(self, job_id: str) -> Job:
        with self._database.reading() as connection:
            row = connection.execute(_real_jobs().where(jobs.c.id == job_id)).mappings().first()
            expired = row is not None and row["expires"] < self._database.clock(connection)
        if row is None or (expired and row["state"] not in UNFINISHED):
            raise NotFoundError("job_not_found", f"There is no job {quoted(job_id)}. Its result may have expired.")
        if not expired:
            return Job(**row)
        self._fail_lost()
        return self.get(job_id)

    def page(self, before: tuple[str, str] | None, limit: int, *, state: str | None, kind: str | None) -> list[Job]:
        """The newest first, from `before`, which is a time of creation and an id."""
        query = _real_jobs().order_by(jobs.c.created_at.desc(), jobs.c.id.desc()).limit(limit)
        for column, wanted in ((jobs.c.state, state), (jobs.c.kind, kind)):
            query = query if wanted is None else query.where(column == wanted)
        if before is not None:
            created_at, job_id = before
            is_tied = (jobs.c.created_at == created_at) & (jobs.c.id < job_id)
            query = query.where((jobs.c.created_at < created_at) | is_tied)
        with self._database.reading() as connection:
            expired = jobs.c.expires < self._database.clock(connection)
            lost = select(jobs.c.id).where(expired, jobs.c.state.in_(UNFINISHED)).limit(1)
            if connection.execute(lost).first() is None:
                return [Job(**row) for row in connection.execute(query.where(~expired)).mappings()]
        self._fail_lost()
        return self.page(before, limit, state=state, kind=kind)

    def with_tables(self) -> list[Job]:
        with self._database.reading() as connection:
            return [
                Job(**row) for row in connection.execute(select(jobs).where(jobs.c.table_key.is_not(None))).mappings()
            ]

    def start(self, job_id: str) -> bool:
        """False if it has been cancelled, or given up for lost."""
        with self._database.writing() as connection:
            waiting = update(jobs).where(jobs.c.id == job_id, jobs.c.state == "queued")
            return bool(connection.execute(waiting.values(state="running")).rowcount)

    def renew(self, progress: Mapping[str, float]) -> list[str]:
        """Record the progress of these jobs. Returns those that have been ended meanwhile."""
        with self._database.writing() as connection:
            lease = self._lease(connection)
            return [
                job_id
                for job_id, share in progress.items()
                if not connection.execute(_unfinished(job_id).values(progress=share, expires=lease)).rowcount
            ]

    def succeed(self, connection: Connection, job_id: str, outcome: dict[str, Any], **keys: str | None) -> None:
        """In the transaction that stores the job's work, which a job that has already ended thus rolls back."""
        ending = self._ending(connection, "succeeded", outcome)
        if not connection.execute(_unfinished(job_id).values(progress=1, **ending, **keys)).rowcount:
            raise cancelled()

    def end(self, job_id: str, state: Literal["failed", "cancelled"], problem: dict[str, Any]) -> None:
        """A job that has already ended stays as it is."""
        with self._database.writing() as connection:
            connection.execute(_unfinished(job_id).values(self._ending(connection, state, problem)))

    def forget_expired(self) -> list[str | None]:
        """Returns the keys of their files."""
        with self._database.reading() as connection:
            expired = jobs.c.expires < self._database.clock(connection)
            if connection.execute(select(jobs.c.id).where(expired).limit(1)).first() is None:
                return []
        self._fail_lost()
        with self._database.writing() as connection:
            forgotten = delete(jobs).where(expired, jobs.c.state.not_in(UNFINISHED))
            return [
                key for row in connection.execute(forgotten.returning(jobs.c.table_key, jobs.c.page_key)) for key in row
            ]

    def _fail_lost(self) -> None:
        with self._database.writing() as connection:
            lost = update(jobs).where(jobs.c.state.in_(UNFINISHED), jobs.c.expires < self._database.clock(connection))
            connection.execute(lost.values(self._ending(connection, "failed", INTERRUPTED)))

    def _lease(self, connection: Connection) -> float:
        return self._database.clock(connection) + self._lease_seconds

    def _ending(self, connection: Connection, state: State, outcome: dict[str, Any]) -> dict[str, Any]:
        now = self._database.clock(connection)
        return {
            "state": state,
            "outcome": outcome,
            "finished_at": timestamp(now),
            "expires": now + self._result_seconds,
        }


def _real_jobs() -> Select[Any]:
    return select(jobs).where(jobs.c.kind != REQUEST_KEY)


def _unfinished(job_id: str) -> Update:
    return update(jobs).where(jobs.c.id == job_id, jobs.c.state.in_(UNFINISHED))
