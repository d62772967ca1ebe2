"""Refuse returns that were sent with no unit, and are too large to be decimals."""

from collections.abc import Sequence

import numpy as np

from betaline.engine.risk.calendars import Frequency
from betaline.engine.risk.series import Series
from betaline.errors import invalid

# No market's median return is this large, and in percent nearly every one's is.
_LARGEST_MEDIAN: dict[Frequency, float] = {
    "daily": 0.15,
    "weekly": 0.25,
    "monthly": 0.35,
    "quarterly": 0.6,
    "yearly": 1,
}
_UNKNOWN_FREQUENCY = 0.35
_FEW_RETURNS = 20
_SAMPLED = 250


def refuse_percentages(many: Sequence[Series]) -> None:
    """Judged by the median size of each table's returns, which a crash or a code for missing does not move."""
    for series in many:
        if series.are_prices:
            continue
        rows, days = series.values.shape
        sizes = np.abs(series.values[:: rows // _SAMPLED + 1, :: days // _SAMPLED + 1])
        sizes = sizes[(sizes > 0) & ~np.isin(sizes, (66, 77, 88, 99))]
        limit = _LARGEST_MEDIAN.get(series.frequency, _UNKNOWN_FREQUENCY) if series.dated else _UNKNOWN_FREQUENCY
        if len(sizes) and (typical := np.median(sizes)) > max(limit, 0.5 * (days < _FEW_RETURNS)):
            detail = (
                f"A typical return in `{series.source}` is {typical:.3g}, or {typical:.0%} as a decimal. "
                "Set `returns_unit` to percent, or to decimal if that is so. Send prices as `prices`."
            )
            raise invalid("unit_required", detail, field="returns_unit")
