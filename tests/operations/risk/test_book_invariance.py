"""What should not matter to a book's risk does not."""

import numpy as np
import pandas as pd
import pytest

from tests.operations.risk.markets import dated, prices

RISK, BACKTEST = "/v1/portfolios/risk", "/v1/portfolios/backtest"
FIGURES = [
    "volatility",
    "specific_volatility",
    *(kind + name for kind in ("", "normal_", "historical_") for name in ("value_at_risk", "expected_shortfall")),
]


def market(seed):
    """With a crash, which the asset `new` is too young to have seen and the asset `gone` too old."""
    table = prices(seed=seed)
    table.iloc[150:] *= 0.9
    return table.assign(new=prices(seed=seed + 10).A[200:], gone=prices(seed=seed + 10).B[:100])


def book(random):
    return pd.DataFrame({"asset": list("ABC"), "desk": list("xyx"), "value": random.uniform(-1e6, 2e6, 3)})


def figures(api, table, holdings):
    fields = {"prices": dated(table), "market": "M", "risk_free_rate": 0, "holdings": holdings}
    answer = api.ok(RISK, **fields, by="desk")
    found = {name: answer["risk"][name] for name in FIGURES}
    found |= {row["name"]: row["value_at_risk"] for row in answer["groups"]}
    found |= {row["asset"]: row["shortfall_contribution"] for row in answer["holdings"] if row["asset"] in "ABC"}
    return found | {row["date"]: row["value_at_risk"] for row in api.ok(BACKTEST, **fields)["days"]}


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_splitting_into_lots_change_nothing(api, seed):
    random = np.random.default_rng(seed)
    table, whole = market(seed), book(random)
    shares = random.dirichlet(np.ones(4), 3) + np.array([2, -2, 0, 0])
    lots = whole.loc[whole.index.repeat(4)].assign(value=(whole.value.to_numpy()[:, None] * shares).ravel())
    lots = lots.sample(frac=1, random_state=seed).reset_index(drop=True)
    expected = pytest.approx(figures(api, table, whole), rel=1e-9)
    assert figures(api, table.sample(frac=1, random_state=seed), whole[::-1].reset_index(drop=True)) == expected
    assert figures(api, table, lots) == expected


@pytest.mark.parametrize("asset", ["new", "gone"])
def test_a_tiny_position_changes_nothing(api, asset):
    table, whole = market(0), book(np.random.default_rng(0))
    with_tiny = pd.concat([whole, pd.DataFrame([{"asset": asset, "desk": "x", "value": 1.0}])], ignore_index=True)
    assert figures(api, table, with_tiny) == pytest.approx(figures(api, table, whole), rel=1e-4)
