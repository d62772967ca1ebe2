"""Actual against expected as tables, which an evaluation and the report share."""

import numpy as np

from betaline.engine.diagnostics.lift import Groups, Lift
from betaline.tables.writing import ResultTable


def lift_table(lift: Lift) -> ResultTable:
    tenths = lift.tenths
    return ResultTable(
        {
            "group": np.arange(1, len(tenths.n) + 1),
            "n": tenths.n,
            "actual": tenths.actual,
            "expected": tenths.expected,
            "share_captured": lift.share_captured,
            "ratio": tenths.ratio,
            "weight": tenths.weight,
        }
    )


def groups_table(groups: Groups) -> ResultTable:
    totals = groups.totals
    return ResultTable(
        {
            "name": groups.names,
            "n": totals.n,
            "actual": totals.actual,
            "expected": totals.expected,
            "ratio": totals.ratio,
            "weight": totals.weight,
        }
    )
