import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose

from betaline.errors import InvalidInputError
from tests.engine.conformance.formulas import EVENTS, rows_with_gaps
from tests.engine.support import as_json, figures, fitted, from_json, notices, predicted, refusal, terms

ROWS = rows_with_gaps(EVENTS, 200)


def labels(text):
    return np.array([None if word == "-" else word for word in text.split()], dtype=object)


def test_the_median_is_of_the_rows_used_and_ignores_weights():
    rows = {"x": [1, 2, 4, 9, np.nan, 99], "y": [1, 3, 2, 5, 9, np.nan], "w": [9, 1, 1, 1, 1, 1]}
    model = fitted("ols", "y ~ impute(x) + is_missing(x)", rows, weights="w")
    by_hand = fitted("ols", "y ~ x + m", rows | {"x": [1, 2, 4, 9, 3, 99], "m": [0, 0, 0, 0, 1, 0]}, weights="w")
    assert_allclose(figures(model), figures(by_hand))


def test_an_input_may_be_missing_only_if_every_term_takes_that():
    model = fitted("logistic", 'y ~ impute(x, 0) + log(x) + impute(g, "none") + ifelse(is.na(z), 0, z)', ROWS)
    assert model.optional_inputs == {"g", "z"}
    assert model.rows.dropped == np.isnan(ROWS["x"]).sum()
    assert "impute(x)" in model.notices[0].message
    assert terms(model)[-2] == 'impute(g, "none")[none]'


def test_a_level_to_impute_that_training_never_needed_is_scored_as_the_commonest():
    model = fitted("ols", 'y ~ impute(g, "none")', {"g": labels("a b b b a"), "y": [1, 5, 6, 7, 1]})
    prediction = predicted(model, {"g": labels("- c")}, on_invalid="null")
    assert_allclose(prediction.values, [6, np.nan])
    assert notices(prediction) == ["unseen_level"]


@pytest.mark.parametrize(
    ("term", "said"),
    [("impute(x)", "nothing to impute"), ('impute(g, "a")', "nothing to impute"), ("impute(log(z))", "not a finite")],
)
def test_what_cannot_be_imputed_is_refused(term, said):
    rows = {"x": [np.nan] * 3, "g": labels("- - -"), "z": [1, 2, -1], "y": [1, 2, 4]}
    assert said in refusal("ols", f"y ~ {term}", rows).detail


def test_rare_and_unseen_levels_become_one_apart_from_a_common_one_of_that_name():
    rows = {"g": labels("a a other other b c"), "y": [1, 1, 3, 3, 6, 8]}
    model = fitted("ols", "y ~ lump(g, 2)", rows)
    assert terms(model)[1:] == ["lump(g, 2)[other]", "lump(g, 2)[(other)]"]
    prediction = predicted(model, {"g": labels("other b new")})
    assert_allclose(prediction.values, [3, 7, 7])
    assert notices(prediction) == ["unseen_level"]


def test_with_no_rare_level_an_unseen_one_is_the_commonest():
    rows = {"g": labels("a a b b b"), "y": [1, 2, 3, 4, 5]}
    prediction = predicted(fitted("ols", "y ~ lump(g, 2)", rows), {"g": labels("new")})
    assert_allclose(prediction.values, [4])
    assert notices(prediction) == ["unseen_level"]
    with pytest.raises(InvalidInputError, match=r"lump\(g, "):
        predicted(fitted("ols", "y ~ g", rows), {"g": labels("new")})


@pytest.mark.parametrize(
    "term", ["impute(x)", 'impute(g, "n")', "lump(g, 5)", "woe(g)", "bins(x, 3)", "cut(x, c(0, 5, 11))", "ns(x, 3)"]
)
def test_a_document_with_anything_else_for_what_was_learnt_is_refused(term):
    document = orjson.loads(as_json(fitted("logistic", f"y ~ {term}", ROWS)))
    learnt = document["learnt"][term]
    others = [learnt | {key: value} for key in learnt for value in (None, [[]], [3, "a"], {"a": 1}, ["a", "a"])]
    for other in [{}, *others]:
        with pytest.raises(InvalidInputError, match="does not hold together"):
            from_json(orjson.dumps(document | {"learnt": {term: other}}))
