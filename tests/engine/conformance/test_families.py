"""What must hold of every family, under each choice of its options."""

from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.families import families
from betaline.engine.glm.distributions import CountDistribution
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.errors import InvalidInputError
from betaline.schemas.models import FamilyName
from tests.engine.conformance.cases import CASES, FORMULA, each
from tests.engine.support import (
    as_json,
    assert_same_model,
    assert_same_predictions,
    from_json,
    in_partitions,
    take,
)

# The families in which a weight of 2 is not the same as two rows.
WEIGHTS_ARE_NOT_COPIES = {
    "huber": "weights are precisions, as in MASS's rlm",
    "mlp": "the search ends short of a minimum, at a point that rounding decides",
}

WEIGHTED = [case for case in CASES if "weights" in case.family.roles]
DEFAULTS = [case for case in CASES if not case.varied]


def counts_rows(case):
    """Folds are drawn, and criteria worked out, by the row."""
    return any(case.method().options[option] in ("cv", "aic", "bic") for option in case.family.options)


def everything(model):
    """All that can be asked of this model's predictions."""
    predictor = model.predictor
    has_counts = predictor.glm is not None and isinstance(predictor.glm.distribution, CountDistribution)
    extras = {"mode": True, "odds": predictor.has_probabilities, "contributions": predictor.has_coefficients}
    return PredictionOptions(
        interval={0: "prediction", 2: "confidence"}.get(predictor.classes),
        include=[name for name, is_given in extras.items() if is_given],
        counts=[0, 3] if has_counts else None,
    )


def test_the_schema_names_every_family_and_no_other():
    assert set(get_args(FamilyName)) == set(families()), "a family is a file, and its name in `FamilyName`"


@each(CASES)
def test_a_fit_keeps_the_distribution_and_link_that_its_family_declares(case):
    fitted = case.model.predictor.glm
    if fitted is None:
        assert case.model.classes is not None, "a predictor of numbers needs a `glm`"
    else:
        assert type(fitted.distribution) is type(case.glm.distribution), "`Family.glm` must be what `fit` uses"
        assert fitted.link.name == case.glm.link.name


@each(CASES)
def test_predictions_beat_a_constant(case):
    prediction, y = predict(case.model, case.rows), case.rows["y"]
    assert prediction.valid.all()
    if case.model.classes is None:
        assert np.corrcoef(prediction.values, y)[0, 1] > 0.1
        assert abs(np.mean(prediction.values - y)) < y.std()
    else:
        assert np.mean(np.array(prediction.values.values()) == y) > 1 / len(set(y))
    if prediction.probabilities is not None:
        assert_allclose(prediction.probabilities.sum(axis=0), 1, rtol=1e-12)


@each(CASES)
def test_a_row_alone_is_predicted_as_in_a_batch(case):
    wanted = everything(case.model)
    batch = predict(case.model, take(case.rows, slice(70)), wanted)
    for row in (slice(0, 1), slice(69, 70)):
        assert_same_predictions(predict(case.model, take(case.rows, row), wanted), batch, row)


@each(CASES)
def test_a_stored_model_is_the_same_model(case):
    content = as_json(case.model)
    restored = from_json(content)
    assert as_json(restored) == content
    assert type(restored.predictor) is type(case.model.predictor)
    rows, wanted = take(case.rows, slice(10)), everything(case.model)
    assert_same_predictions(predict(restored, rows, wanted), predict(case.model, rows, wanted))


@each(CASES)
def test_a_streamed_fit_equals_one_in_memory_or_is_refused(case):
    dataset = in_partitions(case.rows, 60)
    if case.model.recipe.streaming_obstacle is None:
        assert_same_model(fit(FORMULA, dataset, case.method()), case.model, case.rows)
    else:
        with pytest.raises(InvalidInputError, match="must be in memory"):
            fit(FORMULA, dataset, case.method())


@each(case for case in WEIGHTED if case.family_name not in WEIGHTS_ARE_NOT_COPIES and not counts_rows(case))
def test_whole_weights_are_repeated_rows(case):
    weighted = fit(FORMULA, case.rows, case.method(weights="copies"))
    copies = np.repeat(np.arange(150), case.rows["copies"].astype(int))
    repeated = fit(FORMULA, take(case.rows, copies), case.method())
    advice = "the fit must heed `weights`, or its family be listed in WEIGHTS_ARE_NOT_COPIES"
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-7, atol=1e-9, err_msg=advice)
    deviances = [model.estimate.statistics.get("deviance", np.nan) for model in (weighted, repeated)]
    assert_allclose(*deviances, rtol=1e-8)


@each(case for case in WEIGHTED if not case.varied)
def test_rows_of_no_weight_are_as_if_absent(case):
    rows = case.rows | {"copies": case.rows["copies"] - 1}
    kept = take(rows, rows["copies"] > 0)
    method = case.method(weights="copies")
    weighted = fit(FORMULA, rows, method)
    assert_same_model(weighted, fit(FORMULA, kept, method), rows, rtol=1e-7)
    assert not np.allclose(predict(weighted, rows).link, predict(fit(FORMULA, kept, case.method()), rows).link)


@each(case for case in DEFAULTS if "offset" in case.family.roles and not counts_rows(case))
def test_a_constant_offset_moves_only_the_intercept(case):
    rows = case.rows | {"shift": np.full(150, 0.1)}
    moved = fit(FORMULA, rows, case.method(offset="shift"))
    assert_allclose(moved.coefficients[0, 0], case.model.coefficients[0, 0] - 0.1, atol=1e-7)
    assert_allclose(predict(moved, rows).link, predict(case.model, rows).link, atol=1e-7)


@each(case for case in DEFAULTS if "exposure" in case.family.roles)
def test_an_exposure_is_the_offset_of_its_logarithm(case):
    rows = case.rows | {"years": case.rows["copies"], "shift": np.log(case.rows["copies"])}
    exposed, offset = (fit(FORMULA, rows, case.method(**role)) for role in ({"exposure": "years"}, {"offset": "shift"}))
    assert_allclose(predict(exposed, rows).values, predict(offset, rows).values, rtol=1e-9)
