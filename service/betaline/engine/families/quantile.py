"""Quantile regression (Koenker and Bassett 1978), with the errors of `summary(rq, se = "nid")` in R's `quantreg`."""

from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian, information_criteria
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.options import Option
from betaline.engine.solvers.interior_point import check_loss, minimize_check_loss
from betaline.engine.solvers.quantile_shortcut import Shortcut
from betaline.errors import listing

QUANTILE = Option(
    "quantile",
    0.5,
    "`quantile`: the share of targets that is to lie below the prediction.",
    float,
    {"ge": 1e-6, "le": 1 - 1e-6},
    defines_model=True,
)

_FEWEST_IN_TAIL = 5


def bandwidth(quantile: float, rows: int) -> float:
    """Hall and Sheather's (1988) h = (1.5 z² φ(q)² / ((2q² + 1) n))^⅓, for q = Φ⁻¹(τ) and z = Φ⁻¹(0.975).

    It is halved until τ ± h are probabilities.
    """
    score = scipy.special.ndtri(quantile)
    squared_density = np.exp(-(score**2)) / (2 * np.pi)
    width = float(np.cbrt(1.5 * scipy.special.ndtri(0.975) ** 2 * squared_density / ((2 * score**2 + 1) * rows)))
    while width >= min(quantile, 1 - quantile):
        width /= 2
    return width


class _Quantiles:
    """Fits of any quantile to one training."""

    def __init__(self, decomposition: Decomposition) -> None:
        self.design = Reweighting(decomposition)
        self.y = self.design.residuals(np.zeros(self.design.width))  # net of any offset
        self.converged = True
        self._start = self.design.least_squares()
        self._shortcut = Shortcut.of(
            decomposition.training.in_memory, decomposition.basis.whitener, self.design.weights
        )
        self._sizes = np.sqrt(decomposition.products.squares / decomposition.products.weight)
        self._spread = _typical_size(self.y - np.median(self.y))
        self._target_noise = 1e-9 * self._spread + 1e-14 * _typical_size(self.design.y)

    def noise(self, coefficients: Floats) -> float:
        """A residual of this fit, or a gap between it and another, counts as 0 if it is no larger than this."""
        return self._target_noise + 1e-14 * float(np.abs(coefficients) @ self._sizes)

    def fit(self, quantile: float) -> Floats:
        """The coefficients of the shifted columns, (width,)."""
        coefficients = self._start + self._minimize(self.design.residuals(self._start), quantile)
        # A wild target swamps the loss, and with it the precision. Only its side matters, so it is brought nearer.
        for _ in range(4):
            residuals = self.design.residuals(coefficients)
            sizes = np.abs(residuals)
            limit = 100 * max(float(np.median(sizes)), self._spread)
            if not sizes.mean() > limit > 0:
                break
            step = self._minimize(np.clip(residuals, -limit, limit), quantile)
            if (np.abs(self.design.times(step))[sizes > limit] >= limit).any():
                break
            coefficients += step
        return coefficients

    def _minimize(self, y: Floats, quantile: float) -> Floats:
        coefficients = None if self._shortcut is None else self._shortcut.minimize(y, quantile)
        if coefficients is None:
            coefficients, converged = minimize_check_loss(self.design, y, self.design.weights, quantile)
            self.converged &= converged
        return coefficients


def _typical_size(values: Floats) -> float:
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 0.0


def fit(training: Training) -> Estimate:
    """Minimise Σ w ρ(y − xᵀb). The minimum is unique where the rows on the fitted plane have full rank."""
    quantile = training.options[QUANTILE]
    decomposition = Decomposition.of(training)
    fits = _Quantiles(decomposition)
    coefficients = fits.fit(quantile)
    residuals = fits.design.residuals(coefficients)
    on_plane = np.abs(residuals) <= fits.noise(coefficients)
    loss = 0.0 if on_plane.all() else float(fits.design.weights @ check_loss(residuals, quantile))
    estimate = linear_estimate(decomposition, coefficients, **_statistics(decomposition, fits, quantile, loss))
    if quantile != 0.5:
        estimate = estimate.with_statistics(r_squared=np.nan)  # the fit is off the middle on purpose
    if on_plane.all():
        message = "Every row is fitted exactly, so there are no standard errors. Check that no term is the target."
        return estimate.warning("perfect_fit", message)
    _, undecided = _split_inverse(fits.design.gram(on_plane.astype(float)))
    if undecided.size:
        message = (
            "Other coefficients fit equally well, as any value between the middle two is a median of an even number. "
            "These lie in the midst of them, and another program may give others."
        )
        estimate = estimate.warning("not_unique", message)
    if len(residuals) * min(quantile, 1 - quantile) < _FEWEST_IN_TAIL and quantile != 0.5:
        message = f"Fewer than {_FEWEST_IN_TAIL} rows are expected beyond this quantile, so the fit has no errors."
        estimate = estimate.warning("extreme_quantile", message)
    estimate = _with_errors(estimate, decomposition, fits, quantile)
    return replace(estimate, converged=fits.converged)


