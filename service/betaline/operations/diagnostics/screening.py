"""Screen the columns of a raw table against a target. A column that cannot be used is set aside, and fails nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from betaline.datasets.frames import read_frame
from betaline.datasets.rows import Rows, Sent, first_of_each, open_rows, should_stream, side_by_side
from betaline.datasets.served.view import ServedRows
from betaline.engine.data.frame import ColumnNeeds
from betaline.engine.diagnostics.screening import LevelSummary, NumberSummary, Outcomes, Reason, Screened, Screening
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.syntax import Symbol, columns_of, source_of
from betaline.engine.models.fit import fit
from betaline.engine.models.model import Model
from betaline.engine.models.recipe import Method, Recipe, specify
from betaline.engine.numerics.arrays import Floats
from betaline.errors import InvalidInputError, Notice, invalid, listing, quoted, renumbered
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.diagnose import table_of
from betaline.operations.services import Services
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each, thread_count
from betaline.schemas.screening import ScreeningRequest
from betaline.tables.table import Table, is_unnamed
from betaline.tables.writing import ResultTable

_AT_ONCE = 16  # columns that are held as numbers
_WORKING_COLUMNS = 4  # for each thread
_SUMMARY_BYTES = 50_000
_DETAILS: dict[Reason, str] = {
    "identifier": "It has too many different values to be anything but an identifier.",
    "leak": "It all but gives the target away, so it was probably recorded after the outcome.",
    "constant": "It has the same value in every row.",
    "date": "It holds dates. Derive a number from it, such as an age.",
}
_REASONS: dict[str, Reason] = {"date_as_term": "date", "too_many_levels": "identifier"}


@dataclass(frozen=True)
class _Unusable:
    reason: Reason
    detail: str

    @classmethod
    def of(cls, error: InvalidInputError) -> "_Unusable":
        reason = _REASONS.get(error.code, "unreadable")
        return cls(reason, _DETAILS.get(reason, error.detail))


_Summary: TypeAlias = NumberSummary | LevelSummary | _Unusable
_TOO_MANY = _Unusable("identifier", _DETAILS["identifier"])


@dataclass(frozen=True)
class _Part:
    """What some rows show: the target's moments, and a summary of each column."""

    moments: Floats
    columns: dict[str, _Summary]
    notices: Sequence[Notice]


@np.errstate(all="ignore")
def screen(services: Services, request: ScreeningRequest) -> Answer:
    most_levels = services.settings.max_levels
    with open_rows(services, Sent(request)) as rows:
        recipe = _recipe(request, rows.table)
        names = _columns(request, recipe, rows)
        stream = should_stream(services.settings, rows.table.rows, len(names), _WORKING_COLUMNS * thread_count())
        null = _null_model(rows, recipe, stream=stream)
        view, errors = rows.for_surveying(names, recipe.needs) if stream else (rows, {})
        readable = [name for name in names if name not in errors]
        reserve_memory("summaries", _SUMMARY_BYTES * len(names) * (1 + view.is_streamed * 2 * thread_count()))
        parts = side_by_side([view], partial(_summarize, null, readable, most_levels))
        whole = reduce(partial(_merged, most_levels), parts)
    if not whole.moments[0, 1]:
        raise invalid("invalid_target", f"{quoted(request.target)} is 0 in every row.", column=request.target)
    summaries = whole.columns | {name: _Unusable.of(error) for name, error in errors.items()}
    screening = Screening(null, whole.moments)
    found = [
        Screened(name, its.reason) if isinstance(its := summaries[name], _Unusable) else screening.column(name, its)
        for name in names
    ]
    ranked = sorted((column for column in found if not column.reason), key=lambda column: -column.information_value)
    candidates = table_of(ranked, "name", "information_value", "gini", "missing_share", "levels", "term")
    set_aside = _set_aside([column for column in found if column.reason], summaries)
    notices = [
        *first_of_each([*rows.notices, *whole.notices]),
        *(notice for notice in null.notices if notice.code in ("rows_dropped", "no_exposure")),
        *_set_aside_notices(found),
    ]
    facts = {"target": request.target, "positive_class": null.positive_class, "rows_used": screening.rows}

    def html() -> str:
        from betaline.reports.screening_page import screening_page

        return screening_page(facts, candidates, set_aside, notices)

    document = facts | {"candidates": candidates, "set_aside": set_aside, "reading": rows.readings, "warnings": notices}
    return Answer(lambda: document, lambda: candidates, notices, html=html)


