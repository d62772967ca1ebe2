"""Total least squares: the plane nearest to the rows, when every column has errors of the same size."""

from dataclasses import replace

import numpy as np

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import Family
from betaline.engine.fitting.columns import Columns
from betaline.engine.fitting.reweighting import linear_estimate
from betaline.engine.solvers.basis import join_triangles, triangle_of
from betaline.errors import Notice, invalid


def fit(problem: Problem) -> Estimate:
    source, columns = problem.source, Columns.of(problem)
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
        shifted[0] = columns.target_shift + columns.survey.y / columns.survey.weight - columns.survey.means @ shifted
    estimate = linear_estimate(columns, shifted, df_residual=source.rows - len(kept))
    message = (
        "Total least squares depends on units: it takes the errors of the target and of every term to be equal in size."
    )
    return replace(estimate, notices=(*estimate.notices, Notice("depends_on_units", message)))


FAMILY = Family(fit, "number", frozenset())
