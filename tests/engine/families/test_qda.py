"""Quadratic discriminant analysis against Bayes' rule on scipy's Gaussians."""

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from betaline.errors import InvalidInputError
from tests.engine.support import as_json, fitted, from_json, notices, predicted, refusal


def clouds(classes=3):
    random = np.random.default_rng(0)
    kind = random.choice(classes, 120, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    a = random.normal(kind, 1 + kind)
    return {"a": a, "b": random.normal((kind - 1) * a, 1), "y": np.array(["ant", "bee", "cat"])[kind]}


def posterior(data):
    x = np.column_stack([data["a"], data["b"]])
    groups = [x[data["y"] == label] for label in np.unique(data["y"])]
    densities = [stats.multivariate_normal(own.mean(axis=0), np.cov(own.T)).logpdf(x) for own in groups]
    return special.softmax(densities + np.log([[len(own)] for own in groups]), axis=0)


@pytest.mark.parametrize(("classes", "event"), [(3, None), (2, None), (2, "ant")])
def test_probabilities_and_deviance(classes, event):
    data = clouds(classes)
    model = fitted("qda", "y ~ a + b", data, positive_class=event)
    expected = posterior(data)
    assert_allclose(predicted(model, data).probabilities, expected, rtol=1e-9)
    own = expected[np.unique(data["y"], return_inverse=True)[1], np.arange(120)]
    assert model.estimate.statistics["deviance"] == pytest.approx(-2 * np.log(own).sum())


def test_origins_units_and_repeated_terms_change_nothing():
    data = clouds()
    moved = data | {"a": data["a"] + 1e7, "b": data["b"] * 1e-9, "twice": data["b"] * 2}
    model = fitted("qda", "y ~ a + b + twice", moved)
    assert_allclose(predicted(model, moved).probabilities, posterior(data), atol=1e-7)
    assert notices(model) == ["collinear"]


def test_a_distant_row_has_probabilities_until_its_distance_overflows():
    answer = predicted(fitted("qda", "y ~ a + b", clouds()), {"a": [1e9, 1e200], "b": [0.0, 0]}, on_invalid="null")
    assert answer.valid.tolist() == [True, False]
    assert answer.probabilities[:, 0].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("column", "spoil", "reason"),
    [
        ("b", lambda data: 0.1, "does not vary"),
        ("b", lambda data: 3 * data["a"] + 1, "depends on earlier terms"),
        ("w", lambda data: 0.01, "weights"),
        ("w", lambda data: np.cumsum(data["y"] == "ant") <= 2, "2 row(s)"),
    ],
)
def test_a_singular_class_is_named(column, spoil, reason):
    data = clouds(2) | {"w": np.ones(120)}
    data[column] = np.where(data["y"] == "ant", spoil(data), data[column])
    for event in ("ant", "bee"):
        error = refusal("qda", "y ~ a + b", data, weights="w", positive_class=event)
        assert (error.code, "ant" in str(error), "bee" in str(error)) == ("no_solution", True, False)
        assert reason in str(error)


@pytest.mark.parametrize("name", ["means", "whiteners", "constants"])
@pytest.mark.parametrize("damage", [lambda values: values[:-1], lambda values: None, lambda values: [None] * 3])
def test_a_damaged_document_is_refused(name, damage):
    document = orjson.loads(as_json(fitted("qda", "y ~ a + b", clouds())))
    parameters = document["estimate"]["parameters"]
    if damaged := damage(parameters.pop(name)):
        parameters[name] = damaged
    with pytest.raises(InvalidInputError, match=name):
        from_json(orjson.dumps(document))
