"""Short ways to call the engine, to hand it the same rows or model in another form, and to compare what it gives."""

from dataclasses import dataclass

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Categorical
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.models.coefficients import coefficient_table
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError
from betaline.operations.documents import document_of, model_from
from betaline.schemas.documents import ModelDocument

LENIENT = PredictionOptions(on_invalid="null")


def fitted(family, formula, data, **fields):
    return fit(formula, data, Method.of(family, **fields))


def refusal(family, formula, data, **fields):
    with pytest.raises(InvalidInputError) as raised:
        fitted(family, formula, data, **fields)
    return raised.value


def predicted(model, data, **wanted):
    return predict(model, data, PredictionOptions(**wanted))


def predictions(model, data):
    """A list of means or of labels."""
    values = predict(model, data).values
    return values.values() if isinstance(values, Categorical) else values.tolist()


def terms(model):
    """The name of each of the `figures`."""
    return list(model.encoding.names) * model.outputs


def figures(model, key="estimate"):
    """A column of the table of coefficients, class after class."""
    return getattr(coefficient_table(model.estimate, 0.95), key).ravel()


def undefined_terms(model, key):
    return [term for term, figure in zip(terms(model), figures(model, key), strict=True) if np.isnan(figure)]


def take(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def records(columns):
    """As JSON gives them, with None for a missing value."""
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [{name: cell if cell == cell else None for name, cell in zip(columns, row, strict=True)} for row in cells]


@dataclass(frozen=True)
class _Stretch:
    first_row: int
    rows: int


def in_partitions(columns, rows):
    """A dataset that is read `rows` at a time."""
    total = len(next(iter(columns.values())))

    def read(needs, stretch):
        start = stretch.first_row - 1
        return frame_of(take(columns, slice(start, start + stretch.rows)), needs)

    return Dataset([_Stretch(start + 1, min(rows, total - start)) for start in range(0, total, rows)], read)


def as_json(model):
    document = document_of(model, name="model", formula="y ~ .")
    return orjson.dumps(document.model_dump(), np.ndarray.tolist)


def from_json(content):
    return model_from(ModelDocument.model_validate(orjson.loads(content)))


def notices(result):
    """The codes of the warnings of a model or a prediction."""
    return [notice.code for notice in result.notices]


def figures_of(prediction):
    """Every array of a prediction, by name, with its rows along the last axis."""
    arrays = {name: value for name, value in vars(prediction).items() if isinstance(value, np.ndarray | Categorical)}
    return {name: value.codes if isinstance(value, Categorical) else value for name, value in arrays.items()}


def assert_same_predictions(found, expected, rows=slice(None)):
    """To the last bit, but for intervals, whose products of matrices may add in another order."""
    found, expected = figures_of(found), figures_of(expected)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        if name in ("lower", "upper"):
            assert_allclose(values, expected[name][..., rows], rtol=1e-11, err_msg=name)
        else:
            assert_array_equal(values, expected[name][..., rows], err_msg=name)


def assert_same_model(found, expected, columns, rtol=1e-9):
    """In their terms, estimates, statistics and warnings, and in what they predict for these columns."""
    assert found.encoding.names == expected.encoding.names
    assert found.encoding.inputs == expected.encoding.inputs
    assert found.classes == expected.classes
    assert notices(found) == notices(expected)
    for name in ("coefficients", "std_errors", "deviations"):
        values, wanted = getattr(found.estimate, name), getattr(expected.estimate, name)
        assert (values is None) == (wanted is None), name
        if values is not None:
            assert_allclose(values, wanted, rtol=rtol, atol=rtol * 1e-4, err_msg=name)
    assert found.estimate.statistics.keys() == expected.estimate.statistics.keys()
    for name, value in found.estimate.statistics.items():
        assert_allclose(value, expected.estimate.statistics[name], rtol=rtol, atol=rtol * 1e-4, err_msg=name)
    scores = [predict(model, columns, LENIENT).link for model in (found, expected)]
    assert_allclose(*scores, rtol=rtol, atol=rtol)


def assert_same_inference(model, reference):
    """As a fit of statsmodels."""
    assert_allclose(figures(model), reference.params, rtol=1e-7)
    assert_allclose(figures(model, "std_error"), reference.bse, rtol=1e-6)
    assert_allclose(figures(model, "p_value"), reference.pvalues, rtol=1e-4)
    assert_allclose(figures(model, "ci_low"), reference.conf_int()[:, 0], rtol=1e-5)
    assert model.estimate.statistics["log_likelihood"] == pytest.approx(reference.llf)
