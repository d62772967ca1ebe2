"""A formula's named parts, and what each term says of its coefficients."""

from dataclasses import replace

import numpy as np
import pytest

from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.syntax import source_of
from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method, specify
from betaline.errors import InvalidInputError

ROWS = {"y": [0, 1, 0, 1, 1, 1, 0, 0, 1, 0, 1, 1], "x": list(range(12)), "g": list("abcd") * 3}


def specified(formula):
    return specify(parse_formula(formula), ["y", "x", "z", "firm", "year"], Method.of("ols"))


def test_effects_after_a_bar_are_categories_and_no_terms():
    found = specified("y ~ . | firm + firm^year + year:firm")
    assert [source_of(variable) for variable in found.variables] == ["x", "z"]
    assert [list(map(source_of, effect)) for effect in found.absorbed] == [["C(firm)"], ["C(firm)", "C(year)"]]
    assert found.columns == ["x", "z", "firm", "year"]
    assert specified(Encoding(found, ()).formula) == found


@pytest.mark.parametrize("right", ["x |", "| firm", "x | log(z)", "x | firm | z ~ year", "x | firm - year", "x | y"])
def test_what_is_no_effect_is_refused(right):
    with pytest.raises(InvalidInputError):
        specified(f"y ~ {right}")


def test_a_family_that_cannot_absorb_says_so():
    with pytest.raises(InvalidInputError, match="cannot absorb"):
        fit("y ~ x | g", ROWS, Method.of("huber"))


def test_a_term_counts_what_it_learnt_only_while_it_has_a_column():
    encoding = fit("y ~ x + woe(g)", ROWS, Method.of("logistic")).encoding
    whole = encoding.freedom(12, np.arange(3))
    assert (whole.parameters, whole.model, whole.residual, whole.unspanned) == (5, 4, 7, 9)
    assert encoding.freedom(12, np.arange(2), effects=1.5).residual == 8.5


def test_a_term_has_the_bounds_of_its_columns():
    encoding = replace(fit("y ~ x + g", ROWS, Method.of("ols")).encoding, bounded={"g[c]": (0, 2)})
    assert encoding.terms[1].bounds == [(-np.inf, np.inf), (0, 2), (-np.inf, np.inf)]
    assert np.isfinite(encoding.bounds).all(axis=0).tolist() == [False, False, False, True, False]
