import numpy as np
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline, CubicSpline

from tests.engine.support import figures, fitted, notices, predicted, refusal, terms

RANDOM = np.random.default_rng(0)
X = RANDOM.lognormal(size=200)
ROWS = {"x": X, "y": np.sin(X) + RANDOM.normal(0, 0.1, 200)}
BEYOND = np.linspace(X.min() - 3, X.max() + 3, 50)


def least_squares_curve(basis):
    return basis(BEYOND) @ np.linalg.lstsq(basis(X), ROWS["y"])[0]


@pytest.mark.parametrize("df", [2, 4, 30])
def test_a_natural_spline_is_the_best_one_through_its_knots_and_straight_beyond(df):
    knots = np.quantile(X, np.arange(df + 1) / df)
    cardinal = CubicSpline(knots, np.eye(df + 1), bc_type="natural")

    def basis(x):
        inside = np.clip(x, X.min(), X.max())
        return cardinal(inside) + (x - inside)[:, None] * cardinal(inside, 1)

    model = fitted("ols", f"y ~ ns(x, df={df})", ROWS)
    assert_allclose(predicted(model, {"x": BEYOND}).values, least_squares_curve(basis), atol=1e-8)


@pytest.mark.parametrize("arguments", ["df=5", "df=3", "knots=[1, 2]", "df=4, degree=2", "df=3, degree=1"])
def test_b_splines_have_the_coefficients_of_patsy(arguments):
    expected = np.linalg.lstsq(patsy.dmatrix(f"bs(x, {arguments})", ROWS), ROWS["y"])[0]
    assert_allclose(figures(fitted("ols", f"y ~ bs(x, {arguments})", ROWS)), expected, atol=1e-9)


def test_the_outer_polynomials_of_b_splines_go_on():
    splines = BSpline([*[X.min()] * 4, 1, 2, *[X.max()] * 4], np.eye(6), 3)
    model = fitted("ols", "y ~ bs(x, knots=c(1, 2))", ROWS)
    assert_allclose(predicted(model, {"x": BEYOND}).values, least_squares_curve(splines), rtol=1e-8)
    assert terms(model)[-1] == "bs(x, knots=c(1, 2))[5]"


@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1e3), (0, 1e-120), (0, 1e120)])
def test_units_do_not_matter(shift, unit):
    moved = fitted("ols", "y ~ ns(x, df=4)", ROWS | {"x": shift + unit * X})
    assert_allclose(figures(moved), figures(fitted("ols", "y ~ ns(x, df=4)", ROWS)), rtol=1e-7)


def test_knots_that_tie_with_the_boundary_are_merged():
    model = fitted("ols", "y ~ ns(x, df=4)", ROWS | {"x": np.maximum(X, 1.2)})
    assert notices(model) == ["knots_merged"]
    assert terms(model) == ["Intercept", "ns(x, df=4)[1]", "ns(x, df=4)[2]"]


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("ns(I(x > 1), df=2)", "only 2 distinct"),
        ("ns(x, knots=c(2, 1))", "out of order"),
        ("bs(x, knots=-1)", "outside its range"),
        ("bs(x, df=2)", "at least the degree"),
        ("ns(x, df=4, knots=1)", "not both"),
    ],
)
def test_bad_knots_are_refused(term, said):
    assert said in refusal("ols", f"y ~ {term}", ROWS).detail
