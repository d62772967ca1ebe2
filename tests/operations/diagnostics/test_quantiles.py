"""A model of a quantile is judged by the share of targets below it, and not by their mean."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from tests.support import path_of


def skewed(seed, shift=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=600)
    return pd.DataFrame({"x": x, "y": x + random.exponential(size=600) + shift})


@pytest.mark.parametrize(("family", "fields"), [("quantile", {"quantile": 0.95}), ("lad", {})])
def test_new_rows(api, family, fields):
    model = api.fit(family, "y ~ x", skewed(0), **fields)

    def findings(rows):
        found = api.ok(f"{path_of(model)}/diagnostics", data=rows)["findings"]
        return {finding["code"]: finding["message"] for finding in found}

    assert not {"bias", "poor_fit"} & findings(skewed(1)).keys()
    assert "too low" in findings(skewed(1, shift=2))["bias"]
    assert "too high: 100% of targets lie below" in findings(skewed(1, shift=-20))["bias"]

    rows = skewed(1)
    predictions = api.predict(model, rows)["predictions"]
    metrics = api.ok(f"{path_of(model)}/evaluation", data=rows)["metrics"]
    loss = mean_pinball_loss(rows.y, predictions, alpha=fields.get("quantile", 0.5))
    assert metrics["check_loss"] == pytest.approx(loss)
    assert metrics["share_below"] == pytest.approx((rows.y < predictions).mean())
