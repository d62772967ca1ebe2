"""Add up the rows' gradients by cluster. A cluster's key is the fingerprint of its label, so partitions agree on it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source
from betaline.engine.glm.covariances import EstimatingEquations
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.runtime.threads import each

_HARMLESS_SHIFT = 1e3  # in deviations; leaving it until after the sums costs three digits


@dataclass(frozen=True)
class ClusterTotals:
    """Gradients to be added up by cluster. Each of the `parts` is (rows, coefficients), and has `keys` (rows,).

    Parts merge only once they outweigh the first, so the work stays linear however many clusters there are. `settled`
    holds the products of clusters that are known to be complete.
    """

    keys: tuple[Ints, ...]
    parts: tuple[Floats, ...]
    settled: Floats | float = 0.0

    def __add__(self, other: "ClusterTotals") -> "ClusterTotals":
        joined = ClusterTotals(self.keys + other.keys, self.parts + other.parts, self.settled + other.settled)
        return joined.merged() if sum(map(len, joined.keys)) > 2 * len(self.keys[0]) else joined

    def merged(self) -> "ClusterTotals":
        """One total for each cluster g: Σ of its parts, of shape (clusters, width)."""
        keys, clusters = np.unique(np.concatenate(self.keys), return_inverse=True)
        rows = len(clusters)
        membership = scipy.sparse.csc_array((np.ones(rows), clusters, np.arange(rows + 1)), shape=(len(keys), rows))
        return ClusterTotals((keys,), (membership @ np.concatenate(self.parts),), self.settled)

    def products(self, bread: Floats) -> tuple[Ints, Floats]:
        """The clusters' keys, and Σ Bᵀsₖ sₖᵀB."""
        merged = self.merged()
        scores = merged.parts[0] @ bread
        return merged.keys[0], scores.T @ scores + self.settled


@dataclass(frozen=True)
class Pairs:
    """How many pairs of labels there are, and the keys of those with several rows. In a panel, few have."""

    count: int
    repeated: Ints

    @classmethod
    def of(cls, source: Source, columns: tuple[str, ...]) -> "Pairs":
        """Counts the distinct pairs of levels in two `columns`, and lists those that several rows share."""
        keys, rows = np.unique(np.concatenate(source.sweep(partial(_listed_pairs, columns))), return_counts=True)
        return cls(len(keys), keys[rows > 1])


def cluster_totals(
    source: Source, equations: EstimatingEquations, columns: tuple[str, ...], pairs: Pairs | None
) -> list[ClusterTotals]:
    """By each of the columns of labels, and then by their pairs."""
    if pairs is None and isinstance(source, MemorySource) and (totals := _in_place(source, equations, columns[0])):
        return [totals]
    if pairs is None and isinstance(source, MemorySource) and (totals := _by_label(source, equations, columns[0])):
        return [totals]
    repeated = None if pairs is None else pairs.repeated
    return source.sweep(partial(_block_totals, equations, columns, repeated), _add_each)


def _in_place(source: MemorySource, equations: EstimatingEquations, column: str) -> ClusterTotals | None:
    """A whole column at a time, which is three times as fast. None unless the columns need no building or shifting."""
    bread = equations.bread
    if source.in_place is None or source.index is not None or equations.loss.outputs > 1:
        return None
    if np.linalg.norm(source.center @ bread) > _HARMLESS_SHIFT * np.linalg.norm(bread[0]):
        return None
    measure = partial(_listed_gradients, equations.loss, equations.coefficients)
    gradients = np.concatenate(source.deferring_shift(roughly=True).sweep(measure))
    labels = source.groups[column]
    starts = np.arange(source.rows + 1, dtype=np.int32)
    by_label = scipy.sparse.csc_array((gradients, labels.codes, starts), shape=(len(labels.labels), source.rows))
    of_intercept = np.bincount(labels.codes, gradients, len(labels.labels))
    sums = np.stack([of_intercept, *each(by_label.dot, list(source.in_place))], axis=1)
    sums -= of_intercept[:, None] * source.center
    occurs = np.bincount(labels.codes, minlength=len(labels.labels)) > 0
    return ClusterTotals((labels.fingerprints[occurs],), (sums[occurs],))


def _by_label(source: MemorySource, equations: EstimatingEquations, column: str) -> ClusterTotals | None:
    """Each block adds into a table of all the labels, which spares sorting. None unless that table is small."""
    labels = source.groups[column]
    count = len(labels.labels)
    if equations.loss.outputs > 1 or len(source.dense_at) < source.width or count > source.rows // 20:
        return None

    def measure(block: Block) -> Floats:
        cells = _listed_gradients(equations.loss, equations.coefficients, block)[0], labels.codes[block.rows]
        starts = np.arange(block.x.rows + 1, dtype=np.int32)
        return np.asarray(scipy.sparse.csc_array((*cells, starts), shape=(count, block.x.rows)) @ block.x.dense.T)

    sums = (source if count < 2**15 else replace(source, least_block_rows=count)).sweep(measure)
    occurs = np.bincount(labels.codes[source.positions], minlength=count) > 0
    return ClusterTotals((labels.fingerprints[occurs],), (sums[occurs],))


def _listed_gradients(loss: Loss, coefficients: Floats, block: Block) -> list[Floats]:
    return [block.weigh(loss.terms(block.predictor(coefficients), block.y).gradient[0])]


def _keys(columns: tuple[str, ...], block: Block) -> list[Ints]:
    labels = (block.groups[column] for column in columns)
    return [column.fingerprints[column.codes[block.rows]] for column in labels]


def _paired(first: Ints, second: Ints) -> Ints:
    return np.asarray(first * 0x9E3779B97F4A7C15 + second)  # an odd multiplier, so that the order counts


def _listed_pairs(columns: tuple[str, ...], block: Block) -> list[Ints]:
    return [_paired(*_keys(columns, block))]


def _block_totals(
    equations: EstimatingEquations, columns: tuple[str, ...], repeated: Ints | None, block: Block
) -> list[ClusterTotals]:
    gradients = equations.gradients(block)
    keys = _keys(columns, block)
    totals = [ClusterTotals((of_column,), (gradients,)) for of_column in keys]
    if repeated is None:
        return totals
    pairs = _paired(*keys)
    is_shared = np.searchsorted(repeated, pairs, side="right") > np.searchsorted(repeated, pairs)
    lone = gradients[~is_shared] @ equations.bread
    return [*totals, ClusterTotals((pairs[is_shared],), (gradients[is_shared],), lone.T @ lone)]


def _add_each(first: list[ClusterTotals], second: list[ClusterTotals]) -> list[ClusterTotals]:
    return [one + other for one, other in zip(first, second, strict=True)]
