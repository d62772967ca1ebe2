"""Principal component regression: least squares on the leading components of the standardised columns."""

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition, require_intercept, sample_deviations
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian, linear_model, residual_squares, with_fit_statistics
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.options import Option
from betaline.errors import invalid

COMPONENTS = Option[int | None](
    "components", None, "`pcr`: how many principal components.", int, {"ge": 1, "le": 10_000}
)


def fit(training: Training) -> Estimate:
    """b = V Λ⁻¹Vᵀc on the standardised columns, whose covariances with the target are c (Jolliffe 1982).

    V (width, components) and Λ are the leading eigenvectors and eigenvalues of the columns' correlation matrix.
    """
    require_intercept(training)
    source = training.source
    decomposition = Decomposition.of(training)
    components = training.options[COMPONENTS]
    products = decomposition.products
    assert products.gram is not None
    deviations = products.deviations(source.center)
    scales = np.where(deviations > 0, deviations, np.inf)  # a constant column gets 0
    covariance = products.gram / products.weight - np.outer(products.means, products.means)
    variances, directions = np.linalg.eigh(covariance / np.outer(scales, scales))
    available = min(int((variances > 1e-13 * variances[-1]).sum()), decomposition.basis.rank - 1)
    if components is None or components > available:
        raise invalid("invalid_request", f"Set `components`; these columns have {available}.", field="components")
    leading = directions[:, -components:]
    with_target = (products.xy / products.weight - products.means * products.target_mean) / scales
    shifted = leading @ (with_target @ leading / variances[-components:]) / scales
    shifted[0] = decomposition.target_mean - products.means @ shifted
    freedom = Freedom(source.rows, components + 1, intercept=True)
    statistics = {"df_model": freedom.model, "df_residual": freedom.residual}
    estimate = Estimate(
        linear_model(source.unshift(shifted[None])),
        deviations=sample_deviations(source, products),
        statistics=statistics,
    )
    return with_fit_statistics(estimate, source, residual_squares(source, shifted[None]))


FAMILY = Family(fit, "number", gaussian, (COMPONENTS,), ("weights", "offset"), shrinks=True)
