"""What every risk route does with its result: `strict`, `Idempotency-Key`, `output`, and the answer in its formats."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection

from betaline.errors import Notice
from betaline.operations.answers import Answer, Outline, refuse_warnings
from betaline.operations.jobs import Ticket
from betaline.operations.risk.inputs import Inputs
from betaline.operations.risk.output import Receipts, outputs_of, store_output
from betaline.operations.services import Services
from betaline.schemas.common import TableRequest
from betaline.schemas.risk import PortfolioRequest, RiskRequest
from betaline.store.request_keys import OvertakenError, RequestKey
from betaline.tables.context import Reading
from betaline.tables.writing import ResultTable, Values

_HASHED_ROWS = 32
_TABLES = (
    "prices",
    "returns",
    "market_prices",
    "market_returns",
    "factors",
    "risk_free",
    "holdings",
    "benchmark",
    "scenarios",
    "splits",
    "fx",
)


@dataclass(frozen=True)
class RiskResult:
    """`figures` are the parts of the document. The one that `main` names is a `ResultTable`."""

    kind: str
    main: str
    figures: dict[str, Any]
    inputs: Inputs
    conventions: dict[str, object]
    readings: Mapping[str, Reading]
    notices: Sequence[Notice]
    html: Callable[[], str] | None = None
    other_inputs: object = None  # whatever else was read from tables, as plain values
    window: Mapping[str, Values] = field(default_factory=dict)  # columns that a stored table gains, if it has no dates
    stored: Mapping[str, Any] | None = None  # what `output` chooses from, where that is not `figures`


def deliver(
    services: Services, request: RiskRequest, result: RiskResult, idempotency_key: str | None, ticket: Ticket | None
) -> Answer:
    """A job's `ticket` is ended in the transaction that stores the `output` and the key, so all of them or none is.

    A retry is computed again, as the same values give the same result, but it stores nothing.
    """
    if request.strict:
        refuse_warnings(result.notices, "result", request.allow)
    answer = _answer(result, {})
    key = _request_key(services, request, result, idempotency_key)
    if key is None and ticket is None and request.output is None:
        return answer
    database = services.store.database
    with database.reading() as connection:
        earlier = None if key is None else key.earlier(connection)
    receipt = earlier or {}  # what the document gains

    with nullcontext() if ticket is None else ticket.keeping(answer) as end_job:

        def conclude(connection: Connection, stored: Receipts | None = None) -> None:
            if stored is not None:
                receipt["output"] = stored if isinstance(request.output, dict) else stored[result.main]
            if key is not None and earlier is None:
                key.record(connection, receipt)
            if end_job is not None:
                end_job(connection, receipt)

        try:
            if request.output is not None and earlier is None:
                datasets = request.output if isinstance(request.output, dict) else {result.main: request.output}
                outputs = outputs_of(datasets, result.stored or result.figures, result.window or _span(result))
                store_output(services, outputs, isinstance(request, PortfolioRequest), conclude)
            else:
                with database.writing() as connection:
                    conclude(connection)
        except OvertakenError as overtaken:
            receipt = earlier = overtaken.recorded
            with database.writing() as connection:
                conclude(connection)
    return replace(_answer(result, receipt), replayed=earlier is not None)


def _span(result: RiskResult) -> Mapping[str, Values]:
    """The first and the last date of a main table that has a row for each."""
    dates = (result.stored or result.figures)[result.main].columns.get("date")
    return {} if dates is None else {"start": dates[:1], "end": dates[-1:]}


def _answer(result: RiskResult, receipt: dict[str, Any]) -> Answer:
    facts = {"conventions": result.conventions, "warnings": result.notices}
    metadata = {name: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY) for name, value in facts.items()}
    table = ResultTable(result.figures[result.main].columns, metadata)
    document: dict[str, Any] = {
        "conventions": result.conventions,
        "reading": result.readings,
        "warnings": result.notices,
    }
    document |= result.figures | {result.main: table} | receipt
    outline = partial(Outline.of_records, document, result.main)
    return Answer(lambda: dict(document), lambda: table, result.notices, html=result.html, outline=outline)


def _request_key(services: Services, request: RiskRequest, result: RiskResult, key: str | None) -> RequestKey | None:
    if key is None:
        return None
    seconds = services.settings.job_result_seconds
    dataset = min(request.output.values()) if isinstance(request.output, dict) else request.output or ""
    return RequestKey(services.store.database, f"{result.kind} {dataset}", key, _fingerprint(request, result), seconds)


def _fingerprint(request: RiskRequest, result: RiskResult) -> str:
    """A digest of the options and of the values that were read, which does not depend on how they were sent."""
    fields = request.model_dump(exclude={*_TABLES, *TableRequest.model_fields}, exclude_defaults=True)
    digest = hashlib.sha256(orjson.dumps([fields, result.other_inputs], option=orjson.OPT_SORT_KEYS))
    inputs = result.inputs
    for series in (*inputs.assets, inputs.market, *([inputs.rate.series] if inputs.rate else ())):
        digest.update(orjson.dumps([series.names, series.are_prices, series.days.tolist()]))
        for start in range(0, len(series.values), _HASHED_ROWS):
            values = series.values[start : start + _HASHED_ROWS]
            digest.update(np.ascontiguousarray(np.where(np.isnan(values), np.nan, values)).data)  # one kind of NaN
    return digest.hexdigest()
