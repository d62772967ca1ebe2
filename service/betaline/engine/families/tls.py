"""Total least squares: the plane nearest to the rows, when every column has errors of the same size."""

import numpy as np

from betaline.engine.data.source import Block
from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian
from betaline.engine.fitting.reweighting import linear_estimate
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import join_triangles, triangle_of
from betaline.errors import invalid


def fit(training: Training) -> Estimate:
    """b = −v / v_y, where (v, v_y) is the last right singular vector of the centred [X y] (Golub and Van Loan 1980)."""
    source = training.source
    decomposition = Decomposition.of(training)
    kept = decomposition.basis.kept
    first = int(source.intercept)

    def block_triangle(block: Block) -> Floats:
        return triangle_of(np.vstack([block.x.to_dense()[kept], block.y - decomposition.target_shift]).T)

    triangle = source.sweep(block_triangle, join_triangles)
    triangle = np.pad(triangle, ((0, len(kept) + 1 - len(triangle)), (0, 0)))  # square, however few the rows
    # Below the intercept's row, the triangle is that of the centred columns.
    _, singular_values, directions = np.linalg.svd(triangle[first:, first:])
    normal = directions[-1]
    is_tied = len(singular_values) > 1 and singular_values[-1] > singular_values[-2] * (1 - 1e-12)
    if is_tied or abs(normal[-1]) < 1e-15:
        detail = "No one plane is nearest to these rows, or it is parallel to the target. Use ols, or fewer terms."
        raise invalid("no_solution", detail, field="family")
    shifted = np.zeros(source.width)
    shifted[kept[first:]] = -normal[:-1] / normal[-1]
    if source.intercept:
        shifted[0] = decomposition.target_mean - decomposition.products.means @ shifted
    estimate = linear_estimate(decomposition, shifted, df_residual=decomposition.freedom.residual)
    message = (
        "Total least squares depends on units: it takes the errors of the target and of every term to be equal in size."
    )
    return estimate.warning("depends_on_units", message)


FAMILY = Family(fit, "number", gaussian)
