"""Of a deleted dataset, and of a replaced file that has expired, only what a stored model used stays in the store."""

import datetime as dt
import random
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from betaline.datasets import parts as stored_tables
from betaline.datasets import segments
from betaline.datasets.training import RowsInMemory, StreamedRows
from betaline.operations.verify import inspect_store
from tests.store.record_format import FORMATS, settle
from tests.support import assert_same, path_of, problem_of


def tables_in(store):
    for key, _ in [*store.files.listing("datasets"), *store.files.listing("training")]:
        with store.files.open(key) as file:
            if not key.endswith("json"):
                yield pq.read_table(file) if key.endswith("parquet") else pa.ipc.open_stream(file.read()).read_all()


def cells_in(store):
    """Each value of each file, with the name of its column. That includes the levels that no row has."""
    found = set()
    for table in tables_in(store):
        for name, column in zip(table.column_names, table.columns, strict=True):
            for chunk in column.chunks:
                values = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
                found |= {(name, value) for value in values.drop_null().to_pylist()}
    return found


def as_parquet(table):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def people():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"x": generator.normal(size=60), "y": generator.normal(size=60), "year": range(1960, 2020)})
    left = frame.index % 10 >= 7
    return frame.assign(
        email=[f"person{at}@example.org" for at in frame.index],
        left=np.where(left, frame.index + 0.5, np.nan),
        g=pd.Categorical(np.where(left, "secret", generator.choice(["a", "b"], 60))),
        code=np.where(left, "withheld", generator.choice(["1.1", "1.10"], 60)),
    )


def answers(api, model, rows):
    path = path_of(model)
    return [api.get(f"{path}/residuals"), api.get(f"{path}/diagnostics"), api.ok(f"{path}/drift", data=rows)]


@pytest.mark.parametrize("where", ['g != "secret"', "is_missing(left)"])
@pytest.mark.parametrize("streams", [False, True])
def test_a_model_keeps_only_what_it_used_and_answers_as_before(start, people, where, streams):
    api = start(stream_from_bytes=1 if streams else 2**30)
    name = api.upload_in_parts(people, 25)
    model = api.fit("ols", "y ~ x + g", name, where=where)
    used = people[people.left.isna()]
    before = answers(api, model, used[["x", "g", "left"]])
    api.client.delete(f"/v1/datasets/{name}")
    settle(api)
    assert cells_in(api.store) == {(column, value) for column in "xyg" for value in used[column]}
    assert_same(answers(api, model, used[["x", "g", "left"]]), before)
    assert not any(fault for _, fault in inspect_store(api.client.app.state.runtime.services))
    if api.store.embedded:  # the registry's summary named the columns
        assert not any(b"email" in path.read_bytes() for path in Path(api.store.files.location).rglob("*.*"))
    api.client.delete(path_of(model))
    assert [*api.store.files.listing("training"), *api.store.files.listing("retired")] == []


@pytest.mark.parametrize("options", [{}, {"where": "year > 1964"}, {"weights": "w"}, {"select": "aic"}])
@pytest.mark.parametrize("streams", [False, True])
def test_dropped_rows_go_and_are_still_counted(start, people, options, streams):
    api = start(stream_from_bytes=1 if streams else 2**30)
    rows = people.assign(x=people.x.mask(people.index % 7 == 0), y=people.y.mask(people.index % 9 == 0))
    rows = rows.assign(w=(rows.index % 11 > 0) * 1.0, few=rows.index % 3 * 1.0)
    rows.loc[7, ["few", "code"]] = 424242, "private"
    name = api.upload_in_parts(rows, 25)
    model = api.fit("ols", "y ~ x + few + C(code)", name, **options)
    today = rows.drop(7)
    before = answers(api, model, today)
    for path in (f"{name}/parts/1", name):
        assert api.client.delete(f"/v1/datasets/{path}").is_success
        settle(api)
    used = rows.dropna(subset=["x", "y"]).query(options.get("where", "w > 0" if "weights" in options else "w >= 0"))
    assert {cell for cell in cells_in(api.store) if cell[0] in "xy"} == {(c, v) for c in "xy" for v in used[c]}
    after = answers(api, model, today)
    assert_same(after[:2], before[:2])
    for key in ("psi", "baseline_missing_share"):
        assert_same(*([each[key] for each in answer[2]["drift"]] for answer in (after, before)))
    remains = str([cells_in(api.store), [version.summary for version in api.store.registry.every_version()]])
    assert "private" not in remains
    assert "424242" not in remains
    assert "row_counts" not in api.get("/v1/models")["items"][0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ lag(x, 2)", {}), ("y ~ x", {"covariance": "hac"}), ("y ~ lag(x)", {"time": None, "panel": []})],
)
def test_a_series_with_dropped_rows_answers_as_before(start, people, formula, options):
    api = start()
    rows = people.assign(y=people.y.where(people.left.isna()))[["x", "y", "year" if "time" not in options else "g"]]
    model = api.fit("ols", formula, name := api.upload(rows), **options)
    before = answers(api, model, rows)
    api.client.delete(f"/v1/datasets/{name}")
    settle(api)
    assert ("x", people.x[7]) not in cells_in(api.store)
    assert_same(answers(api, model, rows), before)


