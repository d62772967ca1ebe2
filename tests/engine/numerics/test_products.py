import numpy as np
import pytest

from betaline.engine.numerics.products import gram_matrix, inner_products, sums_of_squares


@pytest.mark.parametrize(("width", "rows"), [(0, 9), (3, 0), (1, 60_001), (7, 8191), (50, 8000), (600, 101)])
def test_stretches_add_up_to_the_whole(width, rows):
    """Whole numbers, so that the order of the sum cannot matter."""
    random = np.random.default_rng(width)
    columns = random.integers(-9, 9, (width, rows + 5))[:, 2:-3]
    values = random.integers(-9, 9, rows)
    strided = np.pad(columns, ((0, 0), (2, 3))).astype(float)[:, 2:-3]
    np.testing.assert_array_equal(inner_products(strided, values.astype(float)), columns @ values)
    np.testing.assert_array_equal(sums_of_squares(strided), (columns * columns).sum(axis=1))
    np.testing.assert_array_equal(gram_matrix(strided), columns @ columns.T)
