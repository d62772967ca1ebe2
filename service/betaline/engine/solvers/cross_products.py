"""The first sweep: weighted sums that give each column's mean and spread, and all that least squares needs."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.numerics.arrays import RANK_TOLERANCE, Floats
from betaline.errors import invalid


@dataclass(frozen=True)
class CrossProducts:
    """Weighted sums over the shifted columns x, and the shifted target y net of any offset.

    `weight` is Σw, `y` is Σwy and `yy` is Σwy². `x` is Σwx, `squares` is Σwx² and `xy` is Σwxy, each (width,). `gram`
    is XᵀWX, (width, width), where it was asked for.
    """

    weight: float
    x: Floats
    squares: Floats
    gram: Floats | None
    y: float
    yy: float
    xy: Floats

    def __add__(self, other: "CrossProducts") -> "CrossProducts":
        return CrossProducts(
            self.weight + other.weight,
            self.x + other.x,
            self.squares + other.squares,
            None if self.gram is None or other.gram is None else self.gram + other.gram,
            self.y + other.y,
            self.yy + other.yy,
            self.xy + other.xy,
        )

    @property
    def means(self) -> Floats:
        """Σwx / Σw, (width,)."""
        return self.x / self.weight

    @property
    def target_mean(self) -> float:
        """Σwy / Σw."""
        return self.y / self.weight

    def raw_norms(self, shift: Floats) -> Floats:
        """√Σw(x + shift)², (width,): each column's length unshifted, which its rounding error is relative to."""
        return np.sqrt(np.maximum(self.squares + shift * (2 * self.x + shift * self.weight), 0))

    def deviations(self, shift: Floats) -> Floats:
        """√(Σw(x − x̄)² / Σw), (width,); exactly 0 for a column that is constant but for rounding."""
        spread = np.maximum(self.squares - self.x * self.means, 0)
        varies = (spread > 1e-14 * self.squares) & (np.sqrt(spread) > RANK_TOLERANCE * self.raw_norms(shift))
        return np.where(varies, np.sqrt(spread / self.weight), 0)


def block_cross_products(target_shift: float, with_gram: bool, block: Block) -> CrossProducts:
    """One block's share of the sums, of the target less its offset and `target_shift`."""
    y = block.net_y - target_shift
    weighted = block.weigh(np.stack([np.ones_like(y), y]))
    x, xy = block.x.project(weighted)
    gram = block.x.gram(block.weights) if with_gram else None
    squares = block.x.squares(block.weights) if gram is None else gram.diagonal()
    weights, weighted_y = weighted
    return CrossProducts(float(weights.sum()), x, squares, gram, float(weighted_y.sum()), float(weighted_y @ y), xy)


def block_moments(block: Block) -> CrossProducts:
    """Of the columns and of the target, each by itself: `xy` is left at 0."""
    x, squares = block.x.sums_and_squares(block.weights)
    y = block.net_y
    weighted_y = block.weigh(y)
    return CrossProducts(block.weight, x, squares, None, float(weighted_y.sum()), float(weighted_y @ y), 0 * x)


def cross_products(source: Source, *, with_gram: bool, target_shift: float = 0.0) -> CrossProducts:
    """Σw, Σwx, Σwxy and the rest, in one sweep. XᵀWX costs width² for each row, so it is formed only `with_gram`."""
    return checked(source.sweep(partial(block_cross_products, target_shift, with_gram)))


def checked(products: CrossProducts) -> CrossProducts:
    """Refuses sums whose squares have left the range of a double."""
    overflows = not np.isfinite([products.squares.sum(), products.yy, products.weight]).all()
    column_underflows = ((products.squares < 1e-290) & (products.x != 0)).any()
    target_underflows = products.yy < 1e-290 and (products.y != 0 or products.xy.any()) and products.weight > 1e-200
    if overflows or column_underflows or target_underflows:
        raise invalid("out_of_range", "Some values are too large or too small to square. Rescale the data.")
    return products
