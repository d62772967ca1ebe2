"""Awkward fits come out the same in partitions as in memory."""

from dataclasses import replace

import numpy as np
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


def test_a_witness_sees_each_partition_once_and_in_order():
    columns = {"x": np.arange(50.0), "y": np.arange(50.0) % 7}
    seen = []
    dataset = replace(in_partitions(columns, 8), witness=lambda frame: seen.extend(frame.numbers["x"]))
    fitted("poisson", "y ~ center(x)", dataset, where="x > 10")
    assert seen == columns["x"].tolist()
