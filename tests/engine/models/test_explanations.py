"""Reasons, points and predictions back from logarithms, against their definitions."""

import numpy as np
import pytest

from betaline.engine.models.fit import fit
from betaline.engine.models.points import PointScale
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError
from tests.engine.samples import design
from tests.engine.support import in_partitions
from tests.support import mixed_data

DATA = mixed_data()
ROWS = {name: DATA[name].to_numpy() for name in DATA}
REASONS = PredictionOptions(include=["reasons"])


@pytest.mark.parametrize(
    ("family", "target"),
    [("ols", "amount"), ("lasso", "amount"), ("huber", "amount"), ("poisson", "count"), ("logistic", "event")],
)
def test_the_stored_means_are_weighted(family, target):
    model = fit(f"{target} ~ a + b + g", ROWS, Method.of(family, weights="w"))
    np.testing.assert_allclose(model.estimate.means, np.average(design(DATA), axis=0, weights=DATA.w), rtol=1e-12)


@pytest.mark.parametrize(("family", "target"), [("logistic", "event"), ("lda", "event"), ("lad", "amount")])
def test_reasons_are_the_inputs_that_move_the_score_up_most(family, target):
    """In an additive model, an input's amount is what the score loses on average when others' values stand in."""
    rows = ROWS | {"shop": np.array([f"s{row % 20}" for row in range(len(DATA))])}
    model = fit(f"{target} ~ poly(a, 2) + hinge(a, 5) + b + g + log(w) + years + shop", rows, Method.of(family))
    reasons = predict(model, rows, REASONS).reasons
    for row in range(0, len(DATA), 37):
        own = {name: np.repeat(values[row], len(DATA)) for name, values in rows.items()}
        scores = {name: model.predictor.eta(predict(model, own | {name: rows[name]}).link) for name in reasons.inputs}
        amounts = {name: values[row] - values.mean() for name, values in scores.items()}
        expected = sorted((name for name in amounts if amounts[name] > 0), key=amounts.get, reverse=True)[:4]
        assert [reasons.inputs[at] for at in reasons.ranked[:, row] if at >= 0] == expected
        np.testing.assert_allclose(reasons.amounts[: len(expected), row], [amounts[name] for name in expected])


def test_an_interaction_is_shared_equally_and_an_exposure_is_no_reason():
    model = fit("count ~ a:w + offset(log(years))", ROWS, Method.of("poisson"))
    reasons = predict(model, {"a": [9.0, 1.0], "w": [2.0, 1.0], "years": [3.0, 3.0]}, REASONS).reasons
    half = model.coefficients[0, 1] * (18 - (DATA.a * DATA.w).mean()) / 2
    np.testing.assert_allclose(reasons.amounts[:, 0], [half, half, np.nan, np.nan])
    assert reasons.ranked.T.tolist() == [[0, 1, -1, -1], [-1] * 4]


@pytest.mark.parametrize("event", [0, 1])
def test_points_follow_the_odds_against_the_event(event):
    model = fit("event ~ a + g", ROWS, Method.of("logistic", positive_class=event))
    prediction = predict(model, ROWS, PredictionOptions(points=PointScale(600, 50, 20)))
    against = prediction.probabilities[1 - event] / prediction.probabilities[event]
    np.testing.assert_allclose(prediction.points, 600 + 20 * np.log2(against / 50))


@pytest.mark.parametrize(
    ("target", "forward", "back"),
    [
        ("log(amount)", np.log, np.exp),
        ("log1p(amount)", np.log1p, np.expm1),
        ("log10(amount)", np.log10, lambda v: 10**v),
        ("log(amount, 0.5)", lambda y: -np.log2(y), lambda v: 0.5**v),
        ("log(2 * amount + 1)", lambda y: np.log(2 * y + 1), lambda v: np.expm1(v) / 2),
        ("log2(10 - amount / 4)", lambda y: np.log2(10 - y / 4), lambda v: 4 * (10 - 2**v)),
    ],
)
def test_the_mean_is_the_average_over_the_training_residuals(target, forward, back):
    method = Method.of("ols", weights="w", offset="shift")
    model = fit(f"{target} ~ a + g", ROWS, method)
    plain = predict(model, ROWS, PredictionOptions(interval="prediction"))
    residuals = forward(ROWS["amount"]) - plain.values
    mean = predict(model, ROWS, PredictionOptions(interval="prediction", back_transform="mean"))
    np.testing.assert_allclose(mean.values, np.average(back(plain.values[:, None] + residuals), 1, DATA.w), rtol=1e-11)
    np.testing.assert_allclose(
        [mean.lower, mean.upper], np.sort(back(np.array([plain.lower, plain.upper])), axis=0), rtol=1e-11
    )
    np.testing.assert_allclose(
        predict(model, ROWS, PredictionOptions(back_transform="median")).values, back(plain.values)
    )
    assert "transformed_target" not in [notice.code for notice in mean.notices]
    streamed = fit(f"{target} ~ a + g", in_partitions(ROWS, 70), method)
    assert streamed.estimate.smearing == pytest.approx(model.estimate.smearing, rel=1e-12)


def test_a_confidence_interval_is_smeared_with_its_mean():
    model = fit("log(amount) ~ a", ROWS, Method.of("ols"))
    median, mean = (
        predict(model, ROWS, PredictionOptions(interval="confidence", back_transform=to)) for to in ("median", "mean")
    )
    np.testing.assert_allclose(mean.lower / median.lower, mean.values / median.values)


@pytest.mark.parametrize(
    ("formula", "method", "wanted"),
    [
        ("amount ~ a", Method.of("ols"), PredictionOptions(back_transform="median")),
        ("sqrt(amount) ~ a", Method.of("ols"), PredictionOptions(back_transform="mean")),
        ("scale(amount) ~ a", Method.of("ols"), PredictionOptions(back_transform="mean")),
        ("log(log(amount)) ~ a", Method.of("ols"), PredictionOptions(back_transform="mean")),
        ("log(amount / years) ~ a", Method.of("ols"), PredictionOptions(back_transform="median")),
        ("event ~ a", Method.of("logistic", link="probit"), PredictionOptions(points=PointScale(600, 50, 20))),
        ("count ~ a", Method.of("poisson"), PredictionOptions(points=PointScale(600, 50, 20))),
        ("kind ~ a", Method.of("softmax"), REASONS),
        ("amount ~ a", Method.of("mlp"), REASONS),
    ],
)
def test_what_a_model_cannot_give_is_refused(formula, method, wanted):
    with pytest.raises(InvalidInputError) as refusal:
        predict(fit(formula, ROWS, method), ROWS, wanted)
    assert refusal.value.code == "option_not_applicable"
