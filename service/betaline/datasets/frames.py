"""Between tables and the engine's frames."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from betaline.datasets.absent_inputs import absent_inputs
from betaline.engine.data.frame import Categorical, ColumnNeeds, Frame, in_known_case, level_positions, sorted_levels
from betaline.engine.data.timeline import Ordering
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.variables import column_uses, lags_in
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.errors import MAX_LOCATIONS, ErrorLocation, InvalidInputError, invalid, listing, quoted
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each
from betaline.tables.table import Table, folded, is_unnamed
from betaline.tables.times import numbers_in, read_times, time_columns
from betaline.tables.writing import ResultTable

_THREADS_FROM_ROWS = 20_000


def scoring_frame(
    table: Table,
    model: Model,
    *,
    with_target: bool = False,
    weighted: bool = False,
    lenient: bool = False,
    where: RowFilter | None = None,
) -> Frame:
    """The model's stored types decide how each column is read. If `lenient`, a cell that is no number is missing.

    The frame has every row of the table. With `where`, only those that pass are `eligible`, and so scored or evaluated.
    """
    needs = model.needs
    if with_target:
        candidates = model.recipe.specification
        if model.steps and all(map(table.find, candidates.columns)):
            for use in column_uses(candidates.right_side):
                if use.type or use.name not in model.encoding.input_named:
                    needs.add(use.name, use.type)
        for name in filter(table.find, model.recipe.clusters):
            needs.add(name, "category")
        model.recipe.add_target(needs, labelled=model.classes is not None)
        name = columns_of(model.recipe.specification.target)[0].name
        needs.known[name] = level_positions(model.classes.labels if model.classes else ())
    if with_target or model.encoding.lags or (where is not None and lags_in([where.condition])):
        needs.add_ordering(_ordering_in(table, model))
    if weighted and model.recipe.roles.weights is not None:
        needs.add(model.recipe.roles.weights, "number")
    weights = model.recipe.roles.weights
    assumed = {}
    if with_target and weights is not None and _lacks_only_as_weights(table, model, weights):
        del needs.types[weights]
        assumed[weights] = np.ones(table.rows)
        message = f"The fit was weighted, and these rows have no column {quoted(weights)}, so each counts once."
        table.context.warn("weights_assumed", message)
    absent = {name: needs.types.pop(name) for name in absent_inputs(table, model, needs.types)}
    require_inputs(table, needs.types)
    if where is not None:
        table.require(where.columns, "where")
        where.add_needs(needs)
    reserve_memory("scores", 8 * table.rows * working_columns(model, with_target=with_target))
    frame = read_frame(table, needs, lenient=lenient)
    assumed |= {name: np.full(table.rows, np.nan) for name, types in absent.items() if "number" in types}
    no_levels = {
        name: Categorical(np.full(table.rows, -1), []) for name, types in absent.items() if types != {"number"}
    }
    frame = replace(frame, numbers={**frame.numbers, **assumed}, categories={**frame.categories, **no_levels})
    frame = _in_trained_case(frame if where is None else where.applied(frame), model)
    return _in_trained_order(frame, model) if with_target else frame


def _ordering_in(table: Table, model: Model) -> Ordering:
    """A time that was a data frame's unnamed index at the fit may come under any name."""
    ordering = model.recipe.ordering
    present = ordering.among(table.find)
    if model.encoding.lags and present.time is None and is_unnamed(ordering.time or ""):
        found = time_columns(table, table.found([*model.recipe.needs.types]))
        return replace(present, time=found[0]) if len(found) == 1 else present
    return present


def working_columns(model: Model, *, with_target: bool) -> int:
    """How many numbers a row takes beside its inputs, when it is scored or, `with_target`, evaluated."""
    held = sum(part.transform.values_held for part in model.plan.parts)
    return held + (20 + 6 * model.outputs if with_target else 2 + 2 * model.outputs)


def row_filter(where: str | None) -> RowFilter | None:
    """Parse a request's `where`, if it has one."""
    return None if where is None else RowFilter.parse(where)


def rows_where(table: Table, where: RowFilter) -> Bools:
    """A mask of the rows that pass the filter. Each column has the type that its cells suggest."""
    table.require(where.columns, "where")
    needs = ColumnNeeds()
    where.add_needs(needs)
    return where.holds(read_frame(table, needs))


def narrowed(kept: Frame, table: Table, where: RowFilter) -> Frame:
    """Apply a further filter to a model's kept rows. `kept` was read from `table`, which still holds its columns."""
    if absent := [name for name in where.columns if name not in {*kept.numbers, *kept.categories, *kept.times}]:
        detail = f"Only the fit's own columns were kept, and {listing(absent)} is not one. POST the rows as `data`."
        raise invalid("unknown_column", detail, field="where", column=absent[0])
    holds = rows_where(table, where)
    return replace(kept, eligible=holds if kept.eligible is None else holds & kept.eligible)


def _in_trained_case(frame: Frame, model: Model) -> Frame:
    """So that whatever groups the rows by a level, as drift does, sees the level that is scored."""
    inputs = [each for each in model.encoding.inputs if each.levels and each.name in frame.categories]
    respelt = {each.name: in_known_case(frame.categories[each.name], each.positions) for each in inputs}
    return replace(frame, categories={**frame.categories, **respelt}) if respelt else frame


