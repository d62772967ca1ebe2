"""Credibility against dense REML, written from the textbook formulas and minimised with no derivatives."""

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats
from threadpoolctl import threadpool_limits

from betaline.engine.fitting import credibility
from betaline.engine.models.coefficients import coefficient_table
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError


def panel(rows=150, levels=12, seed=0):
    """Unbalanced groups g and h that cross, m that holds g, and a score in which they have effects."""
    rng = np.random.default_rng(seed)
    g = np.unique(rng.binomial(levels, 0.5, rows) + rng.integers(0, levels, rows), return_inverse=True)[1]
    h, k = rng.integers(0, 6, rows), rng.integers(0, 4, rows)
    x = rng.normal(size=rows) + 0.1 * g
    eta = 0.3 * (x - x.mean()) + rng.normal(0, 0.8, g.max() + 1)[g] + np.linspace(-0.8, 0.8, 6)[h] + 0.4 * k - 0.5
    mean = np.exp(eta)
    claims = rng.poisson(mean)
    return {
        "g": g, "m": g // 4, "h": h, "k": k, "x": x, "w": rng.uniform(0.5, 2, rows),
        "y": eta + g // 4 % 2 * 2 + rng.normal(size=rows),
        "count": claims,
        "wide": rng.poisson(3 * mean * rng.gamma(2, 0.5, rows)),
        "event": (rng.random(rows) < special.expit(2 * eta)).astype(int),
        "amount": mean * rng.gamma(2, 0.5, rows),
        "total": rng.gamma(claims, 1.0),
    }  # fmt: skip


ROWS = panel()
X = np.column_stack([np.ones(150), ROWS["x"]])


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """The references solve thousands of tiny systems, which threads only slow down."""
    with threadpool_limits(1):
        yield


def indicators(name):
    return np.eye(ROWS[name].max() + 1)[ROWS[name]]


def lowest(criterion, size):
    options = {"xatol": 1e-7, "fatol": 1e-11, "maxiter": 2000, "initial_simplex": np.eye(size + 1, size) - 0.5}
    return np.exp(optimize.minimize(criterion, np.zeros(size), method="Nelder-Mead", options=options).x)


def learnt(model, groups, figure):
    return np.hstack([model.encoding.learnt[f"(1 | {name})"][figure] for name in groups])


def formula(target, groups):
    return f"{target} ~ x + " + " + ".join(f"(1 | {name})" for name in groups)


@pytest.mark.parametrize(("groups", "weights"), [("g", None), ("g", "w"), ("hg", None), ("hgk", "w"), ("gm", None)])
def test_least_squares_equals_reml_on_the_marginal_covariance(groups, weights):
    y, blocks = ROWS["y"], [indicators(name) for name in groups]
    w = ROWS[weights] if weights else np.ones(150)

    def generalized(variances):
        covariance = np.diag(variances[-1] / w) + sum(v * z @ z.T for v, z in zip(variances, blocks, strict=False))
        precision = np.linalg.inv(covariance)
        return precision, np.linalg.inv(X.T @ precision @ X)

    def criterion(logs):
        precision, covariance = generalized(np.exp(logs))
        errors = y - X @ covariance @ X.T @ precision @ y
        return errors @ precision @ errors - np.linalg.slogdet(precision)[1] - np.linalg.slogdet(covariance)[1]

    variances = lowest(criterion, len(groups) + 1)
    precision, covariance = generalized(variances)
    coefficients = covariance @ X.T @ precision @ y
    z = np.hstack(blocks)
    of_levels = np.repeat(variances[:-1], [block.shape[1] for block in blocks])
    model = fit(formula("y", groups), ROWS, Method.of("ols", weights=weights))
    np.testing.assert_allclose(learnt(model, groups, "variance"), variances[:-1], rtol=1e-5)
    assert model.estimate.dispersion == pytest.approx(variances[-1], rel=1e-6)
    np.testing.assert_allclose(model.coefficients[0], coefficients, rtol=1e-5)
    np.testing.assert_allclose(model.estimate.std_errors[0], np.sqrt(covariance.diagonal()), rtol=1e-5)
    effects = of_levels * (z.T @ precision @ (y - X @ coefficients))
    np.testing.assert_allclose(learnt(model, groups, "effects"), effects, atol=1e-6)

    whole = np.hstack([X, z])
    joint = np.linalg.inv(whole.T * w @ whole / variances[-1] + np.diag([0, 0, *1 / of_levels]))
    np.testing.assert_allclose(learnt(model, groups, "std_errors"), np.sqrt(joint.diagonal()[2:]), rtol=1e-5)
    row_variances = (whole @ joint * whole).sum(axis=1)
    freedom = 150 - w @ row_variances / variances[-1]
    assert model.estimate.statistics["df_residual"] == pytest.approx(freedom, rel=1e-6)
    found = predict(model, ROWS, PredictionOptions(interval="confidence"))
    np.testing.assert_allclose(found.values, X @ coefficients + z @ effects, atol=1e-5)
    margins = stats.t.ppf(0.975, freedom) * np.sqrt(row_variances)
    np.testing.assert_allclose(found.upper - found.values, margins, rtol=1e-5)


