"""Henderson's equations, for the score η = Xb + Zu whose level effects u have a ridge λ for each group.

Their matrix is H = [XᵀWX, XᵀWZ; ZᵀWX, E], with E = ZᵀWZ + Λ. A row has one level in each group, so the first group's
block of E is diagonal. It is eliminated first, which leaves dense matrices only for the further groups and for b.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Floats, Ints, SparseRows
from betaline.engine.numerics.matrix import Matrix

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True)
class Groups:
    """`levels` (groups, rows) number each row's levels through all the groups. The largest group comes first."""

    levels: Ints
    sizes: Ints

    @classmethod
    def of(cls, codes: Sequence[Ints], sizes: Sequence[int]) -> "Groups":
        """From each group's own numbers, which count from 0."""
        starts = np.cumsum([0, *sizes[:-1]])
        return cls(np.array(codes, dtype=np.intp) + starts[:, None], np.array(sizes))

    @property
    def count(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    def by_group(self, of_levels: Floats) -> Floats:
        """Each group's sum, from (levels,) to (groups,)."""
        return np.array([of_levels[span].sum() for span in self.spans])

    def totals(self, of_rows: Floats) -> Floats:
        """Zᵀv, (levels,)."""
        return np.asarray(sum(np.bincount(levels, of_rows, self.count) for levels in self.levels))

    def weighted(self, weights: Floats, rows: slice = slice(None)) -> SparseRows:
        """WZ for some rows, (rows, levels)."""
        levels = self.levels[:, rows].T
        ends = np.arange(0, levels.size + 1, len(self.sizes))
        cells = np.repeat(weights, len(self.sizes)), levels.ravel(), ends
        return scipy.sparse.csr_array(cells, shape=(len(weights), self.count))

    def column_totals(self, x: Matrix, weights: Floats, rows: slice) -> Floats:
        """ZᵀWX for some rows, (levels, width)."""
        weighted = self.weighted(weights, rows).T
        of_dense = np.asarray(weighted @ x.dense.T)
        if x.sparse is None:
            return of_dense
        totals = np.empty((self.count, x.width))
        totals[:, x.sparse.dense_at] = of_dense
        totals[:, x.sparse.at] = (weighted @ x.sparse.values).toarray()
        return totals

    def crossed(self, weights: Floats) -> SparseRows | None:
        """The columns of ZᵀWZ that belong to the further groups; None where there is one group."""
        if len(self.sizes) == 1:
            return None
        return (self.weighted(weights).T @ self._further).tocsr()

    @cached_property
    def _further(self) -> SparseRows:
        return self.weighted(np.ones(self.levels.shape[1]))[:, self.sizes[0] :].tocsc()


@dataclass(frozen=True)
class Information:
    """XᵀWX (columns, columns), ZᵀWX (levels, columns), the diagonal of ZᵀWZ (levels,), and `Groups.crossed`."""

    gram: Floats
    by_level: Floats
    weights: Floats
    crossed: SparseRows | None


class MixedEquations:
    """H, factorised at one ridge for each group.

    Its inverse is K Kᵀ + [0, 0; 0, E⁻¹], where K stacks `factor` (columns, columns) on `level_factor` (levels,
    columns).
    """

    def __init__(self, groups: Groups, information: Information, ridges: Floats) -> None:
        self.groups = groups
        self.ridges = np.repeat(ridges, groups.sizes)
        self._first = first = int(groups.sizes[0])
        self._diagonal = information.weights[:first] + ridges[0]
        self.log_determinant = float(np.log(self._diagonal).sum())
        self._shares: SparseRows | None = None  # D⁻¹N, for the first group's block D and the block N beside it
        if information.crossed is not None:
            beside = information.crossed[:first]
            self._shares = (scipy.sparse.diags_array(1 / self._diagonal) @ beside).tocsr()
            remainder = information.crossed[first:] - beside.T @ self._shares
            remainder = remainder + scipy.sparse.diags_array(self.ridges[first:])
            self._is_diagonal = remainder.nnz == remainder.shape[0]  # as where one further group holds the first
            if self._is_diagonal:
                self.log_determinant += float(np.log(remainder.diagonal()).sum())
                self._further_factor = np.diag(remainder.diagonal() ** -0.5)
            else:
                self._further_factor = self._inverse_root(remainder.toarray(order="C"))
        regressions = self._solve_levels(information.by_level)
        self.factor = self._inverse_root(information.gram - information.by_level.T @ regressions)
        self.level_factor = -regressions @ self.factor

    def _inverse_root(self, matrix: Floats) -> Floats:
        """An upper triangle F with F Fᵀ = `matrix`⁻¹. The matrix's determinant joins that of H."""
        root = scipy.linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
        self.log_determinant += 2 * float(np.log(root.diagonal()).sum())
        return np.asarray(scipy.linalg.lapack.dtrtri(root, overwrite_c=True)[0])

    @cached_property
    def _further_inverse(self) -> Floats:
        """The further groups' block of E⁻¹."""
        if self._is_diagonal:
            return np.asarray(np.square(self._further_factor))
        upper = scipy.linalg.lapack.dlauum(self._further_factor)[0]
        upper += np.triu(upper, 1).T
        return np.asarray(upper.T)

    def _solve_levels(self, right: Floats) -> Floats:
        """E⁻¹R, for R of shape (levels, any)."""
        own: Floats = right[: self._first] / self._diagonal[:, None]
        if self._shares is None:
            return own
        remainder = right[self._first :] - self._shares.T @ right[: self._first]
        further = self._further_factor @ (self._further_factor.T @ remainder)
        return np.vstack([own - self._shares @ further, further])

    def solve(self, of_columns: Floats, of_levels: Floats) -> tuple[Floats, Floats]:
        """H⁻¹ times a vector, given and returned as its parts for b and for u."""
        along = of_columns @ self.factor + of_levels @ self.level_factor
        return self.factor @ along, self.level_factor @ along + self._solve_levels(of_levels[:, None])[:, 0]

    @cached_property
    def freedom(self) -> Floats:
        """The degrees of freedom that each group uses, (groups,): its levels less λ times its trace in H⁻¹."""
        inverse = np.einsum("ij,ij->i", self.level_factor, self.level_factor)
        inverse[: self._first] += 1 / self._diagonal
        if self._shares is not None:
            inverse[self._first :] += self._further_inverse.diagonal()
            inverse[0] += (self._shares.T @ self._shares).multiply(self._further_inverse).sum()  # of the whole group
        return self.groups.by_group(1 - self.ridges * inverse)

    def _first_by_further(self, shares: SparseRows) -> Iterator[tuple[slice, Floats]]:
        """The block of −E⁻¹ between the first group and the others, a few levels at a time."""
        size = max(_CHUNK_CELLS // shares.shape[1], 1)
        for start in range(0, self._first, size):
            span = slice(start, min(start + size, self._first))
            yield span, shares[span] @ self._further_inverse

    def level_variances(self) -> Floats:
        """The diagonal of E⁻¹, (levels,): each effect's variance where b is known, at a dispersion of 1."""
        first: Floats = 1 / self._diagonal
        if self._shares is None:
            return first
        for span, block in self._first_by_further(self._shares):
            first[span] += self._shares[span].multiply(block).sum(axis=1)
        return np.concatenate([first, self._further_inverse.diagonal()])

    def row_variances(self) -> Floats:
        """zᵀE⁻¹z for each row z of Z, (rows,)."""
        own, further = self.groups.levels[0], self.groups.levels[1:] - self._first
        variances: Floats = (1 / self._diagonal)[own]
        if self._shares is None:
            return variances
        for span, block in self._first_by_further(self._shares):
            rows = np.flatnonzero((own >= span.start) & (own < span.stop))
            levels = own[rows] - span.start
            shared = self._shares[span].multiply(block).sum(axis=1)
            variances[rows] += shared[levels] - 2 * block[levels, further[:, rows]].sum(axis=0)
        return np.asarray(variances + sum(self._further_inverse[a, b] for a in further for b in further))

    def level_covariance(self, most_cells: int) -> tuple[Floats, Floats]:
        """A factor R (levels, any) and variances v (levels,), with E⁻¹ = R Rᵀ + diag(v).

        Where R would have more than `most_cells`, it has no columns, and only the diagonal of E⁻¹ is right.
        """
        further = self.groups.count - self._first
        if self._shares is None or self.groups.count * further > most_cells:
            return np.empty((self.groups.count, 0)), self.level_variances()
        factor = np.vstack([-(self._shares @ self._further_factor), self._further_factor])
        return factor, np.concatenate([1 / self._diagonal, np.zeros(further)])
