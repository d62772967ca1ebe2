"""Which columns to keep, and their triangular factor. A column yields to those that are preferred to it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.numerics.arrays import RANK_TOLERANCE, Floats, Ints
from betaline.engine.solvers.cross_products import CrossProducts, cross_products

# Sums of products lose about as many digits as the largest variance inflation has.
_SAFE_INFLATION = 1e5
_GRAM_PIVOT = 1e-10


@dataclass(frozen=True)
class Basis:
    """The columns of X F are orthonormal under the weights, for the `whitener` F (width, rank): F Fᵀ = (XᵀWX)⁻¹.

    Each row of `dependencies` (width − rank, width) combines the shifted columns to zero, one for each column left out.
    `inflation` is the largest uncentred variance inflation, maxⱼ (XᵀWX)ⱼⱼ (XᵀWX)⁻¹ⱼⱼ.
    """

    kept: Ints
    whitener: Floats
    dependencies: Floats
    inflation: float

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def ill_conditioned(self) -> bool:
        """Whether the columns are so nearly dependent that their cross products lose too many digits."""
        return self.inflation > _SAFE_INFLATION


def find_basis(source: Source, products: CrossProducts, order: Ints | None = None) -> Basis:
    """From the Gram matrix where that is safe, else from a QR factorisation made block by block.

    `order` lists the columns from the most preferred, with any intercept first. By default they come as they stand.
    """
    order = np.arange(source.width) if order is None else order
    gram = products.gram if products.gram is not None else cross_products(source, with_gram=True).gram
    assert gram is not None
    norms = np.sqrt(products.squares)
    raw_norms = np.maximum(products.raw_norms(source.center), norms)
    basis = basis_from_gram(gram, norms, order)
    if not basis.ill_conditioned and _rank_is_certain(source, basis, raw_norms):
        return basis
    triangle = source.sweep(_block_triangle, join_triangles)
    kept = np.sort(order[_independent_columns(triangle[:, order], raw_norms[order])])
    return _assemble(kept, triangle_of(triangle[:, kept]), gram, norms)


def plain_basis(source: Source, products: CrossProducts) -> Basis | None:
    """Only if every column is kept, with room to spare."""
    assert products.gram is not None
    norms = np.sqrt(products.squares)
    basis = basis_from_gram(products.gram, norms, np.arange(source.width))
    plain = basis.rank == source.width and basis.inflation < _SAFE_INFLATION / 100
    return basis if plain and _rank_is_certain(source, basis, 100 * products.raw_norms(source.center)) else None


def basis_without(basis: Basis, products: CrossProducts, columns: Ints) -> Basis:
    """The basis of a model that lacks these columns. It needs no sweep, and only the kept columns are of use."""
    assert products.gram is not None
    stays = ~np.isin(basis.kept, columns)
    root = triangle_of(np.linalg.inv(basis.whitener[basis.kept])[:, stays])
    return _assemble(basis.kept[stays], root, products.gram, np.sqrt(products.squares))


def basis_from_gram(gram: Floats, norms: Floats, order: Ints) -> Basis:
    """Cholesky's factorisation, which passes over each column of which under 1e-5 of its entry in `norms` is left."""
    scales = np.where(norms > 0, norms, 1)
    scaled = gram / np.outer(scales, scales)
    try:
        root = np.linalg.cholesky(scaled).T
        if (root.diagonal() ** 2 > _GRAM_PIVOT).all():
            return _assemble(np.arange(len(gram)), root * scales, gram, norms)
    except np.linalg.LinAlgError:
        pass
    scaled = scaled[np.ix_(order, order)]
    root = np.zeros_like(scaled)
    kept: list[int] = []
    for column in range(len(gram)):
        done = root[: len(kept)]
        remainder = scaled[column, column:] - done[:, column] @ done[:, column:]
        if remainder[0] > _GRAM_PIVOT:
            root[len(kept), column:] = remainder / np.sqrt(remainder[0])
            kept.append(column)
    chosen = order[kept]
    root = root[: len(kept), kept] * scales[chosen]
    if (np.diff(chosen) < 0).any():
        root = triangle_of(root[:, np.argsort(chosen)])
    return _assemble(np.sort(chosen), root, gram, norms)


def _assemble(kept: Ints, root: Floats, gram: Floats, norms: Floats) -> Basis:
    """From the kept columns' triangular factor R, for which RᵀR = XᵀWX."""
    whitener = np.zeros((len(gram), len(kept)))
    whitener[kept] = np.linalg.inv(root)
    dropped = np.setdiff1d(np.arange(len(gram)), kept)
    dependencies = -(gram[dropped] @ whitener) @ whitener.T
    dependencies[np.arange(len(dropped)), dropped] = 1
    inflation = np.square(whitener * norms[:, None]).sum(axis=1).max(initial=1)
    return Basis(kept, whitener, dependencies, float(inflation))


def _rank_is_certain(source: Source, basis: Basis, raw_norms: Floats) -> bool:
    """Kept columns stand clear of rounding error, and dropped ones vanish when checked against the rows."""
    if (raw_norms @ np.abs(basis.whitener) * RANK_TOLERANCE > 1).any():
        return False
    if basis.rank == source.width or basis.rank == source.rows:
        return True
    if not (np.abs(basis.dependencies) @ raw_norms).any():  # the dropped columns are 0
        return True
    remainders = np.sqrt(source.sweep(partial(_squared_remainders, basis.dependencies)))
    return bool((remainders <= RANK_TOLERANCE * (np.abs(basis.dependencies) @ raw_norms)).all())


def _squared_remainders(dependencies: Floats, block: Block) -> Floats:
    return np.asarray(block.weigh(block.x.times(dependencies) ** 2).sum(axis=1))


def _block_triangle(block: Block) -> Floats:
    columns = block.x.to_dense()
    return triangle_of((columns if block.weights is None else columns * np.sqrt(block.weights)).T)


def join_triangles(first: Floats, second: Floats) -> Floats:
    """The triangular factor of two blocks' rows together, from the factor of each (Demmel and others 2012, TSQR)."""
    return triangle_of(np.vstack([first, second]))


def triangle_of(matrix: Floats) -> Floats:
    """The R of a (rows, columns) matrix's QR factorisation: (min(rows, columns), columns)."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _independent_columns(triangle: Floats, raw_norms: Floats) -> Ints:
    """Gram-Schmidt. Keep a column if what earlier ones leave of it exceeds the rounding error of all that cancelled."""
    height, width = triangle.shape
    directions = np.zeros((height, height))
    inverse = np.zeros((height, height))
    kept: list[int] = []
    for column in range(width):
        rank = len(kept)
        remainder = triangle[:, column].copy()
        along = np.zeros(rank)
        for _ in range(2):  # the second pass restores orthogonality
            projection = directions[:rank] @ remainder
            remainder -= projection @ directions[:rank]
            along += projection
        combination = inverse[:rank, :rank] @ along
        length = np.linalg.norm(remainder)
        rounding = RANK_TOLERANCE * (raw_norms[column] + np.abs(combination) @ raw_norms[kept])
        if rank < height and length > rounding:
            directions[rank] = remainder / length
            inverse[:rank, rank] = -combination / length
            inverse[rank, rank] = 1 / length
            kept.append(column)
    return np.array(kept, dtype=int)
