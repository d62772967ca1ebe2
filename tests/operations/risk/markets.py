"""Seeded synthetic markets."""

import numpy as np
import pandas as pd

BETAS, LOADINGS = "/v1/capm/betas", "/v1/factors/loadings"
HOLIDAYS = pd.to_datetime(["2023-01-16", "2023-05-31", "2023-07-04", "2023-09-29"])
LONG = {"asset_column": "ticker", "value_column": "value"}


def returns(days=300, seed=0, start="2023-01-03"):
    random = np.random.default_rng(seed)
    market = random.normal(0.0004, 0.01, days)
    assets = {
        name: beta * market + 0.008 * random.standard_t(5, days)
        for name, beta in zip("ABC", (0.6, 1, 1.5), strict=True)
    }
    return pd.DataFrame(assets | {"M": market}, index=pd.bdate_range(start, periods=days))


def prices(**options):
    return 100 * np.exp(returns(**options).cumsum())


def changes(table, return_type):
    return (np.log(table).diff() if return_type == "log" else table / table.shift() - 1)[1:]


def every_day(days=200):
    return prices(days=days).set_axis(pd.date_range("2023-01-06", periods=days))


def dated(frame):
    frame = pd.DataFrame(frame)
    return frame.assign(date=frame.index.strftime("%Y-%m-%d"))


def betas(api, **fields):
    rate = {} if any(key.startswith("risk_free") for key in fields) else {"risk_free_rate": 0}
    market = {} if any(key.startswith("market") for key in fields) else {"market": "M"}
    answer = api.ok(BETAS, **rate, **market, **fields)
    return pd.DataFrame(answer["betas"]), answer


def slope(y, x):
    """Through the origin, on the dates that both have."""
    both = pd.concat([y, x], axis=1, sort=True).dropna().to_numpy()
    return both[:, 0] @ both[:, 1] / (both[:, 1] @ both[:, 1])


def given(fields):
    """A form has no null, so a field is left out instead."""
    return {name: value for name, value in fields.items() if value is not None}
