"""Scenarios: a name, and a return for each factor that moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.errors import listing, quoted
from betaline.operations.risk.dated_tables import asset_name
from betaline.tables.table import Table, is_unnamed

_MOST_SCENARIOS = 10_000


@dataclass(frozen=True)
class Scenarios:
    names: list[str]
    returns: Floats  # (scenarios, factors), in decimals


def read_scenarios(table: Table, spellings: Sequence[Sequence[str]]) -> Scenarios:
    """`spellings` has the names by which each factor may go. A factor that is left out, or blank, does not move."""
    context = table.context
    if table.rows > _MOST_SCENARIOS:
        raise context.error("invalid_request", f"there may be at most {_MOST_SCENARIOS} scenarios.")
    columns = [next(iter(table.found(names)), None) for names in spellings]
    name_column = _name_column(table, columns)
    for name in table.names:
        if name in (name_column, *columns) or is_unnamed(name):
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
    if len(rows := np.flatnonzero(np.isnan(moves).all(axis=0))):
        message = f"No factor has a return in the scenario(s) {listing([names[row] for row in rows])}."
        context.warn("scenario_empty", message)
    returns = np.nan_to_num(np.column_stack(moves))
    if len(rows := np.flatnonzero((np.abs(returns) > 1).any(axis=1))):
        message = f"A factor moves by more than 100% in the scenario(s) {listing([names[row] for row in rows])}. "
        context.warn("scale_mismatch", message + "Scenarios are in decimals, whatever `factors_unit` is: -20% is -0.2.")
    return Scenarios(names, returns)


def _name_column(table: Table, factor_columns: Sequence[str | None]) -> str:
    """`name`, or else the only column of text."""
    if found := table.find("name"):
        return found
    texts = [name for name in table.names if name not in factor_columns and not table.column(name).holds_numbers()]
    if len(texts) != 1:
        raise table.context.error("unknown_column", f"it needs a column `name`, and has {listing(table.names)}.")
    return texts[0]
