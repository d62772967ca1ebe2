"""Correlations between columns, and of a column with its own past."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from betaline.datasets.rows import Sent, open_rows
from betaline.engine.diagnostics import autocorrelation
from betaline.engine.diagnostics.correlations import (
    Correlation,
    correlate,
    correlate_scores,
    partial_correlations,
    unit_scores,
)
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.significance import critical_value
from betaline.errors import InvalidInputError, Notice, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.diagnose import table_of
from betaline.operations.models.ordering import in_time_order
from betaline.operations.services import Services
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each, thread_count
from betaline.schemas.diagnostics import AutocorrelationsRequest, CorrelationsRequest
from betaline.tables.table import Table, is_unnamed
from betaline.tables.writing import ResultTable

MAX_COLUMNS = 300

_WORKING_COLUMNS = 8


def _numeric_names(table: Table) -> list[str]:
    def holds_numbers(name: str) -> bool:
        try:
            return table.column(name).holds_numbers()
        except InvalidInputError:
            return False

    return [name for name in table.names if not is_unnamed(name) and holds_numbers(name)]


@np.errstate(all="ignore")
def correlations(services: Services, request: CorrelationsRequest) -> Answer:
    if request.given and request.method != "partial":
        raise invalid("option_not_applicable", "`given` needs method=partial.", field="given")
    with open_rows(services, Sent(request)) as sent:
        table = sent.table
        given = list(dict.fromkeys(request.given or ()))
        table.require(request.columns or (), "columns")
        table.require(given, "given")
        held = {table.find(name) for name in given}
        names = list(dict.fromkeys(request.columns or (name for name in _numeric_names(table) if name not in held)))
        if not 2 <= len(names) <= MAX_COLUMNS - len(given) or held & set(map(table.find, names)):
            detail = f"Correlations need from 2 to {MAX_COLUMNS} numeric columns, none of them also in `given`."
            raise invalid("invalid_request", detail, field="columns")
        # Each thread takes a pair, with the columns that are held fixed.
        fixed = len(names) + len(given) if request.method == "partial" else 0
        reserve_memory("pairs", 8 * table.rows * (len(names) + thread_count() * (_WORKING_COLUMNS + 2 * fixed)))
        values = {name: table.column(name).numbers() for name in [*names, *given]}
    pairs = list(combinations(names, 2))
    scores = dict(zip(names, each(lambda name: unit_scores(values[name], request.method), names), strict=True))

    def controls(pair: tuple[str, str]) -> Floats:
        others = (
            [name for name in names if name not in pair]
            if request.method == "partial" and request.given is None
            else given
        )
        return np.array([values[name] for name in others]).reshape(len(others), table.rows)

    def of_pair(pair: tuple[str, str]) -> Correlation:
        if (x := scores[pair[0]]) is not None and (y := scores[pair[1]]) is not None:
            return correlate_scores(x, y)
        return correlate(values[pair[0]], values[pair[1]], controls(pair), request.method)

    holds_all_others = request.method == "partial" and request.given is None
    at_once = partial_correlations(np.array([values[name] for name in names])) if holds_all_others else None
    found = at_once or list(each(of_pair, pairs))
    columns = {
        "x": [x for x, _ in pairs],
        "y": [y for _, y in pairs],
        **table_of(found, "n", "estimate", "p_value").columns,
    }
    result = ResultTable(columns)
    notices = sent.notices
    if holed := [name for name, cells in values.items() if np.isnan(cells).any()]:
        notices.append(
            Notice("rows_dropped", f"{listing(holed)} have missing values. Each pair uses its complete rows: see n.")
        )
    notices += _undefined_correlations(pairs, found, is_partial=request.method == "partial")

    def html() -> str:
        from betaline.reports.correlation_pages import correlations_page

        return correlations_page(request.method, result, values, controls, notices)

    document = {"method": request.method, "given": request.given, "correlations": result}
    return Answer(
        lambda: document | {"reading": sent.readings, "warnings": notices}, lambda: result, notices, html=html
    )


def _undefined_correlations(
    pairs: list[tuple[str, str]], found: list[Correlation], *, is_partial: bool
) -> Iterator[Notice]:
    reasons = {
        "too_few_rows": "they have too few complete rows" + " for the columns held fixed" * is_partial,
        "constant_column": "a column does not vary on their rows" + " once the others are held fixed" * is_partial,
    }
    for code, reason in reasons.items():
        if lacking := [pair for pair, each in zip(pairs, found, strict=True) if each.undefined_because == code]:
            first = " and ".join(map(quoted, lacking[0]))
            yield Notice(code, f"{len(lacking)} pair(s) have no correlation, as {reason}. The first is {first}.")


@np.errstate(all="ignore")
def autocorrelations(services: Services, request: AutocorrelationsRequest) -> Answer:
    with open_rows(services, Sent(request)) as sent:
        table = sent.table
        table.require([request.column], "column")
        reserve_memory("spectrum", 2 * 8 * table.rows * _WORKING_COLUMNS)
        order = in_time_order(table, request.column, request.time)
        values = table.column(request.column).numbers()[order]
    notices = sent.notices
    present = np.flatnonzero(~np.isnan(values))
    if len(present) and len(gaps := present[0] + np.flatnonzero(np.isnan(values[present[0] : present[-1]]))):
        advice = "Leaving it out would shift every lag, so fill it or send one unbroken stretch."
        gaps = np.sort(order[gaps])
        raise table.context.cell_error("missing_value", request.column, gaps, lambda _: "the value is missing", advice)
    if len(present) < len(values):
        notices.append(
            Notice("rows_dropped", f"{len(values) - len(present)} missing value(s) at the ends were left out.")
        )
    detrend = "linear" if request.detrend is True else request.detrend or "none"
    series = _detrended(values[present], detrend, request.column)
    count = len(series)
    lags = request.lags or min(int(10 * np.log10(count)), count - 1)
    if lags >= count:
        raise invalid("too_few_rows", f"`lags` must be below the {count} values.", field="lags")
    acf = autocorrelation.autocorrelations(series / np.abs(series).max(), lags)
    pacf = autocorrelation.partial_autocorrelations(acf)
    result = ResultTable({"lag": np.arange(1, lags + 1), "acf": acf, "pacf": pacf})
    band = critical_value(request.confidence, np.inf) / count**0.5
    document: dict[str, Any] = {
        "column": request.column,
        "n": count,
        "detrend": detrend,
        "confidence": request.confidence,
        "bands": {"lower": -band, "upper": band},
        "order": autocorrelation.suggested_order(pacf, count),
    }

    def html() -> str:
        from betaline.reports.correlation_pages import autocorrelations_page

        return autocorrelations_page(document, series, result, notices)

    closing = {"autocorrelations": result, "reading": sent.readings, "warnings": notices}
    return Answer(lambda: document | closing, lambda: result, notices, html=html)


def _detrended(values: Floats, detrend: str, name: str) -> Floats:
    if len(values) < 4:
        raise invalid("too_few_rows", f"{quoted(name)} needs at least 4 values.", field="column", column=name)
    series = np.diff(values) if detrend == "difference" else values
    if detrend == "linear":
        time = np.arange(len(values)) - (len(values) - 1) / 2
        series = values - values.mean() - time * (time @ values / (time @ time))
    if not 1e-14 * np.abs(values).max() < np.ptp(series) < np.inf:
        when = " after detrending" if detrend != "none" and np.ptp(values) > 0 else ""
        raise invalid(
            "constant_column",
            f"{quoted(name)} does not vary{when}, so it has no autocorrelation.",
            field="column",
            column=name,
        )
    return series
