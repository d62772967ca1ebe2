"""Synthetic tables of each shape, and a value for each field that the OpenAPI document cannot suggest."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import arrow_bytes, correlated_columns, named

# The rows and columns of a model's table, and the days and assets of prices. `row` scores one row of a small model.
SHAPES = {
    "row": (500, 5, 0, 0),
    "small": (500, 5, 300, 5),
    "large": (50_000, 20, 1000, 300),
    "wide": (3000, 300, 300, 2000),
    "long": (300_000, 3, 8000, 10),
}
TARGETS = dict.fromkeys(["logistic", "softmax", "svm", "lda", "qda", "perceptron"], "event")
TARGETS |= dict.fromkeys(["poisson", "negative_binomial"], "count")
# Each of these values is tried, by the name of its field.
# fmt: off
SAMPLES = {
    "id": ["id"], "key": [["id"]], "by": ["g"], "column": ["x0"], "columns": [["x0", "x1"]], "given": [["x2"]],
    "weights": ["w"], "exposure": ["w"], "offset": ["w"], "time": ["date"], "cluster": ["g", "id"], "panel": ["g"],
    "where": ["x0 > 0", "g == 'g1'"], "na_values": [["-999"]], "positive_class": [1], "adverse": [1], "hac_lags": [10],
    "threshold": [0.3], "confidence": [0.9], "counts": [[0, 1, 2]], "points": [{"base": 600, "odds": 50, "double": 20}],
    "penalty": [0.01], "folds": [10], "l1_ratio": [0.5], "theta": [2], "power": [1.5], "quantile": [0.9],
    "components": [2], "hidden_units": [8], "huber_threshold": [2], "seed": [1], "lags": [40], "limit": [1000],
    "false_positive_cost": [1], "false_negative_cost": [5], "description": ["Synthetic"], "tags": [{"team": "risk"}],
    "delimiter": [","], "encoding": ["cp1252"], "date_format": ["%Y-%m-%d"], "header_line": [1], "quote": ["none"],
    "timezone": ["Europe/Paris"], "version": [1], "output": ["written"], "enabled": [True], "days": [30],
    "target": ["event"], "all": [True],
    "window": [60], "step": [1], "half_life": [30], "dimson_lags": [2], "dimson_leads": [1], "min_observations": [15],
    "market": ["MARKET"], "risk_free_rate": [0.04], "periods_per_year": [250], "date_column": ["date"],
    "assets": [["A0", "A1"]], "report_assets": [["A0"]], "hedge_with": [["MARKET"]], "as_of": ["latest"],
    "start": ["1995-09-01"], "end": ["1995-12-29"], "level": [0.95], "decay": [0.94], "horizon": [10],
    "max_staleness": [10], "prior_mean": [1], "prior_variance": [0.25], "factor_columns": [["F0"]],
}
# fmt: on
# What must go with an option, or with one of its values.
COMPANIONS = {
    "adverse": {"include": ["reasons"]},
    "covariance=cluster": {"cluster": "g"},
    "family=pcr": {"components": 2},
    "hac_lags": {"covariance": "hac"},
    "weights_kind": {"weights": "w"},
}
# Each is tried in place of the plain `formula`, with the term added.
TERMS = ("g", "g:x0", "bs(w, df=5)", "poly(w, 3)", "bins(x0, 10)", "impute(x0)", "woe(x0)", "(1 | g)", "0 | g")


class Table:
    """One table, in each form that a door takes. Each is made once, outside the timing."""

    def __init__(self, name, frame, folder):
        self.name = name
        self.frame = frame
        self._folder = folder

    @cached_property
    def records(self):
        return self.frame.to_dict("records")

    @cached_property
    def csv(self):
        self.frame.to_csv(path := self._folder / f"{self.name}.csv", index=False)
        return path

    @cached_property
    def arrow(self):
        table = pa.Table.from_pandas(self.frame, preserve_index=False).replace_schema_metadata()
        (path := self._folder / f"{self.name}.arrow").write_bytes(arrow_bytes(table))
        return path


class Inputs:
    """`tables` are by the name of the field that takes them."""

    def __init__(self, shape, seed, folder):
        rows, width, days, assets = SHAPES[shape]
        self.shape = shape
        self.features = [f"x{at}" for at in range(width)]
        frame = _rows(2 * rows, width, seed)
        training, held_out = frame[:rows], frame[rows:].reset_index(drop=True)
        frames = {"training": training, "data": held_out[:1] if shape == "row" else held_out, "baseline": training}
        frames |= _markets(days, assets, seed) if days else {}
        self.tables = {name: Table(f"{shape}-{name.replace('_', '-')}", each, folder) for name, each in frames.items()}

    def formula(self, family, term=None):
        return f"{TARGETS.get(family, 'amount')} ~ {' + '.join([*self.features, *[term] * bool(term)])}"

    def tensors(self):
        frame = self.tables["data"].frame
        shape = [len(frame)]
        return [{"name": x, "shape": shape, "datatype": "FP64", "data": frame[x].tolist()} for x in self.features]


def _rows(rows, width, seed):
    x, signal, random = correlated_columns(rows, width, seed)
    columns = {
        "g": [f"g{level}" for level in random.integers(0, 20, rows)],
        "id": [f"r{row}" for row in range(rows)],
        "date": np.datetime_as_string(np.datetime64("1995-01-02T00:00") + 60 * np.arange(rows)),
        "w": random.uniform(0.5, 2, rows),
        "event": (signal + random.logistic(size=rows) > 0).astype(int),
        "count": random.poisson(np.exp(0.4 * signal) * random.gamma(4, 0.25, rows)),
        "amount": np.exp(0.2 * signal) * random.gamma(9, 1, rows),
    }
    return pd.DataFrame(named(x - x.mean(axis=0)) | columns)


def _markets(days, assets, seed):
    random = np.random.default_rng(seed)
    dates = pd.bdate_range("1995-01-02", periods=days).strftime("%Y-%m-%d")
    names = [f"A{at}" for at in range(assets)]
    factors = random.normal(0, 0.01, (days, 3))
    returns = factors @ random.uniform(0.2, 1.2, (3, assets)) + random.normal(0, 0.01, (days, assets))

    def dated(values, columns):
        return pd.DataFrame(values, pd.Index(dates, name="date"), columns).reset_index()

    levels = 100 * np.cumprod(1 + np.column_stack([factors[:, 0], returns]), axis=0)
    return {
        "prices": dated(levels, ["MARKET", *names]),
        "factors": dated(100 * factors, ["F0", "F1", "F2"]),
        "holdings": pd.DataFrame({"asset": names, "value": random.uniform(1e3, 1e5, assets)}),
        "benchmark": pd.DataFrame({"asset": names, "value": random.uniform(1e3, 1e5, assets)}),
        "scenarios": pd.DataFrame({"name": ["fall", "rise"], "market": [-0.2, 0.1]}),
    }
