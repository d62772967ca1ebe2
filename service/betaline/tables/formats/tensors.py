"""Tensors of the Open Inference Protocol, as JSON lists or in Triton's binary form."""

import struct
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from betaline.errors import InvalidInputError, invalid, quoted
from betaline.tables.cells.short_floats import as_printed

DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{kind}{size}" for name, kind in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)
}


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
    return _as_sent(data, DTYPES[datatype]) if datatype in ("FP16", "FP32") else list(data)


def _as_sent(cells: list[Any], dtype: str) -> list[Any]:
    """Clients write a float32 0.3 as 0.30000001192092896. A number that no such float holds was typed, and stays."""
    places = [at for at, cell in enumerate(cells) if type(cell) is float]
    written = np.array([cells[at] for at in places])
    with np.errstate(over="ignore"):
        short = written.astype(dtype)
    meant = list(cells)
    for at, number in zip(places, np.where(short == written, as_printed(short), written).tolist(), strict=True):
        meant[at] = number
    return meant


def binary_cells(name: str, shape: list[int], datatype: str, content: memoryview) -> Any:
    """An array, or a list of texts."""
    count = prod(shape)
    if datatype != "BYTES":
        if len(content) != count * np.dtype(DTYPES[datatype]).itemsize:
            raise tensor_fault(name, f"has {len(content)} bytes, which is not {count} values of {datatype}")
        return np.frombuffer(content, "u1") != 0 if datatype == "BOOL" else np.frombuffer(content, DTYPES[datatype])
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
