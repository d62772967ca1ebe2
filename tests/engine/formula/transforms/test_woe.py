import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.data.folds import Folds
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.evaluation import evaluate
from betaline.engine.diagnostics.predictions import cross_validated_predictions, fitted_predictions
from betaline.engine.diagnostics.sample import Sample
from tests.engine.support import figures, fitted, in_partitions, notices, predicted, refusal

ROWS = {
    "g": np.array(["a", "a", "a", "b", "b", None, None], dtype=object),
    "y": np.array([1, 0, 0, 0, 0, 1, 0]),
    "w": np.array([2, 1, 2, 1, 1, 3, 1]),
}
RANDOM = np.random.default_rng(0)
NOISE = {"g": RANDOM.integers(200, size=2000).astype(str), "y": RANDOM.integers(2, size=2000)}


def test_the_table_is_of_weighted_shares_and_a_zero_gains_a_half():
    learnt = fitted("logistic", "y ~ woe(g)", ROWS, weights="w", penalty=0.1).encoding.learnt["woe(g)"]
    non_events, events = np.array([3, 2.5, 1]) / 6, np.array([2, 0.5, 3]) / 5
    assert [row["level"] for row in learnt["table"]] == ["a", "b", None]
    assert_allclose([row["woe"] for row in learnt["table"]], np.log(non_events / events))
    assert learnt["information_value"] == pytest.approx((non_events - events) @ np.log(non_events / events))


@pytest.mark.parametrize("event", [0, 1])
def test_alone_its_coefficient_is_minus_one_and_a_gap_that_training_never_saw_scores_zero(event):
    model = fitted("logistic", "y ~ woe(g)", NOISE | {"g": NOISE["g"].astype("U1")}, positive_class=event)
    assert figures(model)[1] == pytest.approx(-1)
    prediction = predicted(model, {"g": np.array([None, None], dtype=object)})
    assert_allclose(prediction.link, figures(model)[0])
    assert notices(prediction) == ["unseen_level"]


def test_it_needs_two_classes():
    assert "two classes" in refusal("ols", "y ~ woe(g)", ROWS).detail


def test_noise_of_200_levels_has_a_held_out_auc_near_a_half():
    model = fitted("logistic", "y ~ woe(g)", NOISE)
    sample = Sample.of(model, frame_of(NOISE, model.recipe.needs))
    assert evaluate(model, fitted_predictions(sample)).metrics["auc"] > 0.65
    assert evaluate(model, cross_validated_predictions(sample, Folds(5, 0, 2))).metrics["auc"] == pytest.approx(
        0.5, abs=0.04
    )


def test_noise_does_not_fool_the_choice_of_a_penalty_in_memory_or_streamed():
    options = {"penalty": "cv", "l1_ratio": 1.0, "folds": 3}
    model = fitted("logistic", "y ~ woe(g)", NOISE, **options)
    assert abs(figures(model)[1]) < 0.1
    assert model.estimate.curve.deviances.min() > 2 * np.log(2) - 0.01
    streamed = fitted("logistic", "y ~ woe(g)", in_partitions(NOISE, 1100), **options)
    assert_allclose(streamed.estimate.curve.deviances, model.estimate.curve.deviances, rtol=1e-7)
