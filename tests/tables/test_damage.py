"""A damaged file is refused, or the damage is where it does not matter."""

import bz2
import gzip
import io
import lzma
import struct
import tracemalloc
import zipfile
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
import pytest

from betaline.errors import BetalineError
from betaline.tables.context import ReadLimits, ReadOptions
from betaline.tables.files import read_file
from tests.support import mixed_data

ROWS = mixed_data(20)[["a", "amount"]]
CSV = ROWS.to_csv(index=False).encode()
METHODS = {"stored": 0, "deflate": zipfile.ZIP_DEFLATED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}
LIMITED = ReadOptions(limits=ReadLimits(max_unpacked_bytes=10**6, max_memory_bytes=10**8))


def zipped(content, method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", METHODS[method]) as archive:
        archive.writestr("rows.csv", content)
    return file.getvalue()


def workbook():
    ROWS.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


ARCHIVES = {method: zipped(CSV, method) for method in METHODS} | {"gzip": gzip.compress(CSV), "xlsx": workbook()}


def damaged(content):
    places = range(4, len(content), 1 + len(content) // 1000)
    yield from (content[:at] + bytes([content[at] ^ flip]) + content[at + 1 :] for at in places for flip in (1, 255))
    yield from (content[:at] for at in places[::10])


@pytest.mark.parametrize("kind", ARCHIVES)
@pytest.mark.parametrize("place", [io.BytesIO, TemporaryFile])
def test_damage_at_any_byte_never_changes_a_number(kind, place):
    expected, refusals = read_file(io.BytesIO(ARCHIVES[kind]), "data", LIMITED).column("a").numbers(), 0
    np.testing.assert_allclose(expected, ROWS["a"], rtol=1e-15)
    for content in damaged(ARCHIVES[kind]):
        with place() as file:
            file.write(content)
            try:
                assert read_file(file, "data", LIMITED).column("a").numbers().tolist() == expected.tolist()
            except BetalineError:
                refusals += 1
    assert refusals > 500


@pytest.mark.parametrize("method", ["bzip2", "lzma"])
def test_a_damaged_zip_is_a_422_and_a_sound_one_fits(api, method):
    content = ARCHIVES[method]
    assert api.fit("ols", "amount ~ a", content)["rows"]["used"] == 20
    content = content[:60] + bytes(20) + content[80:]
    assert api.fit_refused("ols", "amount ~ a", content)["code"] == "unreadable_file"
    assert api.refused("/v1/datasets/damaged", verb="PUT", data=content)["code"] == "unreadable_file"


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_other_compressions_are_refused(api, compress):
    assert api.fit_refused("ols", "amount ~ a", compress(CSV))["code"] == "not_a_table"


def test_a_zip_that_understates_its_size_is_not_unpacked_whole():
    content = bytearray(zipped(bytes(5 * 10**7), "bzip2"))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 100)
    tracemalloc.start()
    try:
        with pytest.raises(BetalineError):
            read_file(io.BytesIO(content), "data", LIMITED)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def packed_arrow(table, new_writer):
    with new_writer(file := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
@pytest.mark.parametrize(
    "cells", [pa.array(["a" * 10**7]), pa.array(["a" * 10**7]).dictionary_encode()], ids=["plain", "coded"]
)
def test_compressed_arrow_is_refused_before_it_is_unpacked(new_writer, cells, monkeypatch):
    content = packed_arrow(pa.table({"a": cells}), new_writer)
    assert read_file(io.BytesIO(content), "data", ReadOptions()).rows == 1
    for opener in ("open_stream", "open_file"):
        monkeypatch.delattr(pa.ipc, opener)
    with pytest.raises(BetalineError, match="unpacks to"):
        read_file(io.BytesIO(content), "data", LIMITED)


@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
@pytest.mark.parametrize("place", [io.BytesIO, TemporaryFile])
def test_damaged_arrow_is_read_or_refused(new_writer, place):
    refusals = 0
    for content in damaged(packed_arrow(pa.table({"a": pa.array(["x", "y"]).dictionary_encode()}), new_writer)):
        with place() as file:
            file.write(content)
            try:
                read_file(file, "data", LIMITED).column("a").labels()
            except (BetalineError, MemoryError):  # the second, a 413, where a damaged length is vast
                refusals += 1
    assert refusals > 500
