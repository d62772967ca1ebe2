"""Errors that allow any dependence within groups of rows: R's `sandwich::vcovCL`, with its defaults."""

from collections.abc import Sequence

import numpy as np
import scipy

from betaline.engine.data.source import Source
from betaline.engine.glm.cluster_totals import Pairs, cluster_totals
from betaline.engine.glm.covariances import (
    CovarianceEstimate,
    EstimatingEquations,
    Sandwich,
    design_effect,
    resting_on,
    square_root,
    unshifted,
)
from betaline.engine.numerics.arrays import Bools, Floats, ratio
from betaline.engine.options import Option, Options
from betaline.errors import Notice, invalid, quoted

CLUSTER = Option[str | list[str] | None](
    "cluster",
    None,
    "With `covariance=cluster` or a penalty: a column of labels, or two such as firm and year. Folds keep each whole.",
    str | list[str],
)

_ENOUGH_CLUSTERS = 20
_ROUNDING = 1e-12


def clusters_in(options: Options) -> tuple[str, ...]:
    """The columns that the option `cluster` names."""
    columns = options[CLUSTER]
    return (columns,) if isinstance(columns, str) else tuple(columns or ())


class Clustered(Sandwich):
    """H⁻¹ M H⁻¹, where M = G / (G − 1) Σ sₖsₖᵀ over the G clusters, and sₖ is the sum of a cluster's gradients.

    With two columns, M is that of each less that of their pairs (Cameron, Gelbach and Miller 2011). Least squares
    also takes the factor (n − 1) / (n − k). A t has one degree of freedom fewer than the fewer clusters.

    As in `fixest`, any fit with absorbed effects takes that factor, and its k leaves out those nested in a cluster.
    """

    name = "cluster"
    own_options = (CLUSTER,)
    allows_dependence = True

    @property
    def groups(self) -> tuple[str, ...]:
        return clusters_in(self.options)

    @property
    def lack(self) -> str | None:
        is_valid = len(set(self.groups)) == len(self.groups) in (1, 2)
        return None if is_valid else "`cluster` to name one column, or two different ones"

    def cells_held(self, rows: int, coefficients: int, group_counts: Sequence[int]) -> int:
        """Each cluster's sum of gradients, several times over while sums merge. Two columns add each row's pair.

        The sums of pairs that have several rows are left out, as their number is not known before the fit.
        """
        of_clusters = 5 * (coefficients + 1) * sum(min(count, rows) for count in group_counts)
        return of_clusters + 4 * rows * (len(group_counts) == 2)

    def meat(self, source: Source, equations: EstimatingEquations) -> Floats:
        """G / (G − 1) Σ sᵍ sᵍᵀ over G clusters with the total scores sᵍ, of shape (rank, rank)."""
        return self._meat(source, equations)[0]

    def estimate(self, source: Source, equations: EstimatingEquations) -> CovarianceEstimate:
        """The sandwich, which least squares multiplies by (n − 1) / (n − k). Tests have G − 1 degrees of freedom."""
        meat, counts = self._meat(source, equations)
        if equations.loss.quadratic or equations.absorbed:
            nested = equations.absorbed.nested if equations.absorbed else 0
            meat = meat * ratio(source.rows - 1, equations.freedom(source.rows).unspanned + nested)
        fewest = min(counts.values())
        statistics = {"clusters": fewest, "df_inference": fewest - 1, "design_effect": design_effect(meat, equations)}
        notices = [_few_clusters(column, count) for column, count in counts.items() if count < _ENOUGH_CLUSTERS]
        if not np.isfinite(meat).all():
            return CovarianceEstimate(np.full_like(equations.bread, np.nan), tuple(notices), statistics)
        eigenvalues = np.linalg.eigvalsh(meat)
        rounding = _ROUNDING * float(np.fmax(np.abs(eigenvalues).max(initial=0), equations.dispersion))
        bread = unshifted(source, equations.bread)
        factor: Floats = equations.bread @ square_root(meat)
        if eigenvalues.min(initial=0) < -rounding:
            factor = unshifted(source, _repaired(bread @ meat @ bread.T, equations.rank), sign=-1)
            notices.append(_REPAIRED)
        scales = np.square(bread).sum(axis=1)
        undefined: Bools = (np.square(unshifted(source, factor)).sum(axis=1) <= rounding * scales) & (scales > 0)
        lone_rows = equations.lone_rows(source, meat)
        undefined &= ~resting_on(lone_rows, bread)
        if undefined.any():
            notices.append(_UNDEFINED)
        return CovarianceEstimate(factor, tuple(notices), statistics, undefined, lone_rows)

    def _meat(self, source: Source, equations: EstimatingEquations) -> tuple[Floats, dict[str, int]]:
        """Bᵀ M B for the bread B, (rank, rank), and each column's number of clusters."""
        columns = self.groups
        pairs = Pairs.of(source, columns) if len(columns) == 2 else None
        totals = cluster_totals(source, equations, columns, pairs)
        meat = np.zeros((equations.rank, equations.rank))
        counts = {}
        for column, of_column in zip(columns, totals, strict=False):
            keys, products = of_column.products(equations.bread)
            count = counts[column] = len(keys)
            if count < 2:
                detail = f"{quoted(column)} has one value in all the rows used, but errors need two or more clusters."
                raise invalid("too_few_clusters", detail, field="cluster", column=column)
            meat += products * count / (count - 1)
        if pairs is not None:
            meat -= totals[2].products(equations.bread)[1] * pairs.count / (pairs.count - 1)
        return meat, counts


def _repaired(covariance: Floats, rank: int) -> Floats:
    """A factor of the covariance with its negative eigenvalues set to 0, as by `vcovCL(fix = TRUE)`.

    Variances in falling order, and the QR algorithm, keep the digits of those that are small through their units.
    """
    order = np.argsort(-np.abs(covariance.diagonal()), kind="stable")
    eigenvalues, directions = scipy.linalg.eigh(covariance[np.ix_(order, order)], driver="ev")
    return np.asarray((directions * np.sqrt(np.maximum(eigenvalues, 0)))[np.argsort(order), -rank:])


def _few_clusters(column: str, count: int) -> Notice:
    message = (
        f"{quoted(column)} has only {count} clusters. With under {_ENOUGH_CLUSTERS}, clustered errors are rough, and "
        "tend to be too small."
    )
    return Notice("few_clusters", message)


_REPAIRED = Notice(
    "covariance_repaired",
    "The two-way covariance was not positive definite, so its negative eigenvalues were set to 0. This comes of few "
    "clusters, or of terms for the clusters themselves. Compare the errors from clustering by each column alone.",
)
_UNDEFINED = Notice(
    "covariance_undefined",
    "Some coefficients have no positive clustered variance, so they have no standard errors, and predictions have no "
    "intervals. There are too few clusters, or the terms fit each cluster exactly.",
)
