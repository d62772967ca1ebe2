"""Read the table `splits`."""

from collections.abc import Sequence

import numpy as np

from betaline.engine.risk.restating import Split
from betaline.engine.risk.series import Series
from betaline.errors import quoted
from betaline.operations.risk.dated_tables import asset_name
from betaline.operations.risk.series_names import spellings
from betaline.tables.table import Table

_LARGEST_RATIO = 1e9


def read_splits(table: Table, many: Sequence[Series]) -> list[Split]:
    """The splits of these series, under their names. The table may cover a whole market, so others are skipped."""
    context = table.context
    asset = next(iter(table.found(["asset", "ticker", "symbol"])), "asset")
    table.require([asset, "date", "ratio"])
    assets = table.column(asset).texts()
    ratios = table.column("ratio").numbers()
    if many[0].dated:
        dates = table.column("date").dates()
        days, undated = dates.astype(np.int64), np.isnat(dates)
    else:
        numbers = table.column("date").numbers()
        days, undated = np.nan_to_num(numbers).clip(0, 2**40).astype(np.int64), np.isnan(numbers)

    def refuse(code: str, column: str, rows: Sequence[int] | np.ndarray, fault: str, advice: str = "") -> None:
        if len(rows):
            raise context.cell_error(code, table.find(column) or column, np.array(rows), lambda _: fault, advice)

    refuse("missing_value", asset, np.flatnonzero(assets.codes < 0), "the split has no asset")
    refuse("missing_value", "date", np.flatnonzero(undated), "the split has no date")
    refuse("missing_value", "ratio", np.flatnonzero(np.isnan(ratios)), "the split has no ratio")
    advice = "It is the new shares for each old one: 4 for a split of 4 for 1, and 0.1 for one of 1 for 10."
    refuse("invalid_ratio", "ratio", np.flatnonzero(ratios <= 0), "the ratio is negative or 0", advice)
    wild = (ratios > _LARGEST_RATIO) | (ratios < 1 / _LARGEST_RATIO)
    refuse("invalid_ratio", "ratio", np.flatnonzero(wild), "the ratio is too far from 1", advice)

    names = [asset_name(label) for label in assets.labels]
    spelt = spellings([name for series in many for name in series.names], names)
    as_returns = {name for series in many if not series.are_prices for name in series.names}
    splits: dict[tuple[str, int], Split] = {}
    for row, (code, day, ratio) in enumerate(zip(assets.codes.tolist(), days.tolist(), ratios.tolist(), strict=True)):
        if (name := spelt.get(names[code])) is None:
            continue
        if (name, day) in splits:
            refuse("duplicate_dates", "date", [row], f"{quoted(name)} has another split on that date")
        if name in as_returns and ratio != 1:
            fault = f"`splits` adjusts prices, but {quoted(name)} is given as returns"
            refuse("option_not_applicable", asset, [row], fault)
        splits[name, day] = Split(name, day, ratio)
    return list(splits.values())
