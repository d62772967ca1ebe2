"""Whatever holds a table, the service reads the same one."""

import io
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from betaline import ServiceError
from betaline.client.uploads import table_parts
from tests.support import EXAMPLES, assert_same, new_name

pytestmark = pytest.mark.filterwarnings("ignore::betaline.ServiceWarning")


def saved(frame, folder):
    frame.to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


HOLDERS = {
    "polars": lambda frame, _: pl.from_pandas(frame),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "lists": lambda frame, _: frame.to_dict("list"),
    "arrays": lambda frame, _: {name: frame[name].to_numpy() for name in frame},
    "records": lambda frame, _: frame.to_dict("records"),
    "categories": lambda frame, _: frame.astype({"g": "category", "k": "Int64"}),
    "path": saved,
    "name of a file": lambda frame, folder: str(saved(frame, folder)),
    "open file": lambda frame, _: io.BytesIO(frame.to_csv(index=False).encode()),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_same_fit(client, server, data, tmp_path, holder):
    data.loc[3, "a"] = np.nan
    found = client.fit(new_name(), "ols", HOLDERS[holder](data, tmp_path), formula="amount ~ a + g + k")
    expected = server.fit("ols", "amount ~ a + g + k", data)
    assert_same(found.to_dict()["coefficients"], expected["coefficients"])
    assert found.rows.dropped == 1


@pytest.mark.parametrize("index_name", [None, "Date"])
def test_a_date_index_is_kept(client, index_name):
    prices = pd.read_csv(EXAMPLES / "prices.csv", index_col=0, parse_dates=True).rename_axis(index_name)
    expected = client.betas(EXAMPLES / "prices.csv", market="INDEX", window=60).to_pandas()
    pd.testing.assert_frame_equal(client.betas(prices=prices, market="INDEX", window=60).to_pandas(), expected)
    apart = client.betas(prices.drop(columns="INDEX"), market_prices=prices["INDEX"], window=60)
    pd.testing.assert_frame_equal(apart.to_pandas(), expected)
    assert isinstance(apart.betas[0].end, date)


def test_an_index_is_no_input_and_labels_the_predictions(client, data):
    rows = data[["a", "amount"]].set_index(pd.date_range("2024-01-01", periods=len(data)))
    model = client.fit(new_name(), "ols", rows, target="amount")
    assert [column.name for column in model.inputs] == ["a"]
    assert client.predict(model, rows[5:9]).to_pandas().index.equals(rows.index[5:9])
    assert client.predict(model, rows[5:9]).to_polars().columns == ["prediction"]


def test_a_large_table_travels_as_arrow():
    (part,) = table_parts("data", {"x": list(range(10_000))}, index_name=None)
    assert pa.ipc.open_stream(bytes(part.content)).read_all()["x"].to_pylist() == list(range(10_000))


def test_an_array_without_names_is_refused_here(client):
    with pytest.raises(TypeError, match="columns bind by name"):
        client.predict("m", np.ones((2, 2)))


def test_an_index_of_dates_in_digits_is_kept_too(client):
    prices = pd.read_csv(EXAMPLES / "prices.csv", index_col=0, parse_dates=True)
    newest_first = prices.set_axis(prices.index.strftime("%Y%m%d").astype(int).rename(None))[::-1]
    found, expected = (client.betas(each, market="INDEX", window=60).to_pandas() for each in (newest_first, prices))
    pd.testing.assert_frame_equal(found, expected)


def test_a_named_index_is_an_input_only_if_the_fit_names_it(client, data):
    rows = data[["a", "b", "amount"]].set_index("b")
    for fields, inputs in (({"target": "amount"}, ["a"]), ({"formula": "amount ~ a + b"}, ["a", "b"])):
        assert [column.name for column in client.fit(new_name(), "ols", rows, **fields).inputs] == inputs


def test_rows_come_back_under_their_labels(client, data):
    model = client.fit(new_name(), "logistic", data, formula="event ~ a + b")
    expected = client.predict(model, data).to_pandas("probabilities")["probability[1]"]
    shuffled = data.sample(frac=1, random_state=0)
    of_series = client.predict(model, {"a": shuffled["a"], "b": data["b"]}).to_pandas("probabilities")
    pd.testing.assert_series_equal(of_series["probability[1]"].sort_index(), expected)
    assert list(of_series) == ["probability[0]", "probability[1]"]
    shuffled.loc[7, "a"] = None
    fitted = client.residuals(model, shuffled).to_pandas()["fitted"]
    pd.testing.assert_series_equal(fitted.sort_index(), expected.drop(7), check_names=False)


def test_holdings_may_be_values_by_asset(client):
    book = {"ACME": 4e5, "BOLT": -1.5e5}
    forms = [book, pd.Series(book), {"asset": list(book), "value": list(book.values())}]
    first, *others = (client.portfolio(EXAMPLES / "prices.csv", holdings=each, market="INDEX") for each in forms)
    assert all(other.risk == first.risk for other in others)
    assert pd.DataFrame(first.holdings).set_index("asset")["value"].to_dict() == book


@pytest.mark.parametrize("holder", ["records", "lists"])
def test_long_plain_tables_may_leave_out_an_imputed_input_as_short_ones_may(client, data, holder):
    model = client.fit(new_name(), "ols", data, formula="amount ~ impute(a) + k")
    rows = pd.DataFrame({"k": np.full(6000, data.k[0])})
    short, long = (client.predict(model, HOLDERS[holder](each, None)).predictions for each in (rows[:1], rows))
    assert list(long) == pytest.approx(list(short) * 6000)
    with pytest.raises(ServiceError, match="has no column"):
        client.predict(model, rows)
