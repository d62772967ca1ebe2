"""Diagnostics and residuals."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from betaline.engine.diagnostics.anova import pseudo_r_squared, sums_of_squares
from betaline.engine.diagnostics.collinearity import HIGH_VIF
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.residuals import Residuals, compute_residuals
from betaline.engine.diagnostics.term_tests import drop_one_tests
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.operations.answers import Answer, Outline
from betaline.operations.descriptions import coefficients
from betaline.operations.diagnostics.subject import Subject, examine
from betaline.operations.services import Services
from betaline.reports import conventions
from betaline.schemas.diagnostics import DiagnosticsOptions, ResidualsOptions
from betaline.tables.writing import ResultTable, Values

_JSON_PAGE = 10_000


def table_of(rows: Sequence[object], *names: str) -> ResultTable:
    """A column for each of these attributes."""

    def column(name: str) -> Values:
        values = [getattr(row, name) for row in rows]
        return np.array(values) if values and all(isinstance(value, float) for value in values) else values

    return ResultTable({name: column(name) for name in names})


@np.errstate(all="ignore")
def diagnose(services: Services, ref: str, request: DiagnosticsOptions) -> Answer:
    subject = examine(services, ref, request)
    diagnosis = Diagnosis.of(subject.sample)
    figures = diagnostic_figures(subject, diagnosis)
    stated = conventions.of_diagnostics(subject.sample, [test.name for test in diagnosis.tests])
    return Answer(
        lambda: subject.document(figures, stated),
        lambda: figures[request.table],
        subject.notices,
        subject.stored.version.ref,
    )


def diagnostic_figures(subject: Subject, diagnosis: Diagnosis) -> dict[str, Any]:
    sample = subject.sample
    found = diagnosis.collinearity
    unusual = diagnosis.unusual
    names = [name for name, _ in sample.model.encoding.summands]
    first = int(sample.model.encoding.intercept)
    squares = sums_of_squares(sample) if sample.has_additive_errors else {}
    pseudo = None
    if not sample.has_additive_errors:
        sample.unavailable["anova, r_squared"] = "Sums of squares belong to linear models. See pseudo_r_squared."
        deviance = diagnosis.residuals.deviance
        pseudo = None if deviance is None else pseudo_r_squared(sample, float(deviance @ deviance))
    if np.isinf(found.condition_number):
        sample.unavailable["condition_number"] = "It is infinite, as are some VIFs: columns depend on others."
    rows = _residual_columns(subject, diagnosis.residuals)
    terms = drop_one_tests(sample)
    return {
        "findings": table_of(diagnosis.findings, "code", "message"),
        "anova": {name: squares.get(name) for name in ("sst", "ssr", "sse")},
        "r_squared": squares.get("r_squared"),
        "pseudo_r_squared": pseudo,
        "coefficients": coefficients(sample.model),
        "condition_number": found.condition_number,
        "vif": ResultTable(
            {
                "term": names[first:],
                "vif": found.vif[first:],
                "tolerance": 1 / found.vif[first:],
                "flagged": found.vif[first:] > HIGH_VIF,
            }
        ),
        "correlated_pairs": [
            {"x": names[pair.first], "y": names[pair.second], "correlation": pair.correlation} for pair in found.pairs
        ],
        "tests": table_of(diagnosis.tests, "name", "statistic", "p_value", "df"),
        "terms": table_of(terms, "term", "test", "df", "statistic", "p_value", "partial_r_squared"),
        "influential": ResultTable(
            {name: values[unusual.positions] for name, values in rows.items()} | {"kind": unusual.kinds}
        ),
    }


def _residual_columns(subject: Subject, residuals: Residuals) -> dict[str, Floats | Ints]:
    figures = {each.name: getattr(residuals, each.name) for each in fields(Residuals)}
    return {"row": subject.sample.row_numbers} | {
        name: values for name, values in figures.items() if values is not None
    }


@np.errstate(all="ignore")
def list_residuals(services: Services, ref: str, request: ResidualsOptions) -> Answer:
    """A cursor is the number of the last row seen."""
    subject = examine(services, ref, request)
    numbers = subject.sample.row_numbers
    table = ResultTable(_residual_columns(subject, compute_residuals(subject.sample)))
    start = int(np.searchsorted(numbers, int(request.cursor or 0), side="right"))

    def document(usual_limit: int = _JSON_PAGE) -> dict[str, object]:
        stop = start + (request.limit or usual_limit)
        cursor = str(numbers[stop - 1]) if stop < len(numbers) else None
        page = {"residuals": table.take(slice(start, stop)), "next_cursor": cursor}
        return subject.document(page, conventions.of_residuals(subject.sample))

    whole = slice(start, request.limit and start + request.limit)
    return Answer(
        document,
        lambda: table.take(whole),
        subject.notices,
        subject.stored.version.ref,
        outline=lambda: Outline.of_records(document(len(numbers)), "residuals"),
    )
