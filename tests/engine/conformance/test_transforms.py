"""What must hold of every transform, tried on its `example`."""

from functools import cache

import numpy as np
import orjson
import pytest
from pydantic import ValidationError

from betaline.engine.formula.transforms import Learner, transforms
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.errors import InvalidInputError
from tests.engine.conformance.formulas import EVENTS, example_of, formula_with, rows_with_gaps
from tests.engine.conformance.test_single_row import assert_same_as_long
from tests.engine.support import (
    LENIENT,
    as_json,
    assert_same_model,
    assert_same_predictions,
    from_json,
    in_partitions,
    take,
)

ROWS = rows_with_gaps(EVENTS, 240)
NEW_ROWS = rows_with_gaps(EVENTS, 70, seed=1)

each_transform = pytest.mark.parametrize("name", transforms())


def fit_example(name, rows):
    """The target has two classes, as some transforms learn from those."""
    return fit(formula_with(name), rows, EVENTS.method())


@cache
def model_of(name):
    return fit_example(name, ROWS)


@each_transform
def test_the_example_uses_the_transform_and_predicts(name):
    assert name in example_of(name)
    prediction = predict(model_of(name), NEW_ROWS, LENIENT)
    assert prediction.valid.mean() > 0.7
    assert np.isfinite(prediction.link[:, prediction.valid]).all()


@each_transform
def test_a_row_with_its_history_is_predicted_as_in_a_batch(name):
    model = model_of(name)
    batch = predict(model, NEW_ROWS, LENIENT)
    history = model.encoding.history
    for row in range(history, 70, 5):
        alone = predict(model, take(NEW_ROWS, slice(row - history, row + 1)), LENIENT)
        np.testing.assert_array_equal(alone.link[:, -1], batch.link[:, row])


@each_transform
def test_a_few_rows_get_what_a_long_batch_gets(name):
    assert_same_as_long(model_of(name), NEW_ROWS, LENIENT)


@each_transform
def test_a_stored_model_keeps_what_was_learnt(name):
    content = as_json(model_of(name))
    restored = from_json(content)
    assert as_json(restored) == content
    assert_same_predictions(predict(restored, NEW_ROWS, LENIENT), predict(model_of(name), NEW_ROWS, LENIENT))


@each_transform
def test_a_streamed_fit_equals_one_in_memory_or_is_refused(name):
    """The rows are sorted, so that each partition has other levels and another range."""
    rows = take(ROWS, np.lexsort([ROWS["x"], ROWS["g"].astype(str)]))
    if model_of(name).recipe.streaming_obstacle is None:
        assert_same_model(fit_example(name, in_partitions(rows, 70)), model_of(name), NEW_ROWS)
    else:
        with pytest.raises(InvalidInputError, match="must be in memory"):
            fit_example(name, in_partitions(rows, 70))


@each_transform
def test_nothing_is_learnt_from_rows_that_the_fit_leaves_out(name):
    others = rows_with_gaps(EVENTS, 60, seed=2)
    others |= {"x": others["x"] / 2 + 0.5, "text": np.full(60, "other words"), "y": np.full(60, np.nan)}
    if not transforms()[name].tags.can_be_term:
        others["x"] = others["y"]
    padded = fit_example(name, {column: np.concatenate([ROWS[column], others[column]]) for column in ROWS})
    assert padded.encoding.names == model_of(name).encoding.names
    scores = [predict(model, NEW_ROWS, LENIENT).link for model in (padded, model_of(name))]
    np.testing.assert_allclose(*scores, atol=1e-9)


def spoilt(value):
    """Copies of some JSON, each with one part removed or replaced by something of another type."""
    yield from (junk for junk in ([[]], {"junk": 1}, "junk") if not (isinstance(junk, str) and isinstance(value, str)))
    if isinstance(value, dict):
        yield {}
        yield from (value | {key: junk} for key in value for junk in spoilt(value[key]))
    elif isinstance(value, list) and value:
        yield from ([junk, *value[1:]] for junk in spoilt(value[0]))


def junk_that_imports(model):
    accepted = []
    for text, learner in model.encoding.learners.items():
        document = orjson.loads(as_json(model))
        for junk in [None, *spoilt(document[learner.stored_in][text])]:
            document[learner.stored_in][text] = junk
            try:
                from_json(orjson.dumps(document))
                accepted.append(junk)
            except (InvalidInputError, ValidationError):
                pass
            except Exception as error:  # the service would answer 500
                accepted.append((junk, error))
    return accepted


@pytest.mark.parametrize("name", [name for name, transform in transforms().items() if issubclass(transform, Learner)])
def test_an_import_refuses_what_could_not_have_been_learnt(name):
    assert junk_that_imports(model_of(name)) == [], "`is_consistent` must check all of `learnt`"


def test_a_learner_that_checks_nothing_is_found_out(monkeypatch):
    monkeypatch.setattr(transforms()["lump"], "is_consistent", lambda self: True)
    assert junk_that_imports(model_of("lump"))
