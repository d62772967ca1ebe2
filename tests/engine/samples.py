"""Seeded tables that several tests of the engine share."""

import numpy as np
import pandas as pd


def correlated(rows=120, width=15, seed=0):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(rows, width)) + random.normal(size=(rows, 1))) * np.geomspace(0.1, 10, width) + 3
    signal = (x[:, :3] - 3) @ [8, -5, 2]
    return x, signal, pd.DataFrame(x).add_prefix("x"), random


def with_outliers():
    x, signal, table, random = correlated(width=3)
    y = signal + random.standard_t(2, 120)
    return x, y, table.assign(y=y)


def design(data):
    """The columns of `~ a + b + g`, for `mixed_data`."""
    return np.column_stack([np.ones(len(data)), data.a, data.b, data.g == "mid", data.g == "top"]).astype(float)
