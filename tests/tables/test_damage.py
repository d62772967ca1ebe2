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