def _statistics(decomposition: Decomposition, fits: _Quantiles, quantile: float, loss: float) -> dict[str, float]:
    """For the least loss L, the asymmetric Laplace's log-likelihood is Σ log w + n (log(τ (1 − τ) n / L) − 1).

    The pseudo-R² is Koenker and Machado's (1999) 1 − L / L₀, where L₀ is the loss of the intercept alone.
    """
    weights = fits.design.weights
    rows = len(weights)
    freedom = decomposition.freedom
    constant = 0.0
    if decomposition.training.source.intercept:
        constant = float(np.quantile(fits.y, quantile, weights=weights, method="inverted_cdf"))
    log_likelihood = np.log(weights).sum() + rows * (np.log(ratio(quantile * (1 - quantile) * rows, loss)) - 1)
    return {
        **information_criteria(log_likelihood, freedom.parameters, rows),
        "df_residual": freedom.residual,
        "pseudo_r_squared": 1 - ratio(loss, weights @ check_loss(fits.y - constant, quantile)),
    }


def _with_errors(estimate: Estimate, decomposition: Decomposition, fits: _Quantiles, quantile: float) -> Estimate:
    """Hendricks and Koenker's (1992) covariance τ (1 − τ) H⁻¹ J H⁻¹, where H = Σ w f xxᵀ and J = Σ w² xxᵀ.

    A row's density is f = 2h / xᵀ(b(τ + h) − b(τ − h)), or 0 where those two fits meet or cross.
    """
    design = fits.design
    width = bandwidth(quantile, len(fits.y))
    upper = fits.fit(quantile + width)
    gaps = design.times(upper - fits.fit(quantile - width))
    densities = 2 * width / np.where(gaps > fits.noise(upper), gaps, np.inf)
    inverse, undecided = _split_inverse(design.gram(design.weights * densities))
    # Where H is singular, the rows without a density inform only coefficients that get no error.
    weights = design.weights * (densities > 0) if undecided.size else design.weights
    factor = design.to_columns @ inverse @ _root(design.gram(weights**2)) * np.sqrt(quantile * (1 - quantile))
    estimate = decomposition.with_errors(estimate, factor)
    if not undecided.size:
        return estimate
    assert estimate.std_errors is not None
    source = decomposition.training.source
    directions = source.unshift((design.to_columns @ undecided).T)
    movements = np.abs(directions) * decomposition.products.raw_norms(source.center)
    unknown = (movements > 1e-6 * movements.max(axis=1, keepdims=True)).any(axis=0)
    terms = listing([decomposition.training.encoding.names[column] for column in np.flatnonzero(unknown)])
    message = (
        "Too few rows, or too many tied targets, lie near this quantile to tell how dense they are, so there are no "
        f"intervals, and no standard errors for {terms}."
    )
    estimate = replace(estimate, std_errors=np.where(unknown, np.nan, estimate.std_errors), factor=None)
    return estimate.warning("covariance_undefined", message)


def _scaled_eigen(gram: Floats) -> tuple[Floats, Floats, Floats]:
    """The scales s that give a unit diagonal, and the eigenvalues and eigenvectors of gram / ssᵀ."""
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
    return scales[:, None], values, vectors


def _root(gram: Floats) -> Floats:
    """An R with R Rᵀ = `gram`."""
    scales, values, vectors = _scaled_eigen(gram)
    return np.asarray(scales * vectors * np.sqrt(np.maximum(values, 0)))


def _split_inverse(gram: Floats) -> tuple[Floats, Floats]:
    """A generalised inverse, (rank, rank), and the directions in which `gram` vanishes, (rank, directions)."""
    scales, values, vectors = _scaled_eigen(gram)
    vectors = vectors / scales
    flat = values <= 1e-13 * values.max(initial=1)
    return vectors[:, ~flat] / values[~flat] @ vectors[:, ~flat].T, vectors[:, flat]


FAMILY = Family(
    fit,
    "number",
    gaussian,
    options=(QUANTILE,),
    roles=("weights", "offset"),
    resists_outliers=True,
    fitted_quantile=lambda options: options[QUANTILE],
)
