"""Every Arrow type either reads as its values do, or is refused by name when it is used."""

import io
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tests.support import figures, new_name, path_of, problem_of

NUMBERS, WORDS = [1, 1, 2, 2, 4, 4], list("aabbcc")
BASE = {"x": [1.0, 2, 3, 5, 8, 13], "y": [2.0, 3, 5, 4, 9, 11]}
DAYS = pa.array([date(2024, 1, day) for day in NUMBERS])
LISTS = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda kind: pa.list_(kind, 1))

USABLE = [
    *(pa.array(NUMBERS, kind) for kind in ["int8", "uint16", "int32", "uint64", "float", "double"]),
    pa.array(np.array(NUMBERS, np.float16)),
    *(
        pa.array(map(Decimal, NUMBERS), kind(5, 1))
        for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    *(pa.array(WORDS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *(DAYS.cast(kind) for kind in (pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns", "Asia/Tokyo"))),
    pa.array([True, True, False, False, True, True]),
]
UNUSABLE = [
    *(pa.array(NUMBERS, kind) for kind in (pa.time32("s"), pa.time64("ns"), pa.duration("ms"))),
    pa.array([(1, 2, 3)] * 6, pa.month_day_nano_interval()),
    *(pa.array([b"a"] * 6, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))),
    *(pa.array([[1]] * 6, kind(pa.int8())) for kind in LISTS),
    pa.array([[("a", 1)]] * 6, pa.map_(pa.string(), pa.int8())),
    pa.array([{"a": 1}] * 6),
    pa.array([{}] * 6, pa.struct([])),
    pa.array([[{}]] * 6, pa.list_(pa.struct([]))),
    pa.UnionArray.from_sparse(pa.array([0] * 6, "int8"), [pa.array(NUMBERS)]),
    pa.UnionArray.from_dense(pa.array([0] * 6, "int8"), pa.array(range(6), "int32"), [pa.array(NUMBERS)]),
    pa.array([bytes(16)] * 6, pa.binary(16)).cast(pa.uuid()),
    pa.array(["1"] * 6).cast(pa.json_()),
    pa.array([1] * 6, "int8").cast(pa.bool8()),
    pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((6, 2))),
]
ENCODINGS = {
    "plain": lambda cells: cells,
    "dictionary": lambda cells: pa.DictionaryArray.from_arrays(pa.array([0, 0, 2, 2, 4, 4], "int8"), cells),
    "runs": lambda cells: pa.RunEndEncodedArray.from_arrays(
        [2, 4, 6], pa.concat_arrays([cells[at : at + 1] for at in (0, 2, 4)])
    ),
}


def stream(columns, rows=4):
    table = pa.table(columns)
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)
    return file.getvalue()


def type_name(cells):
    return str(cells.type)[:30]


@pytest.mark.parametrize("cells", USABLE, ids=type_name)
def test_a_usable_type_gives_the_fit_of_its_values(api, cells):
    expected = api.fit("ols", "y ~ x + C(c)", BASE | {"c": WORDS if cells.type != pa.bool_() else list("bbaabb")})
    for encode in ENCODINGS.values():
        content = stream(BASE | {"c": encode(cells)})
        for data in (content, name := api.upload(content)):
            model = api.fit("ols", "y ~ x + C(c)", data)
            np.testing.assert_allclose(figures(model), figures(expected))
        assert api.send(f"{path_of(model)}/predict?format=csv", data=content, id="c").is_success
        assert all(api.client.get(f"/v1/datasets/{name}/rows?format={each}").is_success for each in ("json", "csv"))


@pytest.mark.parametrize("cells", [*UNUSABLE, pa.nulls(6)], ids=type_name)
def test_another_type_matters_only_where_it_is_used(api, cells):
    for encoding, encode in ENCODINGS.items():
        if encoding == "dictionary" and isinstance(cells.type, pa.BaseExtensionType):
            continue  # pyarrow cannot read that back itself
        sources = [content := stream(BASE | {"c": encode(cells)})]
        upload = api.send(f"/v1/datasets/{new_name()}", verb="PUT", data=content)
        if upload.is_success:
            sources.append(upload.json()["name"])
            assert api.client.get(f"/v1/datasets/{sources[1]}/rows").status_code in (200, 422)
        else:
            assert problem_of(upload)["errors"][0]["column"] == "c", upload.text
        for data in sources:
            assert api.fit("ols", "y ~ x", data)["rows"]["used"] == 6
            problem = api.fit_refused("ols", "y ~ .", data)
            assert problem["code"] == "unsupported_type" or cells.type == pa.null()
            assert api.send("/v1/correlations", data=data).status_code in (200, 422)


def long_text_in_views(rows):
    one = pa.array(["a" * 10**5], pa.string_view())
    _, view, text = one.buffers()
    return pa.Array.from_buffers(one.type, rows, [None, pa.py_buffer(view.to_pybytes()[:16] * rows), text])


@pytest.mark.parametrize(
    "cells",
    [
        pa.RunEndEncodedArray.from_arrays([2**31 - 1], [1.5]),
        pa.RunEndEncodedArray.from_arrays([1000], ["a" * 10**5]),
        pa.RunEndEncodedArray.from_arrays([1000], pa.array(["a" * 10**5]).dictionary_encode()),
        pa.DictionaryArray.from_arrays([0] * 1000, long_text_in_views(1)),
        long_text_in_views(1000),
    ],
    ids=type_name,
)
def test_shared_values_count_at_their_full_size(start, cells):
    content = stream({"y": cells}, rows=None)
    problem = start(max_unpacked_bytes=10**7).refused(
        "/v1/models", 413, name="m", family="ols", target="y", data=content
    )
    assert problem["code"] == "unpacked_too_large"
