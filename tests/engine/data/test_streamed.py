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


def test_a_sample_without_events_costs_few_sweeps():
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=40_000) for name in "abc"} | {"y": np.zeros(40_000)}
    columns["y"][[7, 9_001, 22_222, 33_337]] = 1
    dataset = in_partitions(columns, 10_000)
    reads = []
    counted = replace(dataset, read=lambda needs, partition: reads.append(partition) or dataset.read(needs, partition))
    streamed = fitted("logistic", "y ~ a + b + c", counted)
    assert streamed.coefficients == pytest.approx(fitted("logistic", "y ~ a + b + c", columns).coefficients, rel=1e-9)
    assert len(reads) <= 16 * len(dataset.partitions)
