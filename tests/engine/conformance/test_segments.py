"""Under `by`, every way to fit gives each group what a fit of its rows alone would."""

from dataclasses import replace

import numpy as np
import pytest

from betaline.engine.data.frame import Categorical
from betaline.engine.models import segment_fit
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.engine.models.segment_tables import average_coefficients, group_coefficients
from betaline.engine.models.withheld import stated_coefficients
from betaline.operations.documents import document_of, model_from
from tests.engine.conformance.cases import CASES, FORMULA, each
from tests.engine.support import in_partitions, take


def numbers(values):
    return values.codes if isinstance(values, Categorical) else values


def assert_as_alone(model, rows, formula, method, options):
    together = predict(model, rows, options)
    for group, label in enumerate(model.segments.names(np.arange(model.segments.count))):
        chosen = rows["part"] == label
        alone = fit(formula, take(rows, chosen), method)
        for name, values in group_coefficients(model, np.array([group])).items():
            np.testing.assert_allclose(values[0], getattr(stated_coefficients(alone), name), 2e-6, 1e-8, err_msg=name)
        own = model.of_group(group).estimate
        assert own.statistics == pytest.approx(alone.estimate.statistics, rel=1e-6, nan_ok=True)
        expected = predict(alone, take(rows, chosen), options)
        for name in ("values", "lower", "upper", "contributions"):
            if (values := getattr(expected, name)) is not None:
                np.testing.assert_allclose(numbers(getattr(together, name))[..., chosen], numbers(values), 2e-6, 1e-7)


@each(case for case in CASES if "select" not in case.varied)
def test_each_group_gets_its_own_fit_which_survives_storage(case):
    rows = case.simulate(170) | {"part": np.where(np.arange(170) % 15 < 8, "p", "q").astype(object)}
    model = fit(FORMULA, rows, case.method(by="part"))
    model = model_from(document_of(model, name="m", formula=FORMULA))
    interval = "confidence" if model.predictor.classes <= 2 else None
    include = ["contributions"] * model.predictor.has_coefficients
    assert_as_alone(model, rows, FORMULA, case.method(), PredictionOptions(interval=interval, include=include))
    one = predict(model, take(rows, slice(9, 10)))
    np.testing.assert_array_equal(one.link[:, 0], predict(model, rows).link[:, 9])


@each(case for case in CASES if case.family.batches and not case.varied)
@pytest.mark.parametrize(
    ("formula", "fields"),
    [("y ~ x + g - 1", {}), ("y ~ 1", {}), ("y ~ x + z", {"offset": "shift"}), ("y ~ x", {"weights": "copies"}),
     ("y ~ x", {"covariance": "hc3"}), ("y ~ x", {"covariance": "hac"}), ("y ~ x", {"cluster": "site"}),
     ("y ~ x", {"weights": "years", "weights_kind": "sampling"})],
)  # fmt: skip
def test_groups_of_unequal_sizes_take_the_options_of_a_fit(case, formula, fields):
    fields = fields | {"covariance": "cluster"} if "cluster" in fields else fields
    rows = case.simulate(200) | {"part": np.random.default_rng(0).choice([1, 2, 3], 200, p=[0.3, 0.32, 0.38])}
    model = fit(formula, rows, case.method(by="part", **fields))
    assert_as_alone(model, rows, formula, case.method(**fields), PredictionOptions(interval="confidence"))


@each(case for case in CASES if case.family.streams and not case.varied)
@pytest.mark.parametrize("bundle_bytes", [10**9, 25_000, 1000], ids=["one pass", "several", "each group streamed"])
def test_a_streamed_fit_equals_one_in_memory(case, bundle_bytes, monkeypatch):
    monkeypatch.setattr(segment_fit, "_MOST_BUNDLE_BYTES", bundle_bytes)
    rows = case.simulate(180) | {"part": np.repeat(["q", "p", "r", "p", "lone"], [50, 30, 60, 39, 1]).astype(object)}
    rows["x"][7] = np.nan
    method = case.method(by="part", **{"penalty": 0.1} if case.family.defaults.get("penalty") else {})
    held, streamed = (fit("y ~ scale(x) + g", data, method) for data in (rows, in_partitions(rows, 40)))
    assert (streamed.rows, streamed.segments.failures) == (held.rows, held.segments.failures)
    fitted = np.flatnonzero(held.segments.is_fitted)
    for name, values in group_coefficients(held, fitted).items():
        np.testing.assert_allclose(group_coefficients(streamed, fitted)[name], values, 1e-5, 1e-7, err_msg=name)


def test_a_logarithm_is_undone_by_each_groups_own_factor():
    random = np.random.default_rng(1)
    rows = {"x": random.normal(size=90), "part": np.arange(90) % 3}
    rows["y"] = np.exp(rows["x"] + random.normal(size=90) * (0.2 + rows["part"]))
    model = fit("log(y) ~ x", rows, Method.of("ols", by="part"))
    options = PredictionOptions(interval="prediction", back_transform="mean")
    assert_as_alone(model, rows, "log(y) ~ x", Method.of("ols"), options)


def test_the_intervals_of_groups_and_of_their_average_cover():
    random = np.random.default_rng(2)
    groups, terms = 1500, 2
    part = np.repeat(np.arange(groups), 8)
    slopes = 1 + random.normal(size=groups)
    rows = {"x": random.normal(size=len(part)), "part": part}
    rows["y"] = slopes[part] * rows["x"] + random.normal(size=len(part)) * (1 + part % 5)
    model = fit("y ~ x", rows, Method.of("ols", by="part"))
    table = group_coefficients(model, np.arange(groups))
    covered = (table["ci_low"][:, 0, 1] < slopes) & (slopes < table["ci_high"][:, 0, 1])
    assert covered.mean() == pytest.approx(0.95, abs=0.02)
    average = average_coefficients(model)
    assert abs(average["estimate"][0, 1] - 1) < 3 * average["std_error"][0, 1]
    np.testing.assert_allclose(average["std_error"], table["estimate"].std(axis=0, ddof=1) / groups**0.5)

    lagged = replace(model, recipe=replace(model.recipe, options=Method.of("ols", by="part", hac_lags=3).options))
    for term in range(terms):
        series = fit("b ~ 1", {"b": table["estimate"][:, 0, term]}, Method.of("ols", covariance="hac", hac_lags=3))
        assert average_coefficients(lagged)["std_error"][0, term] == pytest.approx(series.estimate.std_errors[0, 0])
