"""A fit, its predictions and its diagnostics agree about overdispersion."""

import numpy as np
import pandas as pd
import scipy

from tests.operations.diagnostics.support import ask, by
from tests.support import codes


def test_one_claim_on_a_short_policy_is_no_overdispersion(api):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.normal(size=2000), "years": random.uniform(0.001, 1, 2000)})
    table["y"] = random.poisson(0.1 * table.years * np.exp(table.x / 3))
    table.loc[0, ["years", "y"]] = [0.0002, 1]
    model = api.fit("poisson", "y ~ x", table.to_parquet(), exposure="years")
    assert model["statistics"]["dispersion"] > 1.5
    assert codes(model) == codes(api.predict(model, {"x": [0], "years": [1]}, interval="prediction")) == []
    answer = ask(api, model, "diagnostics")
    test = by(answer["tests"], "name").loc["overdispersion"]
    assert scipy.special.chdtrc(test.df, test.statistic) < 1e-12
    assert test.p_value > 0.05
