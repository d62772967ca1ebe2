"""Marginal effects, against statsmodels and against differences of the model's own predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.effects import effect_curve, marginal_effects
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from tests.support import mixed_data

DATA = mixed_data(400)


def arrays(data):
    return {name: data[name].to_numpy() for name in data}


def sample_of(formula, family, data=DATA, **options):
    model = fit(formula, arrays(data), Method.of(family, **options))
    return Sample.of(model, frame_of(arrays(data), model.recipe.needs))


def effects_of(sample):
    return {effect.term: effect for effect in marginal_effects(sample)}


def average(model, data, weights=None):
    prediction = predict(model, arrays(data))
    if model.classes is None:
        responses = prediction.values[None]
    else:
        responses = prediction.probabilities[1:] if model.class_count == 2 else prediction.probabilities
    valid = prediction.valid
    return np.average(responses[:, valid], axis=1, weights=None if weights is None else data[weights][valid])


def with_coefficients(model, coefficients):
    predictor = replace(model.predictor, coefficients=coefficients)
    return replace(model, estimate=replace(model.estimate, predictor=predictor))


@pytest.mark.parametrize(
    ("family", "target", "theirs"), [("logistic", "event", smf.logit), ("poisson", "count", smf.poisson)]
)
def test_effects_equal_those_of_statsmodels(family, target, theirs):
    data = DATA.assign(b=DATA.b / 1e4, flag=np.where(DATA.g == "mid", "yes", "no"))
    found = effects_of(sample_of(f"{target} ~ a + b + flag", family, data))
    expected = theirs(f"{target} ~ a + b + flag", data).fit(disp=0).get_margeff(dummy=True)
    ordered = [found[term] for term in ("flag[yes]", "a", "b")]
    np.testing.assert_allclose([effect.estimates[0] for effect in ordered], expected.margeff, rtol=1e-7)
    np.testing.assert_allclose([effect.std_error for effect in ordered], expected.margeff_se, rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("ols", "amount ~ poly(a, 3) * g + log(years):a", {"weights": "w"}),
        ("ols", "amount ~ a + lag(a, 2) * g + log(years)", {}),
        ("poisson", "count ~ hinge(a, 5) + a:g + sqrt(years)", {"exposure": "years", "covariance": "hc1"}),
        ("logistic", "event ~ scale(a) * g + I(a / years)", {"link": "probit", "offset": "shift"}),
        ("logistic", 'event ~ a + years + ordinal(g, "low", "mid", "top")', {}),
        ("gamma", "amount ~ ns(a, df=3) + g + bs(years, df=4)", {"link": "inverse"}),
        ("lasso", "amount ~ a * g + years", {"penalty": 0.01}),
        ("softmax", "kind ~ a * g + years", {}),
        ("lda", "event ~ a + g + years", {}),
        ("mlp", "amount ~ a + g + years", {}),
    ],
)
def test_effects_and_errors_equal_differences_of_predictions(family, formula, options):
    sample = sample_of(formula, family, **options)
    model = sample.model
    weights = options.get("weights")

    def by_hand(model):
        def slope(name):
            ends = [average(model, DATA.assign(**{name: DATA[name] + step}), weights) for step in (1e-5, -1e-5)]
            return (ends[0] - ends[1]) / 2e-5

        top, low = (average(model, DATA.assign(g=level), weights) for level in ("top", "low"))
        return np.array([slope("a"), slope("years"), top - low])

    found = [effects_of(sample)[term] for term in ("a", "years", "g[top]")]
    np.testing.assert_allclose([effect.estimates for effect in found], by_hand(model), rtol=2e-6, atol=1e-9)
    if model.estimate.factor is None:
        assert np.isnan([effect.std_error for effect in found]).all()
        return
    # The variance is the sum of squared changes along the columns of the covariance's factor.
    directions = model.estimate.factor.T.copy()
    directions[:, 0] -= directions @ model.estimate.center
    changes = [
        by_hand(with_coefficients(model, model.coefficients + 0.01 * direction))
        - by_hand(with_coefficients(model, model.coefficients - 0.01 * direction))
        for direction in directions
    ]
    expected = np.linalg.norm(np.array(changes)[:, :, 0] / 0.02, axis=0)
    np.testing.assert_allclose([effect.std_error for effect in found], expected, rtol=1e-4)


def test_a_linear_model_gives_its_coefficients_with_a_chosen_reference_and_many_levels():
    data = DATA.assign(shop=[f"s{row % 20:02}" for row in range(len(DATA))])
    sample = sample_of('amount ~ b + C(g, ref="mid") + shop', "ols", data)
    found = effects_of(sample)
    model = sample.model
    assert list(found) == model.encoding.names[1:]
    assert found["g[top]"].reference == "mid"
    np.testing.assert_allclose([each.estimates[0] for each in found.values()], model.coefficients[0, 1:], rtol=1e-9)
    np.testing.assert_allclose([each.std_error for each in found.values()], model.estimate.std_errors[0, 1:], rtol=1e-9)


def test_a_skewed_column_under_a_logarithm_gets_its_exact_slope():
    size = np.exp(3 * np.random.default_rng(0).normal(size=len(DATA)))
    for term, column, derivative in [("log", size, 1 / size), ("log1p", size.round(), 1 / (1 + size.round()))]:
        sample = sample_of(f"amount ~ {term}(size)", "ols", DATA.assign(size=column))
        expected = sample.model.coefficients[0, 1] * derivative.mean()
        assert effects_of(sample)["size"].estimates[0] == pytest.approx(expected, rel=1e-7)


def test_an_effect_that_does_not_exist_is_undefined():
    data = DATA.assign(twice=2 * DATA.a, root=DATA.k - 1.0)
    found = effects_of(sample_of("amount ~ a + twice + sqrt(root) + w + I(3 * w)", "ols", data))
    assert {term: bool(np.isfinite(each.estimates[0])) for term, each in found.items()} == {
        "a": True,
        "twice": False,
        "root": False,
        "w": True,
    }


def test_the_curve_of_a_lone_input_is_the_prediction_with_its_confidence_interval():
    sample = sample_of("event ~ poly(a, 2)", "logistic")
    curve = effect_curve(sample, "a", 0.9)
    expected = predict(sample.model, {"a": curve.points}, PredictionOptions(interval="confidence", confidence=0.9))
    assert (curve.points[0], curve.points[-1]) == (DATA.a.min(), DATA.a.max())
    np.testing.assert_allclose(
        [curve.responses[0], curve.low, curve.high], [expected.probabilities[1], expected.lower, expected.upper]
    )


def with_gaps():
    shop = np.array([f"s{row % 3}" if row % 20 else f"rare{row}" for row in range(len(DATA))], dtype=object)
    return DATA.assign(
        a=DATA.a.mask(DATA.index % 9 == 0), g=DATA.g.astype(object).mask(DATA.index % 7 == 0, None), shop=shop
    )


@pytest.mark.parametrize(
    ("terms", "name", "reference", "others"),
    [
        ("cut(a, c(-Inf, 4, 6, Inf)) * b", "a", 0, {"(4, 6]": 5, "(6, Inf]": 7}),
        ("woe(cut(a, c(-Inf, 5, Inf)))", "a", 0, {"(5, Inf]": 7, "missing": np.nan}),
        ("I(k >= 2) + offset(log(years))", "k", 1, {"2 to 3": 2}),
        ("is_missing(a)", "a", 1, {"missing": np.nan}),
        ("lump(shop, 10)", "shop", "s0", {"s1": "s1", "s2": "s2", "other": "new"}),
        ('impute(g, "none") + b', "g", "low", {"mid": "mid", "top": "top", "none": None}),
        ('I(g == "top"):b + woe(g)', "g", "low", {"mid": "mid", "top": "top"}),
    ],
)
def test_bands_and_levels_are_measured_against_the_first(terms, name, reference, others):
    data = with_gaps()
    sample = sample_of(f"event ~ {terms}", "logistic", data)
    used = data.iloc[sample.observations.positions]

    def at(value):
        column = np.full(len(used), value, dtype=object if name in ("g", "shop") else float)
        return average(sample.model, used.assign(**{name: pd.Series(column, used.index, column.dtype)}))[0]

    found = {each.level: each.estimates[0] for each in marginal_effects(sample) if each.input == name}
    assert found == pytest.approx({level: at(value) - at(reference) for level, value in others.items()})


def test_a_jump_at_a_common_value_leaves_the_slope_alone_and_missing_rows_do_not_dilute_it():
    sample = sample_of("amount ~ k + I(k > 2) + impute(a)", "ols", with_gaps())
    coefficients = dict(zip(sample.model.encoding.names, sample.model.coefficients[0], strict=True))
    found = effects_of(sample)
    assert found["a"].estimates[0] == pytest.approx(coefficients["impute(a)"])
    assert found["k"].estimates[0] == pytest.approx(coefficients["k"])


def test_a_row_that_could_not_be_scored_at_another_level_is_left_out_of_the_contrast():
    has_car = (DATA.k > 1).astype(float)
    data = DATA.assign(has_car=has_car, car_age=DATA.a.where(has_car > 0))
    sample = sample_of("amount ~ ifelse(has_car, car_age, 0)", "ols", data)
    slope = sample.model.coefficients[0, 1]
    found = {term: effect.estimates[0] for term, effect in effects_of(sample).items()}
    assert found == pytest.approx({"has_car[1]": slope * data.car_age.mean(), "car_age": slope})