@pytest.mark.parametrize("time", [{"time": "period"}, {}])
@pytest.mark.parametrize("options", [{}, {"where": "is_missing(left)"}])
def test_a_panel_keeps_its_gaps_and_its_folds(start, people, time, options):
    api = start()
    rows = people[["x", "y", "left"]].assign(firm=["p", "q", "r"] * 20, period=people.index // 3)
    rows.loc[[20, 21, 24, 40], "x"] = np.nan
    model = api.fit("ols", "y ~ lag(x)", name := api.upload(rows), panel="firm", **time, **options)

    def judged():
        return [*answers(api, model, rows), api.get(f"{path_of(model)}/evaluation", folds=3)]

    before = judged()
    api.client.delete(f"/v1/datasets/{name}")
    settle(api)
    assert_same(judged(), before)


def test_codes_stay_codes_without_the_rows_that_showed_it(start, people):
    api = start()
    name = api.upload(people.assign(code=people.code.where(people.index < 20, "withheld")).to_csv(index=False).encode())
    model = api.fit("ols", "y ~ x + code", name, where='code != "withheld"')
    before = api.get(f"{path_of(model)}/residuals")
    api.client.delete(f"/v1/datasets/{name}")
    settle(api)
    assert_same(api.get(f"{path_of(model)}/residuals"), before)


def test_lags_keep_the_rows_before_and_the_gaps_between(start, people):
    api = start()
    name = api.upload(people.sample(frac=1, random_state=0).to_parquet(index=False))
    model = api.fit("ols", "y ~ lag(x)", name, where="is_missing(left)", time="year", covariance="hac")
    before = api.get(f"{path_of(model)}/diagnostics")
    api.client.delete(f"/v1/datasets/{name}")
    settle(api)
    needed = people.left.isna() | people.left.shift(-1, fill_value=0).isna()
    assert {value for column, value in cells_in(api.store) if column == "x"} == set(people.x[needed])
    assert_same(api.get(f"{path_of(model)}/diagnostics"), before)


def test_replaced_files_go_with_their_dataset_and_others_wait(start, people):
    api = start()
    for name in ("gone", "gone", "stays", "stays"):
        api.upload(people, name=name)
    api.client.delete("/v1/datasets/gone")
    assert len(list(tables_in(api.store))) == 2


@pytest.mark.parametrize("as_job", [False, True])
def test_a_dataset_that_is_deleted_during_a_request_is_not_found(start, people, monkeypatch, as_job):
    api = start(stream_from_bytes=1)
    fit = {"name": "m", "family": "ols", "formula": "y ~ x", "data": api.upload(people)}

    def train(self, original=StreamedRows.train):
        api.client.delete(f"/v1/datasets/{fit['data']}")
        return original(self)

    monkeypatch.setattr(StreamedRows, "train", train)
    if as_job:
        problem = api.finished(api.start_job("/v1/models", **fit))["error"]
    else:
        problem = problem_of(api.send("/v1/models", **fit), 404)
    assert problem["code"] == "dataset_not_found"


def test_a_fit_that_outlives_its_dataset_keeps_only_its_rows(start, people, monkeypatch):
    api = start()
    name = api.upload(people)

    def train(self, original=RowsInMemory.train):
        api.client.delete(f"/v1/datasets/{name}")
        return original(self)

    monkeypatch.setattr(RowsInMemory, "train", train)
    model = api.fit("ols", "y ~ x", name, where="year < 1970")
    settle(api)
    assert cells_in(api.store) == {(column, value) for column in ("x", "y", "year") for value in people[column][:10]}
    assert len(api.get(f"{path_of(model)}/residuals")["residuals"]) == 10


def test_a_released_store_is_mended(start, tmp_path):
    api = start(store=str(shutil.copytree(FORMATS / "0002", tmp_path / "old")), database_url=None)
    sharing = [version.ref for version in api.store.registry.every_version() if version.shared_files]
    before = [api.get(f"/v1/models/{ref}/residuals") for ref in sharing]
    for dataset in api.get("/v1/datasets")["items"]:
        api.client.delete(f"/v1/datasets/{dataset['name']}")
    settle(api)
    assert sharing
    assert list(api.store.files.listing("datasets")) == []
    assert_same([api.get(f"/v1/models/{ref}/residuals") for ref in sharing], before)


AUTUMN = 1_729_987_200  # 02:00 in Berlin, which the clocks show again an hour later
KEYS = {
    "text": (pa.string(), [f"{at // 4}.1{'0' * (at % 4)}" for at in range(24)]),
    "integer": (pa.int64(), [2**53 + at for at in range(24)]),
    "double": (pa.float64(), [1 + at * 2**-52 for at in range(24)]),
    "float32": (pa.float32(), [at / 10 for at in range(24)]),
    "decimal": (pa.decimal128(25, 22), [1 + Decimal(at).scaleb(-22) for at in range(24)]),
    "date": (pa.date32(), [dt.date(2024, 2, 20) + dt.timedelta(at) for at in range(24)]),
    "zoned": (pa.timestamp("ms", "Europe/Berlin"), [1000 * (AUTUMN + 600 * at) for at in range(24)]),
    "nanoseconds": (pa.timestamp("ns"), [AUTUMN * 10**9 + at for at in range(24)]),
    "zoned text": (pa.string(), [f"2024-10-27T02:00:00.00000000{at % 8}+0{at // 8}:00" for at in range(24)]),
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_store_holds_what_a_dictionary_does_and_nothing_else(start, monkeypatch, kind):
    """Rows are keyed by `k` and the boolean `b`. Every other cell is a number that is never used again."""
    generator = random.Random(kind)
    monkeypatch.setattr(stored_tables, "ROWS_PER_GROUP", generator.choice([4, 1000]))
    monkeypatch.setattr(segments, "_SMALL_CELLS", generator.choice([25, 90, 10**6]))
    monkeypatch.setattr(segments, "_FEWEST_CUT_ROWS", generator.choice([2, 5, 1000]))
    api = start()
    key_type, values = KEYS[kind]
    keys = [(value, flag) for value in values for flag in (False, True)]
    rows, models = {}, {}

    def send(chosen, names, **how):
        new = {key: {name: generator.random() for name in names} for key in chosen}
        cells = {"k": pa.array([key for key, _ in new], key_type), "b": [flag for _, flag in new]}
        cells |= {name: [row[name] for row in new.values()] for name in names}
        return new, api.ok(data=as_parquet(pa.table(cells)), **how)

    for _ in range(30):
        step = generator.choice(["add"] * 7 + ["fit"] * 3 + ["upload", "delete", "forget"]) if rows else "upload"
        if step == "upload":
            rows, _ = send(generator.sample(keys, 14), "xyz", path="/v1/datasets/d", verb="PUT")
        elif step == "add":
            chosen, names = generator.sample(keys, generator.choice([1, 1, 2, 6])), generator.sample("xyzw", 3)
            new, answer = send(chosen, names, path="/v1/datasets/d/rows", key="k,b")
            assert answer["rows_replaced"] == len(new.keys() & rows.keys())
            rows |= {key: rows.get(key, {}) | row for key, row in new.items()}
        elif step == "fit":
            limit = generator.choice([0.8, 2])
            model = api.fit("ols", "y ~ x", "d", where=f"x < {limit}")
            passing = [row for row in rows.values() if row.get("x", 9) < limit and "y" in row]
            used = {(name, row[name]) for row in passing for name in "xy"}
            models[path_of(model)] = used, api.get(f"{path_of(model)}/residuals")
        elif step == "delete":
            rows = {}
            api.client.delete("/v1/datasets/d")
        elif models:
            del models[path := generator.choice(list(models))]
            api.client.delete(path)
        if rows:
            found = api.get("/v1/datasets/d/rows")["rows"]
            assert [{name: row[name] for name in "xyzw" if row.get(name)} for row in found] == list(rows.values())
        if step == "delete" or generator.random() < 0.3:
            settle(api)
            wanted = {cell for row in rows.values() for cell in row.items()}.union(
                *(used for used, _ in models.values())
            )
            stored = [
                table.drop_columns([name for name in "kb" if rows and name in table.column_names])
                for table in tables_in(api.store)
            ]
            assert {cell for table in stored for row in table.to_pylist() for cell in row.items() if cell[1]} == wanted
    for path, (_, residuals) in models.items():
        assert_same(api.get(f"{path}/residuals"), residuals)
