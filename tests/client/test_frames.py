"""Frames with two levels of names, and with columns that Arrow or JSON has no type for."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from betaline.client import frames
from betaline.client.plain_values import as_json
from tests.support import new_name

LINE = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [3.5, 4.5, 6.5, 9.5]})


@pytest.mark.parametrize("order", "CF")
def test_a_wide_frame_of_doubles_is_sent_as_any_other(monkeypatch, order):
    values = np.array([[1.5, np.nan, 3], [4, 5, np.inf]], order=order)
    frame = pd.DataFrame(values, pd.bdate_range("2024-01-02", periods=2), ["A", 7, "B"], copy=False)
    expected = frames.as_arrow(frames.columns_of(frame, "date"))
    monkeypatch.setattr(frames, "_WIDE_FROM_COLUMNS", 1)
    assert frames.as_arrow(frames.columns_of(frame, "date")).equals(expected)


def test_two_levels_of_names(client):
    market = np.random.default_rng(0).normal(0, 0.01, 40).cumsum()
    closes = pd.DataFrame(np.exp(np.outer(market, [2, 1])), pd.bdate_range("2024-01-02", periods=40), ["A", "M"])
    download = pd.concat({"Close": closes, "Open": closes[::-1].set_axis(closes.index)}, axis=1)
    for prices in (download, download.swaplevel(axis=1), download.rename_axis("Date").reset_index()):
        (found,) = client.betas(prices, market="M", window="all", risk_free_rate=0).to_dict()["betas"]
        assert (found["asset"], found["beta"]) == ("A", pytest.approx(2))


def test_unused_columns_of_other_types(client):
    odd = LINE.assign(spent=pd.Timedelta(days=1), month=pd.Period("2024-01"), mixed=[1, "a", 2, 3])
    long = pl.from_pandas(LINE).with_columns(
        short=pl.Series([1, 2, 3, 2**100], dtype=pl.Int128), long=pl.Series([1, 2, 3, 2**127 - 1], dtype=pl.Int128)
    )
    for data in (odd, odd.to_dict("records"), long):
        model = client.fit(new_name(), "ols", data, formula="y ~ x").to_dict()
        assert [row["estimate"] for row in model["coefficients"]] == pytest.approx([1, 2])


def test_json_keeps_what_a_cell_means():
    singles = np.float32([0.3])
    for cells in (singles, list(singles), pd.Series(singles), pl.Series(singles), pa.array(singles)):
        assert as_json(cells) == "[0.3]"
    for gappy in (pd.array([0.3, None], "Float32"), pl.Series([0.3, None], dtype=pl.Float32)):
        assert as_json(gappy) == "[0.3, null]"
    periods = [pd.Period("2024Q1"), pd.Period("2024-01-05"), pd.Period("2024-01-05 10:00", "h")]
    assert json.loads(as_json(periods)) == ["2024-03-31", "2024-01-05", "2024-01-05T10:00:00"]
