"""The files of other statistics packages: ARFF is read, and the rest are named, with a way to export them."""

import csv
import io
import re
from typing import IO

import numpy as np
import pyarrow as pa

from betaline.errors import quoted
from betaline.tables.batches import Batches
from betaline.tables.context import Context

SIGNATURE_BYTES = 64

_SIGNATURES = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": ("a Stata data set", "in Stata, `export delimited using data.csv`"),
    rb"\$FL[23]|.{40}ASCII SPSS PORT": ("an SPSS data set", "in SPSS, File > Export > CSV Data"),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": ("a SAS data set", "in SAS, PROC EXPORT with DBMS=CSV"),
    rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]": ("an R data file", "in R, `write.csv`"),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", "in MATLAB, `writetable`"),
    rb"\x89HDF\r\n": ("an HDF5 file", "in pandas, `to_csv`"),
    rb"SQLite format 3\x00": ("an SQLite database", "`sqlite3 -header -csv`"),
}
_ARFF_GROWTH = 20  # scipy holds each cell as a Python object


def refuse_other_packages(start: bytes, context: Context) -> None:
    for signature, (what, how) in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise context.error("not_a_table", f"the file is {what}, which is not read. Export it as CSV: {how}.")


def is_arff(file: IO[bytes]) -> bool:
    file.seek(0)
    lines = (line.strip().lower() for line in file.read(2**16).splitlines())
    return next((line for line in lines if line and not line.startswith(b"%")), b"").startswith(b"@relation")


def read_arff(file: IO[bytes], context: Context) -> Batches:
    """`file` holds UTF-8. A nominal attribute is a category, even if its values are digits."""
    from scipy.io.arff import loadarff

    context.reading.format = "arff"
    context.hold(file.seek(0, io.SEEK_END) * _ARFF_GROWTH)
    file.seek(0)
    try:
        records, _ = loadarff(io.StringIO(file.read().decode(), newline=None))
        names = list(records.dtype.names)
        data = pa.table([_arff_cells(records[name]) for name in names], names=names)
    except (OSError, ValueError, TypeError, LookupError, NotImplementedError, StopIteration, csv.Error) as error:
        detail = f"this ARFF file cannot be read ({quoted(str(error), 150)}). Export it as CSV: in Weka, Save as CSV."
        raise context.error("unreadable_file", detail) from error
    return Batches([name.strip("'\"") for name in names], lambda: iter([data]), context)


def _arff_cells(values: np.ndarray[tuple[int], np.dtype[np.generic]]) -> pa.Array:
    if values.dtype.kind == "S":
        levels = [value.decode().strip("'\"") for value in values.tolist()]
        return pa.array([None if level == "?" else level for level in levels], pa.string()).dictionary_encode()
    return pa.array(values.astype("datetime64[s]") if values.dtype.kind == "M" else values, from_pandas=True)