def tweedie_density(y, eta, dispersion):
    """At the power 1.5, a Poisson number of exponential amounts."""
    rate, scale, amounts = 2 * np.exp(eta / 2) / dispersion, dispersion * np.exp(eta / 2) / 2, np.arange(1, 60)[:, None]
    terms = amounts * np.log(rate / scale) + special.xlogy(amounts - 1, y) - special.gammaln(amounts)
    return np.where(y > 0, special.logsumexp(terms - special.gammaln(amounts + 1), axis=0) - y / scale, 0) - rate


def binary(y, eta):
    sign = 2 * y - 1
    hazard = np.exp(-(eta**2) / 2 - special.log_ndtr(sign * eta)) / np.sqrt(2 * np.pi)
    return special.log_ndtr(sign * eta), sign * hazard, hazard * (hazard + sign * eta)


def logistic(y, eta):
    return y * eta - np.logaddexp(0, eta), y - special.expit(eta), special.expit(eta) * special.expit(-eta)


def poisson(y, eta):
    return y * eta - np.exp(eta), y - np.exp(eta), np.exp(eta)


def gamma(y, eta, dispersion):
    shape, ratio = ROWS["w"] / dispersion, y / np.exp(eta)
    return shape * (np.log(shape * ratio) - ratio) - special.gammaln(shape), shape * (ratio - 1), shape * ratio


def negative_binomial(y, eta, theta):
    share = np.exp(eta) / (np.exp(eta) + theta)
    constant = special.gammaln(y + theta) - special.gammaln(theta)
    density = constant + y * np.log(share) + theta * np.log1p(-share)
    return density, y - (y + theta) * share, (y + theta) * share * (1 - share)


def tweedie(y, eta, dispersion):
    root = np.exp(eta / 2)
    return tweedie_density(y, eta, dispersion), (y / root - root) / dispersion, (y / root + root) / (2 * dispersion)


@pytest.mark.parametrize(
    ("target", "groups", "method", "likelihood", "has_spread"),
    [
        ("count", "g", Method.of("poisson"), poisson, False),
        ("count", "hgk", Method.of("poisson"), poisson, False),
        ("event", "gh", Method.of("logistic"), logistic, False),
        ("event", "g", Method.of("logistic", link="probit"), binary, False),
        ("amount", "g", Method.of("gamma", weights="w"), gamma, True),
        ("wide", "g", Method.of("negative_binomial"), negative_binomial, True),
        ("total", "g", Method.of("tweedie"), tweedie, True),
    ],
)
def test_a_glm_minimises_the_laplace_criterion(target, groups, method, likelihood, has_spread):
    """`likelihood` gives each row's log density, with its first derivative by η and minus its second."""
    blocks = [indicators(name) for name in groups]
    whole = np.hstack([X, *blocks])
    mode = np.zeros(whole.shape[1])

    def criterion(logs):
        spread = np.exp(logs[len(groups) :])
        ridges = np.concatenate([[0, 0], np.repeat(np.exp(-logs[: len(groups)]), [z.shape[1] for z in blocks])])
        step = np.ones(1)
        while np.abs(step).max() > 1e-11:
            density, slope, bend = likelihood(ROWS[target], whole @ mode, *spread)
            hessian = whole.T * bend @ whole + np.diag(ridges)
            step = linalg.solve(hessian, whole.T @ slope - ridges * mode, assume_a="pos")
            mode[:] += step.clip(-1, 1)
        return ridges @ mode**2 - 2 * density.sum() + np.linalg.slogdet(hessian)[1] - np.log(ridges[2:]).sum()

    best = lowest(criterion, len(groups) + has_spread)
    model = fit(formula(target, groups), ROWS, method)
    assert model.estimate.converged
    np.testing.assert_allclose(learnt(model, groups, "variance"), best[: len(groups)], rtol=1e-4)
    np.testing.assert_allclose(np.append(model.coefficients, learnt(model, groups, "effects")), mode, atol=2e-5)
    if "theta" in model.estimate.statistics:
        assert model.estimate.statistics["theta"] == pytest.approx(best[-1], rel=1e-4)


