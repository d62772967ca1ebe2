"""Total least squares: the plane nearest to the rows, when every column has errors of the same size."""

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian
from betaline.engine.fitting.reweighting import linear_estimate
from betaline.engine.solvers.basis import join_triangles, triangle_of
from betaline.errors import invalid


def fit(training: Training) -> Estimate:
    source, columns = training.source, Decomposition.of(training)
    kept, first = columns.basis.kept, int(source.intercept)
    triangle = source.sweep(
        lambda block: triangle_of(np.vstack([block.x.to_dense()[kept], block.y - columns.target_shift]).T),
        join_triangles,
    )
    triangle = np.vstack([triangle, np.zeros((len(kept) + 1 - len(triangle), len(kept) + 1))])
    # Below the intercept's row, the triangle is that of the centred columns.
    _, lengths, directions = np.linalg.svd(triangle[first:, first:])
    normal = directions[-1]
    if abs(normal[-1]) < 1e-15 or (len(lengths) > 1 and lengths[-1] > lengths[-2] * (1 - 1e-12)):
        detail = "No one plane is nearest to these rows, or it is parallel to the target. Use ols, or fewer terms."
        raise invalid("no_solution", detail, field="family")
    shifted = np.zeros(source.width)
    shifted[kept[first:]] = -normal[:-1] / normal[-1]
    if source.intercept:
        shifted[0] = (
            columns.target_shift + columns.products.y / columns.products.weight - columns.products.means @ shifted
        )
    estimate = linear_estimate(columns, shifted, df_residual=source.rows - len(kept))
    message = (
        "Total least squares depends on units: it takes the errors of the target and of every term to be equal in size."
    )
    return estimate.warning("depends_on_units", message)


FAMILY = Family(fit, "number", gaussian)
