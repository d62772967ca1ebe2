"""The shortcuts for many rows give the answer that Newton's method gives without them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.data import memory
from betaline.engine.data.memory import MemorySource
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.shifted_view import ShiftedView
from tests.engine.support import assert_same_model, fitted, in_partitions, refusal, take

ROWS = 20_000
FORMULA = "y ~ a + b + c + d"
KINDS = ["plain", "sorted", "sorted by target", "rare events", "rare level", "very rare level", "far from 0"]
FAMILIES = {
    "logistic": ("logistic", {}),
    "probit": ("logistic", {"link": "probit"}),
    "weighted poisson": ("poisson", {"weights": "w", "weights_kind": "counts"}),
    "poisson rates": ("poisson", {"exposure": "w"}),
    "gamma": ("gamma", {}),
    "tweedie": ("tweedie", {}),
    "negative binomial": ("negative_binomial", {"theta": 2}),
}


def rows_of(kind, family):
    random = np.random.default_rng(3)
    x = random.normal(1, 1, size=(4, ROWS))
    if kind == "sorted":
        x[0].sort()
    if "rare level" in kind:
        x[1] = np.arange(ROWS) < (12 if "very" in kind else 80)
    mean = np.exp([0.5, 0.3, -0.5, 0.2] @ x - (7 if kind == "rare events" else 0.5))
    counts = random.poisson(random.gamma(2, mean / 2))
    y = {"logistic": counts > 0, "gamma": random.gamma(2, mean), "tweedie": random.gamma(counts)}.get(family, counts)
    if kind == "far from 0":
        x[2] += 1e6
    order = np.argsort(y) if kind == "sorted by target" else np.arange(ROWS)
    columns = np.ascontiguousarray(x[:, order])  # as one matrix, which is read in place
    return dict(zip("abcd", columns, strict=True)) | {"y": y[order] * 1.0, "w": random.uniform(0.5, 2, ROWS)}


@pytest.fixture(autouse=True)
def _as_if_too_large_to_keep(monkeypatch):
    monkeypatch.setattr(memory, "_KEEP_CELLS", 30_000)


def without_shortcuts(monkeypatch, family, formula, columns, **fields):
    with monkeypatch.context() as patch:
        patch.setattr(MemorySource, "sample", lambda *_: None)
        patch.setattr("betaline.engine.solvers.closing._tally", lambda *_: None)
        return fitted(family, formula, columns, **fields)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", FAMILIES)
def test_a_warm_start_changes_nothing_in_memory_or_streamed(monkeypatch, case, kind):
    family, fields = FAMILIES[case]
    columns = rows_of(kind, family)
    expected = without_shortcuts(monkeypatch, family, FORMULA, columns, **fields)
    for data in (columns, in_partitions(columns, 8000)):
        found = fitted(family, FORMULA, data, **fields)
        assert_same_model(found, expected, take(columns, slice(100)), rtol=5e-8)
        gaps = (found.estimate.coefficients - expected.estimate.coefficients) / expected.estimate.std_errors
        assert np.abs(gaps).max() < 1e-6
        assert_allclose(found.estimate.means, expected.estimate.means, rtol=1e-12)


def test_a_level_with_no_events_is_still_found_to_separate(monkeypatch):
    columns = rows_of("rare level", "logistic")
    columns["y"][:80] = 0
    expected = without_shortcuts(monkeypatch, "logistic", FORMULA, columns).estimate
    for data in (columns, in_partitions(columns, 8000)):
        found = fitted("logistic", FORMULA, data).estimate
        assert found.unbounded.tolist() == [False, False, True, False, False]
        assert_allclose(found.std_errors, expected.std_errors, rtol=1e-6)


def test_a_nearly_exact_fit_keeps_its_dispersion(monkeypatch):
    columns = rows_of("plain", "gamma")
    columns["y"] = np.exp(columns["a"] + 1e-7 * np.random.default_rng(0).normal(size=ROWS))
    expected = without_shortcuts(monkeypatch, "gamma", FORMULA, columns).estimate
    assert_allclose(fitted("gamma", FORMULA, columns).estimate.std_errors, expected.std_errors, rtol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_view_has_the_products_of_the_shifted_matrix(weighted):
    random = np.random.default_rng(0)
    columns = random.normal(3, 1, size=(4, 50))
    shift = np.append(0, random.normal(3, 1, size=4))
    weights = random.random(50) if weighted else None
    view = ShiftedView(columns, shift)
    matrix = Matrix(np.vstack([np.ones(50), columns - shift[1:, None]]))
    arguments = {
        "times": random.normal(size=(3, 5)),
        "project": random.normal(size=(2, 50)),
        "gram": weights,
        "squares": weights,
        "sums_and_squares": weights,
    }
    for product, argument in arguments.items():
        assert_allclose(getattr(view, product)(argument), getattr(matrix, product)(argument), atol=1e-11)


@pytest.mark.parametrize("kind", ["plain", "sorted", "sorted by target"])
def test_a_streamed_logistic_fit_reads_its_rows_four_times(kind):
    dataset = in_partitions(rows_of(kind, "logistic"), 5000)
    reads = []

    def read(needs, partition):
        reads.append(partition)
        return dataset.read(needs, partition)

    fitted("logistic", FORMULA, replace(dataset, read=read))
    assert len(reads) <= 4 * len(dataset.partitions)


def test_a_fault_in_the_sample_is_reported_at_its_own_row():
    columns = rows_of("plain", "poisson")
    columns["w"][9000:] = -1
    error = refusal("poisson", "y ~ a + log(w)", in_partitions(columns, 8000))
    assert error.faults[0].row == 9001


def test_a_streamed_sample_keeps_its_levels(monkeypatch):
    columns = rows_of("sorted", "logistic")
    columns["g"] = np.array(["low", "mid", "high"])[np.digitize(columns["a"], [0, 2])]
    columns["b"][::7] = np.nan
    expected = without_shortcuts(monkeypatch, "logistic", "y ~ a + b + g", columns)
    found = fitted("logistic", "y ~ a + b + g", in_partitions(columns, 3000))
    assert_same_model(found, expected, take(columns, slice(100)), rtol=5e-8)