def _in_trained_order(frame: Frame, model: Model) -> Frame:
    """So that folds and effects have the model's reference level, even in rows that cannot state an order."""
    ordered = {
        each.name: replace(frame.categories[each.name], order=list(each.positions))
        for each in model.encoding.inputs
        if each.levels and each.name in frame.categories and each.levels != sorted_levels(each.levels)
    }
    return replace(frame, categories={**frame.categories, **ordered}) if ordered else frame


def _lacks_only_as_weights(table: Table, model: Model, name: str) -> bool:
    """Whether the table has no such column, and the model has no other use for it."""
    targets = [column.name for column in columns_of(model.recipe.specification.target)]
    return folded(name) not in map(folded, table.names) and name not in [*model.encoding.input_named, *targets]


def require_inputs(table: Table, names: Collection[str]) -> None:
    """A model's names are right by definition, so a near miss is the table's to correct."""
    absent = [name for name in names if table.find(name) is None]
    if not absent:
        return
    taken = set(table.found(names))
    spare = {name[:100].casefold(): name for name in table.names[:5000] if name not in taken}

    def absence(name: str) -> str:
        if nearest := get_close_matches(name[:100].casefold(), spare, n=1, cutoff=0.5):
            advice = f" If its {quoted(spare[nearest[0]])} is that column, rename it to {quoted(name)}."
        else:
            advice = f" The columns that it does not read are {listing(list(spare.values()))}." if spare else ""
        return table.absence(name, f" The model needs it.{advice}")

    faults = [ErrorLocation(absence(name), table.context.name, name) for name in absent[:MAX_LOCATIONS]]
    others = f" Also absent: {listing(absent[1:])}." if absent[1:] else ""
    raise InvalidInputError("unknown_column", faults[0].message + others, faults)


def read_frame(table: Table, needs: ColumnNeeds, *, lenient: bool = False, side_by_side: bool = False) -> Frame:
    """With `side_by_side`, a long table's numbers are copied into one matrix even if they could stay where they are."""
    table.require(needs.types)
    table.context.check_memory(8 * table.rows * len(needs.types))
    table.expect(needs.types)

    is_long = table.rows >= _THREADS_FROM_ROWS
    # Numbers that must be copied anyway go side by side, where a sweep can take them as one matrix.
    copied = [name for name in needs.types if is_long and (side_by_side or table.column(name).needs_gathering)]
    rooms = dict(zip(copied, np.empty((len(copied), table.rows)), strict=True))
    unreadable: dict[str, Categorical] = {}

    def settled_types(name: str) -> set[Any]:
        types = needs.types[name] - {"time"}
        if None not in types or "number" in types:
            return types - {None}
        kind = table.column(name).kind()
        if kind == "date" and name not in needs.only_tested:
            detail = f"{quoted(name)} holds dates. Remove it with `- name`, or write C(name) to make each date a level."
            raise table.context.error("date_as_term", detail, name)
        return types - {None} | {"category" if kind == "date" else kind}

    def read(name: str) -> tuple[Floats | None, Categorical | None]:
        column, types = table.column(name), types_of[name]
        coded = column.labels(needs.known.get(name)) if "category" in types else None
        new_target = name in needs.targets and name not in needs.known and not table.context.typed
        if coded and new_target and any(isinstance(label, str) for label in coded.labels) and column.holds_numbers():
            column.numbers()  # refuses the typo that would otherwise become a class
        if "text" in types and coded is None:
            coded = column.texts()
        if "number" not in types:
            return None, coded
        if not lenient:
            return (column.gathered_in(rooms[name]) if name in rooms else column.numbers()), coded
        numbers, typos = column.numbers_despite_typos()
        if typos.any():
            cells = column.texts()
            unreadable[name] = Categorical(np.where(typos, cells.codes, -1), cells.labels)
        return numbers, coded

    names = list(needs.types)
    run: Callable[..., Iterator[Any]] = each if is_long else map
    types_of = dict(zip(names, run(settled_types, names), strict=True))
    # Labels can take any amount of memory, which only this thread can reserve.
    numeric = [name for name in names if is_long and types_of[name] == {"number"}]
    found = dict(zip(numeric, run(read, numeric), strict=True))
    results = {name: found.get(name) or read(name) for name in names}
    categories = {
        name: Categorical(coded.codes, coded.labels, coded.order) for name, (_, coded) in results.items() if coded
    }
    timeline = needs.timeline(table.rows, None, categories)
    if (time := needs.ordering.time) is not None and time in needs.types:
        column = table.column(time)
        timeline = needs.timeline(table.rows, read_times(column), categories, are_dates=numbers_in(column) is None)
    return Frame(
        table.rows,
        {name: numbers for name, (numbers, _) in results.items() if numbers is not None},
        categories,
        unreadable=unreadable,
        timeline=timeline,
    )


def frame_table(frame: Frame) -> ResultTable:
    categories = {name: Categorical(column.codes, column.labels) for name, column in frame.categories.items()}
    return ResultTable({**categories, **frame.numbers, **kept_times(frame)})


def kept_times(frame: Frame) -> dict[str, Any]:
    """`Frame.times` with dates as timestamps again, so that kept rows can be filtered and grouped by them."""
    if frame.timeline is None or not frame.timeline.are_dates:
        return frame.times
    return {name: np.round(seconds * 1e6).astype("datetime64[us]") for name, seconds in frame.times.items()}
