"""What a job leaves behind, and how callers see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from sqlalchemy import Connection

from betaline.errors import ConflictError, Notice
from betaline.operations.answers import Answer, Outline, check_result_size
from betaline.operations.descriptions import model_answer
from betaline.operations.services import Services
from betaline.schemas.jobs import JobsQuery
from betaline.store import Store
from betaline.store.database import timestamp
from betaline.store.jobs import UNFINISHED, Job
from betaline.tables.writing import ResultTable


@dataclass(frozen=True)
class Ticket:
    """A running job's right to end itself. `chosen` is the format that its request asked for."""

    store: Store
    job_id: str
    chosen: str

    def succeed(self, connection: Connection, outcome: dict[str, Any], **keys: str | None) -> None:
        plain = orjson.loads(orjson.dumps(outcome | {"format": self.chosen}, option=orjson.OPT_SERIALIZE_NUMPY))
        self.store.jobs.succeed(connection, self.job_id, plain, **keys)

    def succeed_alone(self, outcome: dict[str, Any], **keys: str | None) -> None:
        with self.store.database.writing() as connection:
            self.succeed(connection, outcome, **keys)

    @contextmanager
    def keeping(self, answer: Answer) -> Iterator[Callable[[Connection, dict[str, Any]], None]]:
        """Write the answer's files, and give the function that ends the job, with any additions to the document.

        The table is kept apart, to be fetched in any format. A page is drawn only if it was asked for.
        """
        store = self.store
        document = answer.document()
        field = next(name for name, value in document.items() if isinstance(value, ResultTable))
        table = document.pop(field)
        table_key = store.new_key("results")
        page_key = store.new_key("results", "html") if self.chosen == "html" else None

        def succeed(connection: Connection, additions: dict[str, Any]) -> None:
            outcome = {"document": document | additions, "table": field, "cells": table.rows * len(table.columns)}
            self.succeed(connection, outcome, table_key=table_key, page_key=page_key)

        with store.staging(table_key, page_key):
            with store.files.writing(table_key) as path:
                table.write_parquet(path)
            if page_key is not None and answer.html is not None:
                with store.files.writing(page_key) as path:
                    path.write_bytes(answer.html().encode())
            yield succeed


def list_jobs(services: Services, query: JobsQuery) -> dict[str, Any]:
    """The newest first. A cursor is the time at which the page's last job was made, and its id."""
    created_at, _, job_id = (query.cursor or "").partition("_")
    before = (created_at, job_id) if query.cursor else None
    found = services.store.jobs.page(before, query.limit + 1, state=query.state, kind=query.kind)
    shown = found[: query.limit]
    cursor = f"{shown[-1].created_at}_{shown[-1].id}" if len(found) > len(shown) else None
    return {"items": [describe_job(job) for job in shown], "next_cursor": cursor}


def describe_job(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "state": job.state,
        "progress": round(job.progress, 3),
        "created_at": job.created_at,
        "finished_at": job.finished_at,
        "expires_at": None if job.state in UNFINISHED else timestamp(job.expires),
        "model": job.outcome.get("model"),
        "error": job.outcome if job.state == "failed" else None,
    }


def result_formats(job: Job) -> list[str]:
    tables = ["csv", "arrow", "parquet"] * ("model" in job.outcome or job.table_key is not None)
    return ["json", *tables, *["text"] * ("model" in job.outcome), *["html"] * (job.page_key is not None)]


def job_result(services: Services, job: Job, chosen: str) -> Answer:
    """The result of a job that has succeeded."""
    outcome, files = job.outcome, services.store.files
    if "model" in outcome:
        return model_answer(services.load(outcome["model"]))
    document = outcome["document"]
    if job.table_key is None:
        return Answer(lambda: document)
    check_result_size(outcome["cells"], services.settings, as_json=chosen == "json")
    notices = [Notice(**notice) for notice in document["warnings"]]
    with suppress(OSError, ValueError):
        if chosen == "html" and job.page_key is not None:
            with files.open(job.page_key) as file:
                return Answer(dict, notices=notices, html=file.read().decode)
        with files.open(job.table_key) as file:
            table = ResultTable.from_parquet(file)
        whole = document | {outcome["table"]: table}
        outline = partial(Outline.of_records, whole, outcome["table"])
        return Answer(lambda: whole, lambda: table, notices, outline=outline)
    services.store.jobs.get(job.id)  # it may just have expired
    raise ConflictError("result_damaged", "The job's result cannot be read. Send the request again.")
