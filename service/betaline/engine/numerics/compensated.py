"""Error-free sums and products: a number is held as a pair (high, low), good for about 32 digits.

Functions work cell by cell, and broadcast. The methods are in Ogita, Rump and Oishi (2005), Accurate Sum and Dot
Product.
"""

from typing import TypeAlias

import numpy as np

from betaline.engine.numerics.arrays import Floats

Pair: TypeAlias = tuple[Floats, Floats]

_SPLITTER = 2.0**27 + 1


def two_sum(a: Floats, b: Floats) -> Pair:
    """Knuth's sum: the rounded a + b, and exactly what the rounding lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _split(a: Floats) -> Pair:
    """Two halves of 26 bits, whose products are exact."""
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def two_product(a: Floats, b: Floats) -> Pair:
    """Dekker's product: the rounded a × b, and exactly what the rounding lost."""
    product = a * b
    (a_high, a_low) = _split(a)
    (b_high, b_low) = _split(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def add(a: Pair, b: Pair) -> Pair:
    """a + b, where the rounding error of the high parts' sum joins the low parts (Dekker 1971)."""
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + a[1] + b[1])


def multiply(a: Pair, b: Pair) -> Pair:
    """a × b, but for the product of the two low parts."""
    high, low = two_product(a[0], b[0])
    return two_sum(high, low + a[0] * b[1] + a[1] * b[0])


def pair(a: Floats) -> Pair:
    """a + 0, as a high and a low part of the same shape."""
    return a, np.zeros_like(a)


def powers(values: Floats, degree: int) -> list[Pair]:
    """x, x², …, up to the degree."""
    found = [pair(values)]
    for _ in range(degree - 1):
        found.append(multiply(found[-1], found[0]))
    return found


def total(a: Pair) -> Pair:
    """The sum over the first axis, by pairs, with each addition's rounding error kept."""
    high = a[0]
    low = a[1].sum(axis=0)
    while len(high) > 1:
        half = len(high) // 2
        sums, errors = two_sum(high[:half], high[half : 2 * half])
        low = low + errors.sum(axis=0)
        high = np.concatenate([sums, high[2 * half :]])
    return two_sum(high[0], low)


def combine_rows(rows: Pair, factors: Pair) -> Pair:
    """Σⱼ factorsⱼ × rowsⱼ, for rows of shape (p, n) and factors of shape (p,)."""
    return total(multiply(rows, (factors[0][:, None], factors[1][:, None])))
