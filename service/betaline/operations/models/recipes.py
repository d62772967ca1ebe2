"""From a fit request and its table to the engine's recipe."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace

import numpy as np

from betaline.datasets.stored import OpenDataset
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.syntax import Combination, Dot, Formula, Symbol, columns_of, source_of
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.tokens import Tokens
from betaline.engine.formula.transforms import transform_of
from betaline.engine.formula.transforms.impute import ImputeNumber
from betaline.engine.formula.variables import calls_in
from betaline.engine.models.recipe import Method, Recipe, specify
from betaline.errors import ErrorLocation, InvalidInputError, invalid, quoted
from betaline.operations.models.ordering import settled_ordering
from betaline.schemas.models import FitRequest, option_values
from betaline.tables.table import Table, is_unnamed


def requested_formula(request: FitRequest) -> tuple[Formula, str]:
    """The formula and its text, whether it came as `formula` or as `target` and `features`."""
    if request.formula is not None:
        if request.target is not None or request.features is not None:
            raise invalid("invalid_request", "Give `formula`, or `target` and `features`, not both.", field="formula")
        return parse_formula(request.formula), request.formula
    if request.target is None:
        raise invalid("invalid_request", "Give `formula`, such as y ~ a + b, or name the `target`.", field="formula")
    target = Symbol(request.target)
    if request.features is None:
        return Formula(target, Dot(), (Dot(),)), f"{source_of(target)} ~ ."
    columns = tuple(map(Symbol, request.features))
    text = f"{source_of(target)} ~ {' + '.join(map(source_of, columns)) or 1}"
    return Formula(target, Combination(tuple(("+", column) for column in columns)), columns), text


def requested_method(request: FitRequest) -> Method:
    beside = request.model_dump(include={"weights", "exposure", "offset", "positive_class", "missing", "where", "by"})
    return Method.of(request.family, time=request.time, panel=request.panel, **beside, **option_values(request))


def make_recipe(
    request: FitRequest,
    formula: Formula,
    method: Method,
    table: Table,
    head: Callable[[], Table],
    beyond_dot: Collection[str] = (),
) -> Recipe:
    """`head` gives the table or, of a large one, its first rows. `.` skips the columns in `beyond_dot`."""
    for name, column in asdict(method.roles).items():
        table.require([] if column is None else [column], name)
    table.require(method.clusters, "cluster")
    table.require(method.by, "by")
    table.require(method.ordering.panel or (), "panel")
    table.require(method.ordering.columns, "time")
    table.require([] if method.where is None else method.where.columns, "where")
    field = "features" if request.formula is None else "formula"
    na_values = tuple(dict.fromkeys(table.context.options.na_values))  # a dataset's own are among them
    method = replace(method, na_values=na_values)
    recipe = Recipe.combining(method, _specify(formula, table, method, field, beyond_dot))
    if recipe.ordering.time is not None or not recipe.follows_order:
        return recipe
    method = replace(method, ordering=settled_ordering(recipe, table, head()))
    if not recipe.takes_lags:
        return replace(recipe, ordering=method.ordering)
    return Recipe.combining(method, _specify(formula, table, method, field, beyond_dot))  # `.` now skips the time


def _specify(formula: Formula, table: Table, method: Method, field: str, beyond_dot: Collection[str]) -> Specification:
    targets = columns_of(formula.target)
    written = [
        *formula.variables,
        *formula.offsets,
        *formula.credibility,
        *(each for effect in formula.absorbed for each in effect),
    ]
    named = [column for seen in written if not isinstance(seen, Dot) for column in columns_of(seen)]
    absent = list({column.name: column for column in [*targets, *named] if table.find(column.name) is None}.values())
    if absent:
        faults = [_absence(column, table, field, is_target=column in targets) for column in absent[:20]]
        raise InvalidInputError("unknown_column", faults[0].message, faults)
    # `.` takes the formula's own spelling of a column, so that `. - ID` removes `id`.
    spelling = {table.find(column.name): column.name for column in named}
    for column in named:
        if (other := spelling[table.find(column.name)]) != column.name:
            detail = f"{quoted(column.name)} and {quoted(other)} are one column. Spell it one way."
            raise invalid("invalid_formula", detail, field=field, column=column.name)
    offered = [name for name in table.names if name not in beyond_dot]
    columns = [spelling.get(name, name) for name in offered if name in spelling or not is_unnamed(name)]
    return specify(formula, columns, method, field, table.find)


def _absence(column: Symbol, table: Table, field: str, *, is_target: bool) -> ErrorLocation:
    if field == "formula":
        return ErrorLocation(
            f"Formula, position {column.position + 1}: {table.absence(column.name)}", field, column.name
        )
    return ErrorLocation(table.absence(column.name), "target" if is_target else field, column.name)


def with_flags_declared(formula: Formula, text: str, table: Table, dataset: OpenDataset | None) -> tuple[Formula, str]:
    """The formula and its text, with `C()` around each column of booleans that is imputed as a number."""
    calls = calls_in(variable for variable in formula.variables if not isinstance(variable, Dot))
    imputed = [call.operands[0] for call in calls if issubclass(transform_of(call), ImputeNumber)]
    starts = {each.position for each in imputed if isinstance(each, Symbol) and _is_flag(each.name, table, dataset)}
    for start in sorted(starts, reverse=True):
        end = start + len(Tokens(text[start:]).take().text)
        text = f"{text[:start]}C({text[start:end]}){text[end:]}"
    return (parse_formula(text) if starts else formula), text


def _is_flag(name: str, table: Table, dataset: OpenDataset | None) -> bool:
    """A dataset may not fit in memory, so only its first row group that has a value is looked at."""
    if (found := table.find(name)) is None or (dataset and dataset.stored.layout.holds_numbers(found)):
        return False
    for part in (dataset.stored.row_group(group, [found]) for group in dataset.groups) if dataset else [table]:
        column = part.column(found)
        if not column.holds_numbers():
            return all(isinstance(label, bool) for label in column.labels().labels)
        if not np.isnan(column.numbers_despite_typos()[0]).all():
            break
    return False
