"""Effects, their curves and reasons hold for every family and every transform."""

import numpy as np
import pytest

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.effects import effect_curve, effect_inputs, marginal_effects, response_count
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.formula.transforms import transforms
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.engine.models.reasons import score_coefficients
from tests.engine.conformance.cases import CASES, each
from tests.engine.conformance.formulas import EVENTS, example_of, rows_with_gaps

ROWS = rows_with_gaps(EVENTS, 240)


def sample_of(model, rows):
    return Sample.of(model, frame_of(rows, model.recipe.needs))


@each(CASES)
def test_each_family_has_the_slope_of_its_predictions_and_its_training_means(case):
    model = case.model
    if (coefficients := score_coefficients(model)) is not None:
        scores = (
            model.predictor.eta(predict(model, case.rows).link) if model.outputs > 1 else predict(model, case.rows).link
        )
        assert coefficients @ model.estimate.means == pytest.approx(scores.mean())
    if not response_count(model):
        return

    def average(step):
        prediction = predict(model, case.rows | {"x": case.rows["x"] + step})
        responses = prediction.values[None] if model.classes is None else prediction.probabilities
        return responses[-response_count(model) :].mean(axis=1)

    slope = next(each for each in marginal_effects(sample_of(model, case.rows)) if each.term == "x")
    np.testing.assert_allclose(slope.estimates, (average(1e-5) - average(-1e-5)) / 2e-5, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", [name for name, transform in transforms().items() if transform.tags.can_be_term])
def test_each_input_of_each_transform_has_an_effect_and_a_curve(name):
    model = fit(f"y ~ {example_of(name)}", ROWS, EVENTS.method())
    sample = sample_of(model, ROWS)
    effects = marginal_effects(sample)
    assert {effect.input for effect in effects} == set(effect_inputs(model))
    has_errors = not model.encoding.taught_by_target
    assert np.isfinite([effect.estimates for effect in effects]).all()
    assert all(np.isfinite(effect.std_error) == has_errors for effect in effects)
    for column in effect_inputs(model):
        curve = effect_curve(sample, column, 0.95)
        assert ((curve.low <= curve.responses) & (curve.responses <= curve.high)).all() == has_errors
