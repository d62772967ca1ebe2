"""Awkward fits come out the same in partitions as in memory."""

import pytest

from tests.engine.support import assert_same_model, fitted, in_partitions
from tests.scale.cases import FITS, awkward_data


@pytest.mark.parametrize("case", FITS)
def test_a_streamed_fit_equals_one_in_memory(case):
    family, formula, fields = FITS[case]
    columns = {name: column.to_numpy() for name, column in awkward_data().items()}
    streamed = fitted(family, formula, in_partitions(columns, 200), **fields)
    in_memory = fitted(family, formula, columns, **fields)
    assert streamed.rows == in_memory.rows
    assert_same_model(streamed, in_memory, columns)
