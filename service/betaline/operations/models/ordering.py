"""Find the order of a table's rows, where a request needs one and does not state it."""

from dataclasses import replace

import numpy as np

from betaline.datasets.frames import read_frame
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.data.timeline import Ordering, Timeline
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.variables import column_uses
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.row_checks import refuse, unplaced_rows
from betaline.engine.numerics.arrays import Ints
from betaline.errors import InvalidInputError, invalid, listing, quoted
from betaline.tables.table import Table
from betaline.tables.times import read_times, time_columns

_SHORTEST_RUN = 4
_LEAPS_IF_SHUFFLED = 0.2
_ASK_FOR_PANEL = (
    "Name the columns that tell the series apart in `panel`, or send `panel: []` if the rows are one series, in order."
)


def settled_ordering(recipe: Recipe, table: Table, head: Table) -> Ordering:
    """The recipe's own, with the `time` that the table shows. Refuses lags that might run from one series to another.

    `head` is the table or, of a large one, its first rows.
    """
    ordering = recipe.ordering
    measured = [column.name for column in columns_of(recipe.specification.target)]
    measured += [use.name for use in column_uses(recipe.specification.right_side) if use.lag]
    candidates = time_columns(head, table.found([*measured, *recipe.roles.columns, *ordering.columns]))
    if not recipe.takes_lags:
        time = _sure_time(table, candidates, ordering.panel)
        if time is None and ordering.panel != ():
            _refuse_shuffled_rows(table, candidates, ordering.panel)
        return replace(ordering, time=time)
    if len(candidates) == 1:
        return _with_time(table, replace(ordering, time=candidates[0]))
    if candidates and ordering.panel != () and not any(_rises(table, name, ordering.panel) for name in candidates):
        detail = f"The rows are in the order of none of {listing(candidates)}. Name the one to follow in `time`."
        raise invalid("time_needed", f"{detail} If there are several series, give `panel` too.", field="time")
    if ordering.panel is None:
        _refuse_signs_of_a_panel(recipe, table)
    return ordering


def in_time_order(table: Table, column: str, time: str | None) -> Ints:
    """The positions of one series' rows, oldest first: by `time`, or else by the table's only dates or years."""
    table.require([] if time is None else [time], "time")
    found = time_columns(table, table.found([column])) if time is None else [time]
    if len(found) != 1:
        return np.arange(table.rows)
    if time is None and (_rises(table, found[0], None) or _rises(table, found[0], None, backwards=True)):
        return np.arange(table.rows)  # a series has the same autocorrelations in reverse
    timeline = timeline_in(table, Ordering(found[0]))
    if time is None and 2 * np.count_nonzero(np.diff(timeline.periods)) < table.rows and not timeline.missing:
        return np.arange(table.rows)  # most neighbours share their time, so it is too coarse to order them
    refuse(unplaced_rows(Frame(table.rows, timeline=timeline)))
    if timeline.repeat is not None:
        detail = f"{quoted(found[0])} repeats, so the table holds several series. Send one, or name a finer `time`."
        raise invalid("repeated_time", detail, field="time", column=found[0])
    return timeline.order


def _sure_time(table: Table, candidates: list[str], panel: tuple[str, ...] | None) -> str | None:
    """The one candidate, if it gives each row a place of its own."""
    try:
        timeline = timeline_in(table, Ordering(candidates[0], panel)) if len(candidates) == 1 else None
    except InvalidInputError:
        return None
    return timeline.time if timeline and not timeline.missing and timeline.repeat is None else None


def timeline_in(table: Table, ordering: Ordering) -> Timeline:
    needs = ColumnNeeds()
    needs.add_ordering(ordering)
    return read_frame(table, needs).timeline or Timeline(table.rows)


def _with_time(table: Table, ordering: Ordering) -> Ordering:
    """In one series, a time that repeats is only a coarse one, such as the year of monthly rows."""
    timeline = timeline_in(table, ordering)
    if timeline.repeat is None or ordering.panel:
        return ordering
    name = ordering.time
    assert name is not None
    if ordering.panel is None:
        detail = f"{quoted(name)} repeats, so the table may hold several series, and lag() would run across them."
        raise invalid("panel_needed", f"{detail} {_ASK_FOR_PANEL}", field="panel", column=name)
    steps = np.diff(timeline.periods[timeline.placed])
    if (steps <= 0).all() and steps.any():
        detail = f"{quoted(name)} falls, but repeats. Sort the rows oldest first, or name a finer `time`."
        raise invalid("time_needed", detail, field="time", column=name)
    _refuse_shuffled_rows(table, [name], ordering.panel)
    return replace(ordering, time=None)


def _rises(table: Table, name: str, panel: tuple[str, ...] | None, *, backwards: bool = False) -> bool:
    """Whether the column never falls within a series, as the rows stand."""
    timeline = timeline_in(table, Ordering(None, panel))
    try:
        times = read_times(table.column(name))[timeline.order] * (-1 if backwards else 1)
    except InvalidInputError:
        return False
    return not ((np.diff(times) < 0) & (timeline.steps(2) == 1)).any()


def _refuse_shuffled_rows(table: Table, candidates: list[str], panel: tuple[str, ...] | None) -> None:
    """For rows that would be taken as they stand, since no candidate gives each a place of its own."""
    if candidates and all(_is_shuffled(table, name, panel) for name in candidates):
        detail = (
            f"The rows are not in the order of {listing(candidates)}, so neighbouring rows are not neighbours in time. "
            "Sort them, or name the column that orders them in `time`, and any that tell series apart in `panel`."
        )
        raise invalid("time_needed", detail, field="time")


def _is_shuffled(table: Table, name: str, panel: tuple[str, ...] | None) -> bool:
    """Whether a series often leaps over a period, both ways. Sorted series that follow each other leap only one way."""
    try:
        dated = timeline_in(table, Ordering(name, panel))
    except InvalidInputError:
        return False
    rows = np.flatnonzero(dated.placed)
    rows = rows[np.argsort(dated.series[rows], kind="stable")]
    steps = np.diff(dated.periods[rows])[np.diff(dated.series[rows]) == 0]
    return bool(min(np.sum(steps > 1), np.sum(steps < -1)) > _LEAPS_IF_SHUFFLED * len(steps))


def _refuse_signs_of_a_panel(recipe: Recipe, table: Table) -> None:
    if recipe.clusters:
        detail = "`cluster` says that the rows come in groups, and lag() would run from one into the next."
        raise invalid("panel_needed", f"{detail} {_ASK_FOR_PANEL}", field="panel")
    for use in column_uses(recipe.specification.right_side):
        column = table.column(use.name)
        if (use.type or column.kind()) != "category":
            continue
        codes = column.labels().codes
        codes = codes[codes >= 0]
        runs = np.diff([0, *(np.flatnonzero(np.diff(codes)) + 1), len(codes)])
        if len(runs) > 1 and runs.min() >= _SHORTEST_RUN and len(runs) == len(np.unique(codes)):
            detail = f"Each level of {quoted(use.name)} is one run of rows, and lag() would run from one into the next."
            raise invalid("panel_needed", f"{detail} {_ASK_FOR_PANEL}", field="panel", column=use.name)
