"""A row with no exposure and no claims says nothing, so it is left out and counted."""

import pandas as pd
import pytest

from tests.support import assert_same, codes, mixed_data, path_of

CLEAN = mixed_data(120)
DATA = pd.concat([CLEAN[:3].assign(years=0.0, count=0), CLEAN], ignore_index=True)
COUNTED = {"used": 120, "dropped": 3}


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("poisson", "count ~ monotone(a) + g", {"exposure": "years"}),
        ("tweedie", "I(2 * count) ~ a + offset(log(years))", {}),
    ],
)
def test_the_fit_and_its_evaluation_are_those_of_the_other_rows(api, family, formula, fields):
    model, clean = (api.fit(family, formula, data, **fields) for data in (DATA, CLEAN))
    assert (model["rows"], codes(model)) == (COUNTED, ["no_exposure", *codes(clean)])
    assert_same(model["coefficients"], clean["coefficients"])
    expected = api.get(f"{path_of(clean)}/evaluation")["metrics"]
    for evaluation in (api.get(f"{path_of(model)}/evaluation"), api.ok(f"{path_of(model)}/evaluation", data=DATA)):
        assert evaluation["rows"].items() >= COUNTED.items()
        assert_same(evaluation["metrics"], expected)
    assert api.get(f"{path_of(model)}/evaluation", folds=3)["rows"]["used"] == 120
    assert api.get(f"{path_of(model)}/diagnostics")["rows"]["used"] == 120


def test_a_comparison_and_a_screening_count_them(api):
    models = [api.fit("poisson", f"count ~ {term}", mixed_data(60, seed=1), exposure="years") for term in "ak"]
    refs = [model["name"] for model in models]
    found, clean = (api.ok("/v1/comparisons", models=refs, data=data) for data in (DATA, CLEAN))
    assert found["rows"].items() >= COUNTED.items()
    assert set(codes(found)) - set(codes(clean)) == {"no_exposure"}
    screening = api.ok("/v1/screening", data=DATA[["count", "years", "a"]], target="count", exposure="years")
    assert "no_exposure" in codes(screening)


@pytest.mark.parametrize(("years", "count"), [(0.0, 1), (-1.0, 0)])
def test_claims_without_exposure_and_a_negative_one_are_refused(api, years, count):
    data = pd.concat([DATA, CLEAN[:1].assign(years=years, count=count)])
    problem = api.fit_refused("poisson", "count ~ a", data, exposure="years")
    assert [fault["row"] for fault in problem["errors"]] == [124]