def test_balanced_groups_give_the_analysis_of_variance():
    """REML is then the method of moments, the weights are Bühlmann's, and a group's own term has a t of few groups."""
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(8), 30)
    y = (rng.normal(size=8)[g] + rng.normal(size=240)).reshape(8, 30)
    within, between = y.var(axis=1, ddof=1).mean(), 30 * y.mean(axis=1).var(ddof=1)
    model = fit("y ~ (1 | g)", {"y": y.ravel(), "g": g}, Method.of("ols"))
    assert learnt(model, "g", "variance") == pytest.approx((between - within) / 30, rel=1e-7)
    np.testing.assert_allclose(learnt(model, "g", "credibilities"), 1 - within / between, rtol=1e-7)
    treated = fit("y ~ t + (1 | g)", {"y": y.ravel(), "g": g, "t": g % 2}, Method.of("ols"))
    exact = stats.ttest_ind(y.mean(axis=1)[::2], y.mean(axis=1)[1::2])
    assert coefficient_table(treated.estimate, 0.95).p_value[0, 1] == pytest.approx(exact.pvalue, rel=1e-4)


@pytest.mark.parametrize("family", ["ols", "poisson", "gamma", "negative_binomial"])
def test_groups_that_are_alike_have_a_variance_of_0_and_the_plain_fit(family):
    rows = {"y": np.tile([1, 4, 2, 3, 5, 3], 5), "x": np.tile(np.arange(6), 5), "g": np.repeat(np.arange(5), 6)}
    model, plain = (fit(text, rows, Method.of(family)) for text in ("y ~ x + (1 | g)", "y ~ x"))
    assert model.estimate.converged
    assert not learnt(model, "g", "variance").any()
    assert not learnt(model, "g", "effects").any()
    assert "zero_variance" in [notice.code for notice in model.notices]
    np.testing.assert_allclose(model.coefficients, plain.coefficients, rtol=1e-8)
    np.testing.assert_allclose(model.estimate.std_errors, plain.estimate.std_errors, rtol=1e-6)
    assert model.estimate.statistics["df_residual"] == 28


@pytest.mark.parametrize("right", ["C(g) + (1 | g)", "x + I(2 * x) + I(y + 1 - x) + (1 | g)"])
def test_a_group_that_has_nothing_left_to_explain_has_no_variance(right):
    rows = ROWS | {"copy": ROWS["y"]}
    assert learnt(fit(f"copy ~ {right}", rows, Method.of("ols")), "g", "variance") == 0


def test_effects_far_larger_than_the_noise_are_hardly_shrunk():
    rows = ROWS | {"y": ROWS["y"] + 3000 * np.cos(ROWS["g"])}
    shrunk, free = (fit(text, rows, Method.of("ols")) for text in ("y ~ x + (1 | g)", "y ~ x + C(g)"))
    assert shrunk.estimate.converged
    assert shrunk.estimate.dispersion == pytest.approx(free.estimate.dispersion, rel=1e-6)
    np.testing.assert_allclose(predict(shrunk, rows).values, predict(free, rows).values, atol=2e-3)