def _recipe(request: ScreeningRequest, table: Table) -> Recipe:
    """The target's model without terms. So rows, classes and weights count just as they would in a fit."""
    for field in ("target", "weights", "exposure"):
        table.require(filter(None, [getattr(request, field)]), field)
    fields = request.model_dump(include={"weights", "exposure", "positive_class", "where"})
    method = Method.of("logistic" if request.exposure is None else "poisson", **fields)
    table.require(method.where.columns if method.where else (), "where")
    return Recipe.combining(method, specify(parse_formula(f"{source_of(Symbol(request.target))} ~ 1"), [], method))


def _columns(request: ScreeningRequest, recipe: Recipe, rows: Rows) -> list[str]:
    table = rows.table
    table.require(request.columns or (), "columns")
    taken = table.found([request.target, *recipe.roles.columns])
    if isinstance(rows.dataset, ServedRows) and not request.columns:  # no new row comes with its prediction
        taken = [*taken, *rows.dataset.own_columns]
    asked = table.found(request.columns) if request.columns else [name for name in table.names if not is_unnamed(name)]
    if not (names := [name for name in dict.fromkeys(asked) if name not in taken]):
        raise invalid("invalid_request", "There is no column to screen beside the target.", field="columns")
    return names


def _null_model(rows: Rows, recipe: Recipe, *, stream: bool) -> Model:
    target = columns_of(recipe.specification.target)[0].name
    detail = (
        f"Screening needs a target of two classes, or a count with its `exposure`, and {quoted(target)} is neither."
    )
    refusal = invalid("invalid_target", detail, field="target", column=target)
    try:
        null = fit(
            recipe.specification, rows.columns(recipe.needs, stream=stream), recipe.method, rows.access.fit_limits
        )
    except InvalidInputError as error:
        raise (refusal if error.code == "too_many_classes" else error) from None
    if null.class_count > 2:
        raise refusal
    return null


def _summarize(null: Model, names: list[str], most_levels: int, tables: list[Table], rows_before: int) -> _Part:
    (table,) = tables
    frame = read_frame(table, null.recipe.needs)
    where = null.recipe.where
    outcomes = Outcomes.of(null, frame if where is None else where.applied(frame))
    reserve_memory("screening", 8 * table.rows * (_AT_ONCE + _WORKING_COLUMNS * thread_count()))
    table.expect(names)

    def read(name: str) -> Any:
        try:
            column = read_frame(table, ColumnNeeds({name: {None}}))
        except InvalidInputError as error:
            return _Unusable.of(renumbered(error, rows_before + 1))
        if name in column.numbers:
            return column.numbers[name]
        labels = column.categories[name]
        return labels if np.count_nonzero(np.bincount(labels.codes + 1)[1:]) <= most_levels else _TOO_MANY

    def summarize(values: Any) -> _Summary:
        if isinstance(values, _Unusable):
            return values
        return (NumberSummary if isinstance(values, np.ndarray) else LevelSummary).of(values, outcomes)

    batches = ([read(name) for name in names[at : at + _AT_ONCE]] for at in range(0, len(names), _AT_ONCE))
    summaries = [summary for batch in batches for summary in each(summarize, batch)]
    return _Part(Screening.moments_of(outcomes), dict(zip(names, summaries, strict=True)), table.context.notices)


def _merged(most_levels: int, first: _Part, second: _Part) -> _Part:
    def merged(one: Any, other: Any) -> Any:
        if unusable := [summary for summary in (one, other) if isinstance(summary, _Unusable)]:
            return unusable[0]
        total = one + other
        return (
            _TOO_MANY if isinstance(total, LevelSummary) and len(total.sizes.keys() - {None}) > most_levels else total
        )

    columns = {name: merged(summary, second.columns[name]) for name, summary in first.columns.items()}
    return _Part(first.moments + second.moments, columns, [*first.notices, *second.notices])


def _set_aside(columns: list[Screened], summaries: dict[str, _Summary]) -> ResultTable:
    details = [
        its.detail if isinstance(its := summaries[column.name], _Unusable) else _DETAILS[column.reason or "unreadable"]
        for column in columns
    ]
    figures = table_of(columns, "information_value", "term").columns
    return ResultTable({**table_of(columns, "name", "reason").columns, "detail": details, **figures})


def _set_aside_notices(found: list[Screened]) -> list[Notice]:
    """A table such as CSV holds only the candidates, so the warnings say what is not among them."""
    leaks = [column.name for column in found if column.reason == "leak"]
    unreadable = [column.name for column in found if column.reason == "unreadable"]
    notices = {
        Notice("target_leak", f"Set aside, as they all but give the target away: {listing(leaks)}."): leaks,
        Notice("unreadable_column", f"Set aside, as some cells cannot be read: {listing(unreadable)}."): unreadable,
    }
    return [notice for notice, names in notices.items() if names]
