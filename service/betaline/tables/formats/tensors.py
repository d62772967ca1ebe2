"""Tensors of the Open Inference Protocol, as JSON lists or in Triton's binary form."""

import struct
from itertools import chain, islice
from math import prod
from typing import Any

import numpy as np

from betaline.errors import InvalidInputError, invalid, quoted
from betaline.tables.cells.short_floats import as_printed

DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{kind}{size}" for name, kind in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)
}
_MOST_LISTED_CELLS = 2000
_EXACT_INTEGERS = 2**53


def tensor_fault(name: str, fault: str) -> InvalidInputError:
    return invalid("invalid_tensor", f"The tensor {quoted(name)} {fault}.", field="inputs")


def listed_cells(name: str, shape: list[int], datatype: str, data: object) -> list[Any]:
    """In row-major order, from a flat list or one nested as the shape says."""
    if not isinstance(data, list):
        raise tensor_fault(name, "needs `data`, a list")
    if data and isinstance(data[0], list):
        data = [data]
        for size in shape:
            if not all(isinstance(row, list) and len(row) == size for row in data):
                raise tensor_fault(name, f"is not nested as its shape {shape} says")
            data = list(chain.from_iterable(data))
    if len(data) != prod(shape):
        raise tensor_fault(name, f"has {len(data)} values, but its shape {shape} needs {prod(shape)}")
    return list(data)


def as_meant(tensors: list[Any], datatypes: list[str]) -> list[Any]:
    """The same cells, with each listed short float as the decimal that it prints as. All tensors share one pass."""
    meant = list(tensors)
    for datatype in {"FP16", "FP32"}.intersection(datatypes):
        places = [at for at, cells in enumerate(tensors) if datatypes[at] == datatype and isinstance(cells, list)]
        cells = iter(_as_sent([cell for at in places for cell in tensors[at]], DTYPES[datatype]))
        for at in places:
            meant[at] = list(islice(cells, len(tensors[at])))
    return meant


def _as_sent(cells: list[Any], dtype: str) -> list[Any]:
    """Clients write a float32 0.3 as 0.30000001192092896. A number that no such float holds was typed, and stays."""
    places = [at for at, cell in enumerate(cells) if type(cell) is float]
    if not places:
        return list(cells)
    written = np.array([cells[at] for at in places])
    with np.errstate(over="ignore"):
        short = written.astype(dtype)
    meant = list(cells)
    for at, number in zip(places, np.where(short == written, as_printed(short), written).tolist(), strict=True):
        meant[at] = number
    return meant


def binary_cells(name: str, shape: list[int], datatype: str, content: memoryview) -> Any:
    """An array, or a list: of texts, or of a few values that mean the same in JSON."""
    count = prod(shape)
    if datatype != "BYTES":
        if len(content) != count * np.dtype(DTYPES[datatype]).itemsize:
            raise tensor_fault(name, f"has {len(content)} bytes, which is not {count} values of {datatype}")
        cells = np.frombuffer(content, "u1") != 0 if datatype == "BOOL" else np.frombuffer(content, DTYPES[datatype])
        listed = cells.tolist() if count <= _MOST_LISTED_CELLS else None
        return listed if listed and sum(map(abs, listed)) < _EXACT_INTEGERS else cells
    texts, at = [], 0
    try:
        while at < len(content):
            start, at = at + 4, at + 4 + struct.unpack_from("<I", content, at)[0]
            texts.append(str(content[start:at], "utf-8"))
    except (struct.error, UnicodeDecodeError):
        at = -1
    if at != len(content) or len(texts) != count:
        raise tensor_fault(name, f"does not hold {count} UTF-8 texts, each after its length")
    return texts


def binary_form(datatype: str, cells: Any) -> bytes:
    if datatype != "BYTES":
        return np.asarray(cells, DTYPES[datatype]).tobytes()
    return b"".join(struct.pack("<I", len(text)) + text for text in map(str.encode, cells))