def test_nearly_dependent_columns_change_nothing():
    rows = ROWS | {"near": ROWS["x"] + 1e-5 * ROWS["w"]}
    close, apart = (fit(f"count ~ x + {name} + (1 | g)", rows, Method.of("poisson")) for name in ("near", "w"))
    assert learnt(close, "g", "variance") == pytest.approx(learnt(apart, "g", "variance"), rel=1e-5)
    options = PredictionOptions(interval="confidence")
    np.testing.assert_allclose(predict(close, rows, options).upper, predict(apart, rows, options).upper, rtol=1e-5)


def test_a_level_with_no_claims_leaves_the_rest_as_if_its_rows_were_absent():
    rows = ROWS | {"count": ROWS["count"] * (ROWS["k"] > 0), "none": (ROWS["k"] == 0).astype(int)}
    whole = fit("count ~ x + none + (1 | g)", rows, Method.of("poisson", dispersion="fixed"))
    rest = fit("count ~ x + (1 | g)", rows, Method.of("poisson", dispersion="fixed", where="k > 0"))
    assert whole.is_separated
    assert learnt(whole, "g", "variance") == pytest.approx(learnt(rest, "g", "variance"), rel=1e-4)
    np.testing.assert_allclose(whole.estimate.std_errors[0, :2], rest.estimate.std_errors[0], rtol=1e-4)


def test_nesting_is_a_group_for_each_pair():
    rows = ROWS | {"pair": ROWS["h"] * 10 + ROWS["k"]}
    nested, spelt = (fit(f"y ~ x + {right}", rows, Method.of("ols")) for right in ("(1|h/k)", "(1|pair) + (1|h)"))
    assert list(nested.encoding.learnt) == ["(1 | h)", "(1 | h:k)"]
    np.testing.assert_allclose(predict(nested, rows).values, predict(spelt, rows).values, atol=1e-8)


def test_large_further_groups_keep_each_level_s_own_error(monkeypatch):
    exact = fit(formula("count", "gh"), ROWS, Method.of("poisson"))
    monkeypatch.setattr(credibility, "_MOST_COVARIANCE_CELLS", 0)
    lean = fit(formula("count", "gh"), ROWS, Method.of("poisson"))
    assert lean.estimate.level_factor.shape[1] == 2
    np.testing.assert_allclose(learnt(lean, "gh", "std_errors"), learnt(exact, "gh", "std_errors"), rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "method", "said"),
    [
        ("y ~ (1 | g)", Method.of("huber"), "needs one of the families"),
        ("y ~ (1 | g)", Method.of("ols", covariance="hc1"), "`covariance` cannot"),
        ("count ~ (1 | g)", Method.of("poisson", penalty=0.1), "`penalty` cannot"),
        ("event ~ (1 | g)", Method.of("logistic", weights="w"), "`weights_kind` must"),
        ("k ~ (1 | g)", Method.of("logistic"), "two classes"),
        ("y ~ (1 | x)", Method.of("ols"), "has one row"),
        ("y ~ (x | g)", Method.of("ols"), "only random effect"),
        ("y ~ (1 + x | g)", Method.of("ols"), "only random effect"),
        ("y ~ x * (1 | g)", Method.of("ols"), "only random effect"),
        ("y ~ (1 | g):x", Method.of("ols"), "only random effect"),
        ("y ~ (1 | g + h)", Method.of("ols"), "own parentheses"),
        ("y ~ (1 | log(w))", Method.of("ols"), "column of labels"),
        ("y ~ (1 | y)", Method.of("ols"), "predict itself"),
    ],
)
def test_what_credibility_cannot_do_is_refused(text, method, said):
    with pytest.raises(InvalidInputError, match=said):
        fit(text, ROWS, method)


def test_further_groups_have_a_limit_and_the_largest_has_none():
    at = np.arange(30_000)
    rows = {"y": np.sin(at) + at % 10_000 % 7, "a": at % 10_000, "b": at // 10, "c": at % 2001}
    assert learnt(fit("y ~ (1 | a)", rows, Method.of("ols")), "a", "variance") > 3
    with pytest.raises(InvalidInputError, match="5001 levels") as refusal:
        fit("y ~ (1 | b) + (1 | a) + (1 | c)", rows, Method.of("ols"))
    assert refusal.value.code == "too_many_levels"
