"""Scenarios: a name, and either a return for each factor that moves or a span of the past to replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.risk.calendars import day_name, day_of
from betaline.engine.risk.replay import History
from betaline.errors import Notice, listing, quoted
from betaline.operations.risk.dated_tables import asset_name
from betaline.tables.table import Table, is_unnamed

_MOST_SCENARIOS = 10_000
_MOST_REPLAYS = 250
_JUMPY_REPLAYS_NAMED = 5


@dataclass(frozen=True)
class StressScenarios:
    names: list[str]
    returns: Floats  # (scenarios, factors), in decimals
    replays: dict[int, slice]  # for a scenario's row, its span of the history

    def profits(
        self, history: History, assets: Sequence[str], loadings: Floats, values: Floats, proxies: Mapping[str, str]
    ) -> tuple[Floats, list[Notice]]:
        """Each scenario's profit from holding `values` (assets,), whose `loadings` are (assets, factors)."""
        profits = self.returns @ (values @ loadings)
        held = np.flatnonzero(values)
        names = [assets[row] for row in held.tolist()]
        stand_ins = [proxies.get(name, name) for name in names]
        modelled: dict[str, list[str]] = {}
        for row, span in self.replays.items():
            returns, is_modelled = history.replay(span, names, stand_ins, loadings[held])
            profits[row] = values[held] @ returns
            if is_modelled.any():
                modelled[self.names[row]] = [names[at] for at in np.flatnonzero(is_modelled)]
        jumps = (notice for span in self.replays.values() for notice in history.jumps(span))
        notices = list(islice(jumps, _JUMPY_REPLAYS_NAMED))
        if not modelled:
            return profits, notices
        lacking = listing(list(dict.fromkeys(name for names in modelled.values() for name in names)))
        message = f"In the replay(s) {listing(list(modelled))}, returns of {lacking} are missing. Today's loadings "
        message += "times the factors' returns of those days were used."
        return profits, [*notices, Notice("replay_incomplete", message)]


def read_scenarios(table: Table, spellings: Sequence[Sequence[str]], history: History) -> StressScenarios:
    """`spellings` has the names by which each factor may go. A factor that is left out, or blank, does not move."""
    context = table.context
    if table.rows > _MOST_SCENARIOS:
        raise context.error("invalid_request", f"there may be at most {_MOST_SCENARIOS} scenarios.")
    columns = [next(iter(table.found(names)), None) for names in spellings]
    bounds = [None if (name := table.find(bound)) in columns else name for bound in ("start", "end")]
    name_column = _name_column(table, [*columns, *bounds])
    for name in table.names:
        if name in (name_column, *columns, *bounds) or is_unnamed(name):
            continue
        if table.column(name).holds_numbers():
            detail = f"{quoted(name)} is not a factor. They are {listing([names[0] for names in spellings], 50)}."
            raise context.error("unknown_column", detail, name)
        context.warn("column_ignored", f"{quoted(name)} in `scenarios` does not hold numbers, so it was left out.")
    labels = table.column(name_column).texts()
    if len(rows := np.flatnonzero(labels.codes < 0)):
        raise context.cell_error("missing_value", name_column, rows, lambda _: "the name is missing")
    names = [asset_name(labels.labels[code]) for code in labels.codes]
    moves = [np.full(table.rows, np.nan) if name is None else table.column(name).numbers() for name in columns]
    has_moves = np.asarray(~np.isnan(moves).all(axis=0))
    replays = _replays(table, bounds, has_moves, history)
    if len(rows := np.setdiff1d(np.flatnonzero(~has_moves), list(replays))):
        message = f"No factor has a return in the scenario(s) {listing([names[row] for row in rows])}."
        context.warn("scenario_empty", message)
    returns = np.nan_to_num(np.column_stack(moves))
    if len(rows := np.flatnonzero((np.abs(returns) > 1).any(axis=1))):
        message = f"A factor moves by more than 100% in the scenario(s) {listing([names[row] for row in rows])}. "
        context.warn(
            "scale_mismatch", message + "StressScenarios are in decimals, whatever `factors_unit` is: -20% is -0.2."
        )
    return StressScenarios(names, returns, replays)


def _replays(table: Table, bounds: Sequence[str | None], has_moves: Bools, history: History) -> dict[int, slice]:
    """The span of each row that has a `start` or an `end`."""
    context = table.context
    dated = history.market.factors.dated
    starts, ends = (_days(table, name, dated=dated) for name in bounds)
    rows = np.flatnonzero(~np.isnan(starts) | ~np.isnan(ends))
    if len(rows) > _MOST_REPLAYS:
        raise context.error("invalid_request", f"there may be at most {_MOST_REPLAYS} scenarios with a span to replay.")

    def refuse(code: str, wrong: Bools, cause: str) -> None:
        if wrong[rows].any():
            raise context.cell_error(code, bounds[0] or bounds[1] or "", rows[wrong[rows]], lambda _: cause)

    refuse("missing_value", np.isnan(starts + ends), "a replay needs both `start` and `end`")
    refuse("invalid_request", starts > ends, "`start` is after `end`")
    refuse("invalid_request", has_moves, "a scenario has either factor returns or a span to replay, not both")
    spans = {row: span for row in rows.tolist() if (span := history.span(int(starts[row]), int(ends[row])))}
    if len(spans) < len(rows):
        extent = f"from {history.panel.date(0)} to {history.panel.date(-1)}"
        outside = ~np.isin(np.arange(table.rows), list(spans))
        refuse("no_overlap", outside, f"the span has no return or reaches outside the data, which run {extent}")
    as_of = history.market.options.as_of
    if as_of != "latest" and (day := day_of(as_of, "as_of", dated=dated)) is not None and (ends > day).any():
        message = f"A replay ends after {day_name(day, dated=dated)}, so it uses returns that were not known `as_of`."
        context.warn("replay_after_as_of", message)
    return spans


def _days(table: Table, name: str | None, *, dated: bool) -> Floats:
    """Days since 1970, or the numbers of rows for undated series. A blank is NaN."""
    if name is None or not table.column(name).texts().labels:
        return np.full(table.rows, np.nan)
    if not dated:
        return table.column(name).numbers()
    dates = table.column(name).dates()
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))


def _name_column(table: Table, taken: Sequence[str | None]) -> str:
    """`name`, or else the only column of text."""
    if found := table.find("name"):
        return found
    texts = [name for name in table.names if name not in taken and not table.column(name).holds_numbers()]
    if len(texts) != 1:
        raise table.context.error("unknown_column", f"it needs a column `name`, and has {listing(table.names)}.")
    return texts[0]
