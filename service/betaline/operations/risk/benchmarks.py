"""Put a benchmark in the units of the book."""

from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.errors import invalid
from betaline.operations.risk.holdings_columns import Measure
from betaline.operations.risk.lots import Lots

_SIZE_RATIO = 5
_TOLERANCE = 0.02 + 1e-12
_LEAST_NET = 0.1


def in_weights(benchmark: Lots) -> Lots | None:
    """The benchmark by its column of weights, if it has one beside its values, as an index fund's download does."""
    roles = benchmark.roles
    if roles.weight is None or roles.measure == "weight":
        return None
    weights = benchmark.table.column(roles.weight).numbers_despite_typos()[0][benchmark.rows]
    return replace(
        benchmark,
        roles=replace(roles, size=roles.weight, measure="weight"),
        amounts=np.copysign(np.nan_to_num(weights), benchmark.amounts),
        is_count=np.zeros(len(weights), dtype=bool),
        currencies=np.full(len(weights), "", dtype=object),
    )


def are_alike(book: Floats, benchmark: Floats) -> bool:
    """Whether their gross values are close enough to be in one unit."""
    ours, theirs = np.abs(book).sum(), np.abs(benchmark).sum()
    return bool(ours / _SIZE_RATIO <= theirs <= ours * _SIZE_RATIO)


def benchmark_scale(book: Floats, of_book: Measure, benchmark: Floats, of_benchmark: Measure) -> float:
    """What to multiply the benchmark's values by: 1, or the book's net value over the sum of the weights."""
    net, gross, total = float(book.sum()), float(np.abs(book).sum()), float(benchmark.sum())
    in_money = ("money", "count")
    are_weights = of_benchmark not in in_money and any(abs(total / whole - 1) <= _TOLERANCE for whole in (1, 100))
    is_money = of_book in in_money or (of_book == "unknown" and gross > _SIZE_RATIO * np.abs(benchmark).sum())
    if are_weights and is_money:
        if net >= _LEAST_NET * gross:
            return net / total
        detail = (
            f"The benchmark is in weights, but the book's net value of {net:,.6g} is under a tenth of its gross value "
            f"of {gross:,.6g}, so it cannot scale them. Give the benchmark in money, or list the book's cash."
        )
    elif of_benchmark == "weight" and is_money:
        detail = f"The benchmark's weights add up to {total:,.6g}. To be scaled, they must be within 2% of 1 or of 100."
    elif of_book == "weight" and of_benchmark in in_money:
        detail = "The holdings are weights, and the benchmark is money. Give the benchmark in weights too."
    elif are_alike(book, benchmark):
        return 1
    else:
        detail = (
            f"The holdings have a gross value of {gross:,.6g}, and the benchmark of {np.abs(benchmark).sum():,.6g}. "
            "Give both in one unit or, beside a book in money, weights that add up to within 2% of 1 or of 100."
        )
    raise invalid("benchmark_mismatch", detail, field="benchmark")
