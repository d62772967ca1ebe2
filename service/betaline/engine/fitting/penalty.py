"""A penalised fit, with the penalty given or chosen by cross-validation."""

import numpy as np

from betaline.engine.fitting.bounds import bound_notices, check_left_out, exactly_within
from betaline.engine.fitting.decomposition import PredictorOf, sample_deviations
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import L1_RATIO, PENALTY, STANDARDIZE
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.options import inapplicable
from betaline.engine.solvers.bounded import bounds_intercept, without_shift
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.penalized import ElasticNet, hessian_fits
from betaline.engine.solvers.tuning import cross_validate
from betaline.errors import Notice


def fit_penalized(training: Training, loss: Loss, predictor_of: PredictorOf) -> tuple[Estimate, Floats]:
    """The estimate, with a deviance only if that came for free, and the coefficients of the shifted columns."""
    source = training.source
    options = training.options
    bounds = training.encoding.bounds if training.encoding.bounded else None
    holds_intercept = bounds is not None and bounds_intercept(source, bounds)
    if holds_intercept and loss.has_free_intercepts:
        raise inapplicable("bounds", "cannot hold the intercepts of a penalised softmax, as only their gaps matter")
    source = without_shift(source) if holds_intercept else source
    target_shift = source.typical_target() if loss.quadratic and not holds_intercept else 0.0
    if target_shift:
        source = source.with_target(lambda y: y - target_shift)
    products = cross_products(source, with_gram=loss.quadratic and hessian_fits(source, loss))
    net = ElasticNet(source, loss, products, options[L1_RATIO], options[STANDARDIZE], bounds)
    if bounds is not None:
        check_left_out(training.encoding, net.coordinates.kept)
    curve = None
    penalty = options[PENALTY]
    if penalty == "cv":
        curve = cross_validate(net, training.folds, training.relearnt_splits)
        penalty = curve.best
    minimum = net.polish(penalty, net.solve(penalty))
    shifted = net.coordinates.coefficients(minimum.point)
    shifted[:, 0] += target_shift
    coefficients = source.unshift(shifted)
    if loss.outputs > 1 and source.intercept:
        coefficients[:, 0] -= coefficients[:, 0].mean()
    if bounds is not None:
        held = np.asarray(np.isclose(coefficients, bounds[:, None], rtol=1e-14, atol=0).any(axis=0))
        coefficients = exactly_within(coefficients, bounds, held)
    notices = [] if bounds is None else list(bound_notices(training.encoding, coefficients))
    if minimum.far_point is not None:
        message = "The penalty is too small to keep the estimates finite, or the target never varies. Raise `penalty`."
        notices.append(Notice("separation", message))
    estimate = Estimate(
        predictor_of(coefficients + np.zeros(1)),  # turns -0.0 into 0.0
        deviations=sample_deviations(source, products),
        means=source.center + products.means,
        statistics=_from_gram(products, shifted, target_shift),
        converged=minimum.converged or minimum.far_point is not None,
        penalty=penalty,
        curve=curve,
        notices=tuple(notices),
    )
    return estimate, training.source.reshift(shifted) if holds_intercept else shifted


def _from_gram(products: CrossProducts, shifted: Floats, target_shift: float) -> dict[str, float]:
    """The residual sum of squares yᵀWy − 2bᵀXᵀWy + bᵀXᵀWXb, unless those sums would cancel."""
    if products.gram is None:
        return {}
    coefficients = shifted[0] - target_shift * (np.arange(shifted.size) == 0)
    residual = products.yy + float(coefficients @ (products.gram @ coefficients - 2 * products.xy))
    cancelled = products.yy + float(np.abs(coefficients) @ np.sqrt(products.squares)) ** 2
    return {"deviance": residual} if residual > 1e-5 * cancelled else {}
