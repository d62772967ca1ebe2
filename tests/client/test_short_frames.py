"""A few rows of a frame travel as JSON, and a long frame in pieces. Both must answer as one Arrow file does."""

import asyncio
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betaline
from betaline.client import File
from betaline.client.outlined import OutlinedDocument
from betaline.client.short_frames import short_records
from betaline.client.uploads import table_parts
from tests.support import new_name

ROW = pd.DataFrame({"x": [0.5], "z": [2], "g": ["a"], "flag": [True], "key": [7.0]})
FRAMES = {
    "plain": ROW,
    "polars": pl.DataFrame(ROW.to_dict("list")),
    "missing, and imputed": ROW.assign(x=np.nan),
    "missing": ROW.assign(z=np.nan),
    "a missing level": ROW.assign(g=None),
    "infinite": ROW.assign(z=np.inf),
    "an imputed input left out": ROW.drop(columns="x"),
    "a file's word for missing": ROW.assign(x="NA"),
    "a number as text": ROW.assign(z=" 2.0"),
    "an unseen level": ROW.assign(g="NA"),
    "another case": ROW.rename(columns={"z": "Z"}).assign(g="A"),
    "a named index": ROW.assign(key="k1").set_index("key"),
    "a long id": ROW.assign(key=2**62 + 1).set_axis([41]),
}


def outcome(client, model, data):
    try:
        with warnings.catch_warnings(action="ignore"):
            answer = client.predict(model, data, id="key", include=["contributions"])
    except betaline.ServiceError as error:
        return error.code, error.detail
    return answer.to_dict() | {"reading": None}, answer.to_arrow().replace_schema_metadata()


def test_a_short_frame_answers_as_arrow_does(client):
    random = np.random.default_rng(0)
    x, z, y = random.normal(size=(3, 40))
    rows = {"x": [None, *x[1:]], "z": z, "y": y, "g": list("ab") * 20, "flag": x > z}
    with warnings.catch_warnings(action="ignore"):
        model = client.fit(new_name(), "ols", rows, formula="y ~ impute(x) + z + g + flag")
    for case, frame in FRAMES.items():
        assert short_records(frame), case
        (arrow,) = table_parts("data", frame, index_name="date")
        assert outcome(client, model, frame) == outcome(client, model, File(".arrow", bytes(arrow.content))), case


@pytest.mark.filterwarnings("ignore::betaline.ServiceWarning")
@pytest.mark.parametrize(
    ("family", "target", "fields"),
    [
        ("ols", "count", {"interval": "prediction", "include": ["contributions", "extrapolation"]}),
        ("poisson", "count", {"counts": [0, 2], "interval": "prediction", "include": ["mode", "link"]}),
        ("logistic", "event", {"include": ["reasons", "odds"], "points": {"base": 600, "odds": 50, "double": 20}}),
        ("softmax", "kind", {"include": ["contributions", "link", "odds"]}),
    ],
)
def test_a_table_filled_from_json_is_the_one_that_arrow_carries(client, family, target, fields):
    random = np.random.default_rng(1)
    x, z = random.normal(size=(2, 90))
    rows = {"x": x, "z": z, "count": random.poisson(np.exp(x / 2)), "event": x + z > random.normal(size=90)}
    model = client.fit(new_name(), family, rows | {"kind": list("abc") * 30}, formula=f"{target} ~ x + z")
    client.predict(model, {"x": 0, "z": 0})  # which loads the model
    for cells in ([None], [1.5, None, -9.0], [-1.0]):
        frame = pd.DataFrame({"x": np.array(cells, float), "z": 0.5}).set_axis(range(7, 7 + len(cells)))
        short, other = (
            client.predict(model, each, on_invalid="null", **fields) for each in (frame, frame.astype({"z": "float32"}))
        )
        assert isinstance(short._document, OutlinedDocument)
        assert short.to_dict() | {"reading": None} == other.to_dict() | {"reading": None}
        assert short.to_arrow().equals(other.to_arrow())
        pd.testing.assert_frame_equal(short.to_pandas(), other.to_pandas())


@pytest.mark.parametrize(
    "frame",
    [
        ROW.astype({"x": "float32"}),
        ROW.astype({"z": "category"}),
        ROW.set_axis(pd.to_datetime(["2025-01-02"])),
        ROW.set_axis([20250102]),
        ROW.rename(columns={"z": "X"}),
        ROW.head(0),
    ],
)
def test_a_frame_that_json_would_change_is_left_to_arrow(frame):
    assert short_records(frame) is None


def test_a_long_frame_arrives_whole_and_as_it_was_at_the_call(client):
    values = np.random.default_rng(0).normal(size=(2, 150_000))
    frame = pd.DataFrame(values.T, columns=["a", "b"], copy=False)
    expected, first, second = frame.copy(), new_name(), new_name()
    client.put_dataset(first, frame)

    async def put_and_change():
        async with betaline.AsyncClient(client.url) as other:
            sending = other.put_dataset(second, frame)
            values[:] = 0
            await sending

    asyncio.run(put_and_change())
    for name in (first, second):
        pd.testing.assert_frame_equal(client.dataset_rows(name).to_pandas(), expected)
