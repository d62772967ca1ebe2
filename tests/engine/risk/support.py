"""The risk engine on data frames, which are dated if their index is."""

import numpy as np
import pandas as pd
import pytest

from betaline.engine.risk.estimation import estimate
from betaline.engine.risk.options import LoadingOptions, RiskOptions
from betaline.engine.risk.rates import DatedRate
from betaline.engine.risk.regressions import Status
from betaline.engine.risk.series import Series
from betaline.errors import InvalidInputError


def series(source, table):
    table = pd.DataFrame(table).sort_index()
    dated = isinstance(table.index, pd.DatetimeIndex)
    days = table.index.to_numpy("datetime64[D]").astype(np.int64) if dated else np.arange(1, len(table) + 1)
    return Series(source, list(table), days, table.to_numpy(float).T, source.endswith("prices"), dated)


def _take(fields, *sources):
    return next((series(source, fields.pop(source)) for source in sources if source in fields), None)


def _rate(fields):
    rates = _take(fields, "annual_rates", "period_rates")
    if rates is None:
        fields.setdefault("risk_free_rate", 0)
    return rates and DatedRate(rates, rates.source == "annual_rates")


def _coefficient(result, coefficient, name):
    fits, windows = result.fits, result.regressions.windows
    figures = {
        "asset": np.array(result.panel.names)[:, None],
        "start": [result.panel.date(start) for start in windows.starts],
        "end": [result.panel.date(stop - 1) for stop in windows.stops],
        "n": fits.counts,
        name: fits.estimates[coefficient],
        "std_error": fits.errors[coefficient],
        "ci_low": fits.estimates[coefficient] - result.margins(coefficient),
        "ci_high": fits.estimates[coefficient] + result.margins(coefficient),
        "alpha": fits.estimates[-1] if result.options.intercept else np.nan,
        "r_squared": fits.r_squared,
        "residual_volatility": fits.volatility,
        "adjusted_beta": result.shrinkage.slopes[0] if result.shrinkage else np.nan,
        "status": np.array([status.name for status in Status])[fits.status],
    }
    return pd.DataFrame({key: np.broadcast_to(values, fits.counts.shape).ravel() for key, values in figures.items()})


def betas(**fields):
    """A row for each asset and window, and the estimates. With no market of its own, it is the last column."""
    assets = _take(fields, "prices", "returns")
    market = _take(fields, "market_prices", "market_returns")
    if market is None:
        last = len(assets.names) - 1
        assets, market = assets.select(range(last)), assets.select([last])
    rate = _rate(fields)
    result = estimate([assets], market, RiskOptions(**fields), rate)
    return _coefficient(result, 0, "beta"), result


def loadings(factors, **fields):
    """A table like that of `betas` for each factor and the intercept, and the estimates."""
    assets, rate = _take(fields, "prices", "returns"), _rate(fields)
    result = estimate([assets], series("factors", factors), LoadingOptions(**fields), rate)
    names = result.panel.factor_names + ["alpha"] * result.options.intercept
    return {name: _coefficient(result, at, "loading") for at, name in enumerate(names)}, result


def refusal(**fields):
    with pytest.raises(InvalidInputError) as caught:
        betas(**fields)
    return caught.value


def codes(result):
    return [notice.code for notice in result.notices]


def said(result, code):
    return result.notices[codes(result).index(code)].message
