"""Fits of the same rows on fewer columns, for drop-one tests and stepwise selection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex
from betaline.engine.numerics.matrix import Matrix, SparsePart
from betaline.engine.solvers.absorption import Panel, fit_within
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.least_squares import solve_least_squares
from betaline.engine.solvers.likelihood import deviance_and_pearson, maximize_likelihood, null_deviance
from betaline.engine.solvers.submodels import Submodels

_LAST_DIGIT = 1e-16  # of a deviance, which is off by the decrement that a search leaves


@dataclass(frozen=True)
class NestedFit:
    """`kept` are the independent columns, numbered as in the whole source."""

    deviance: float
    kept: Ints


class NestedFits:
    """Refits on subsets of a source's columns, which share their sweeps. `order` is `find_basis`'s.

    `fitted` holds the (outputs, width) coefficients of the caller's columns, if the whole model has finite ones.
    """

    def __init__(self, source: MemorySource, loss: Loss, order: Ints, fitted: Floats | None) -> None:
        self._places = np.argsort(order)
        self._source = source
        self._loss = loss
        self._target_shift = source.typical_target()
        self._products = cross_products(source, with_gram=True, target_shift=self._target_shift)
        self._submodels = None if fitted is None or loss.quadratic else Submodels(source, loss, source.reshift(fitted))

    def fit(self, subsets: Sequence[Ints]) -> list[NestedFit]:
        """The columns of each subset ascend, and include the intercept if there is one."""
        if (submodels := self._submodels) is None:
            return list(map(self._fit_alone, subsets))
        kept = {}
        for at, columns in enumerate(subsets):
            if len(columns) > self._source.intercept and not (basis := self._narrowed(columns)[2]).ill_conditioned:
                kept[at] = columns[basis.kept]
        found = zip(kept, submodels.solve(list(kept.values()), _LAST_DIGIT), strict=True)
        solved = {at: coefficients for at, coefficients in found if coefficients is not None}
        deviances = dict(zip(solved, submodels.deviances(list(solved.values())), strict=True))
        return [
            NestedFit(deviances[at], kept[at]) if np.isfinite(deviances.get(at, np.nan)) else self._fit_alone(columns)
            for at, columns in enumerate(subsets)
        ]

    def _fit_alone(self, columns: Ints) -> NestedFit:
        if len(columns) == self._source.intercept:
            return NestedFit(null_deviance(self._source, self._loss), columns)
        source, products, basis = self._narrowed(columns)
        if self._loss.quadratic:
            deviance = solve_least_squares(source, products, basis, self._target_shift).residual_squares
        else:
            fit = maximize_likelihood(source, self._loss, products, basis)
            deviance = deviance_and_pearson(source, self._loss, fit.coefficients)[0]
        return NestedFit(deviance, columns[basis.kept])

    def _narrowed(self, columns: Ints) -> tuple[MemorySource, CrossProducts, Basis]:
        whole = self._source
        full = self._products
        assert full.gram is not None
        source = _with_columns(whole, columns)
        gram = full.gram[np.ix_(columns, columns)]
        products = replace(full, x=full.x[columns], squares=full.squares[columns], gram=gram, xy=full.xy[columns])
        return source, products, find_basis(source, products, np.argsort(self._places[columns]))


@dataclass(frozen=True)
class NestedAbsorbingFits:
    """As `NestedFits`, where the weights move with the fit, so that absorbed effects have to be fitted again too."""

    source: MemorySource
    glm: Glm
    panel: Panel
    level_offsets: Floats

    def fit(self, subsets: Sequence[Ints]) -> list[NestedFit]:
        return list(map(self._fit_alone, subsets))

    def _fit_alone(self, columns: Ints) -> NestedFit:
        source = _with_columns(self.source, columns)
        fit, _ = fit_within(source, self.glm, self.panel, self.level_offsets, np.arange(len(columns)))
        return NestedFit(fit.deviance, np.delete(columns, fit.explained))


def _with_columns(whole: MemorySource, columns: Ints) -> MemorySource:
    return replace(
        whole,
        builder=_ChosenColumns(whole, columns),
        width=len(columns),
        in_place=None,
        dense_at=np.flatnonzero(np.isin(columns, whole.dense_at)),
        shift=None if whole.shift is None else whole.shift[columns],
    )


@dataclass(frozen=True)
class _ChosenColumns:
    whole: MemorySource
    columns: Ints

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        matrix = self.whole.builder.matrix(rows, None if shift is None else self.whole.shift)
        dense = matrix.dense[np.isin(self.whole.dense_at, self.columns)]
        if matrix.sparse is None or len(dense) == len(self.columns):
            return Matrix(dense)
        is_sparse = np.isin(self.columns, matrix.sparse.at)
        values = matrix.sparse.values[:, np.isin(matrix.sparse.at, self.columns)]
        return Matrix(dense, SparsePart(values, np.flatnonzero(is_sparse), np.flatnonzero(~is_sparse)))

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair:
        high, low = self.whole.builder.exact_matrix(rows)
        return high[self.columns], low[self.columns]
