"""Small files that would take far more memory or time than their size suggests. Making one takes little of either.

Each has the columns `x` and `y`, as far as it has any, and is a fit's or a dataset's whole body. Those in `TOO_LARGE`
are over limits of 256 MiB for a fit of `y ~ x`. Those in `HARMLESS_UNLESS_USED` swell only in the column `z`.
"""

import gzip
import io
import json
import zipfile
from typing import NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
from pyarrow import parquet

MIB = 2**20
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.stream"
GZIP = "application/gzip"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ODS = "application/vnd.oasis.opendocument.spreadsheet"


class BadInput(NamedTuple):
    content: bytes
    content_type: str


def beside_a_line(**columns):
    rows = np.arange(len(next(iter(columns.values()))))
    return pa.table({"x": rows % 7, "y": rows % 5} | columns)


def as_parquet(table, **options):
    """Without Arrow's own schema, a reader takes dictionaries for plain text."""
    parquet.write_table(table, file := io.BytesIO(), **{"compression": "zstd", "store_schema": False} | options)
    return BadInput(file.getvalue(), PARQUET)


def as_arrow(table, repeats=1):
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        for _ in range(repeats):
            writer.write_table(table)
    return BadInput(file.getvalue(), ARROW)


def gzipped(start, repeated, mebibytes, end=b""):
    member = gzip.compress(repeated * (MIB // len(repeated)))
    return BadInput(gzip.compress(start) + member * mebibytes + gzip.compress(end), GZIP)


def zipped(parts, content_type):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return BadInput(file.getvalue(), content_type)


def one_text(times, length):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), ["a" * length])


def one_text_in_views(times, length):
    _, view, text = pa.array(["a" * length], pa.string_view()).buffers()
    return pa.Array.from_buffers(pa.string_view(), times, [None, pa.py_buffer(view.to_pybytes()[:16] * times), text])


def in_lists(values, rows):
    return pa.ListArray.from_arrays(np.linspace(0, len(values), rows + 1, dtype=np.int32), values)


def parquet_with_lists_of_repeated_text():
    return as_parquet(beside_a_line(z=in_lists(one_text(100_000, 10_000), 100)))


def parquet_with_structs_of_repeated_text():
    return as_parquet(beside_a_line(z=pa.StructArray.from_arrays([one_text(10_000, 100_000)], ["text"])))


def parquet_with_long_lists():
    return as_parquet(beside_a_line(z=in_lists(pa.nulls(40_000_000), 10)))


def parquet_of_repeated_text():
    return as_parquet(beside_a_line(x=one_text(10_000, 100_000)))


def parquet_of_shared_prefixes():
    table = beside_a_line(x=one_text_in_views(64, 6 * MIB))
    options = {"column_encoding": {"x": "DELTA_BYTE_ARRAY"}, "write_statistics": False}
    return as_parquet(table, use_dictionary=False, **options)


def parquet_of_zeros():
    table = pa.table(dict.fromkeys("xy", pa.nulls(MIB, pa.float64())))
    return as_parquet(pa.concat_tables([table] * 40))


def arrow_of_zeros():
    return as_arrow(pa.table(dict.fromkeys("xy", np.zeros(MIB))), repeats=40)


def arrow_of_repeated_text():
    return as_arrow(beside_a_line(x=one_text(10_000, 100_000)))


def arrow_of_views():
    return as_arrow(beside_a_line(x=one_text_in_views(10_000, 100_000)))


def arrow_of_runs():
    return as_arrow(pa.table(dict.fromkeys("xy", pa.RunEndEncodedArray.from_arrays([90_000_000], [1.5]))))


def arrow_with_lists_of_repeated_text():
    return as_arrow(beside_a_line(z=in_lists(one_text(100_000, 10_000), 100)))


def arrow_with_overlapping_lists():
    starts = np.zeros(2000, np.int32)
    return as_arrow(beside_a_line(z=pa.ListViewArray.from_arrays(starts, starts + 100_000, np.zeros(100_000))))


def json_of_empty_records():
    return gzipped(b"[", b"{},", 96, b'{"x":1,"y":2}]')


def json_of_numbers():
    return gzipped(b'{"y":[1],"x":[', b"0.5,", 96, b"1]}")


def json_lines():
    return gzipped(b"", b'{"x":1,"y":2}\n', 96)


def json_with_a_key_for_each_record():
    """Small as text, but a column for each row."""
    records = [{"x": row % 7, "y": row % 5, f"z{row}": 1} for row in range(15_000)]
    return BadInput(json.dumps(records).encode(), "application/json")


def csv_of_many_columns(columns=100_000):
    names = ",".join(["x", "y", *(f"z{number}" for number in range(columns - 2))])
    rows = [",".join([str(row * row), *[str(row)] * (columns - 1)]) for row in range(20)]
    return BadInput("\n".join([names, *rows, ""]).encode(), "text/csv")


def csv_of_zeros():
    return gzipped(b"x,y\n", b"0,0\n", 200)


def csv_of_one_long_line():
    return gzipped(b"x,y\n" + b"1,2\n" * 1000, b",", 200)


def csv_of_blank_lines():
    return gzipped(b"x,y\n1,2\n2,5\n", b"\n", 100, b"3,4\n")


def xlsx_with(cells, texts=""):
    openpyxl.Workbook().save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{cells}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = f"<sst {space}><si><t>x</t></si><si><t>y</t></si>{texts}</sst>"
    return zipped(parts, XLSX)


XLSX_HEADER = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'


def xlsx_with_a_far_cell():
    return xlsx_with(XLSX_HEADER + '<row r="1000000"><c r="XFD1000000"><v>1</v></c></row>')


def xlsx_with_a_far_cell_in_other_quotes():
    return xlsx_with(XLSX_HEADER + "<row r='20000'><c\nr = 'SF20000'><v>1</v></c></row>")


def xlsx_with_a_far_cell_that_has_no_name():
    return xlsx_with(XLSX_HEADER + f'<row r="20000">{"<c/>" * 2000}<c><v>1</v></c></row>')


def xlsx_of_repeated_text():
    row = '<row><c t="s"><v>2</v></c><c><v>1</v></c></row>'
    return xlsx_with(XLSX_HEADER + row * 20_000, f"<si><t>{'a' * 30_000}</t></si>")


def ods_with(rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>' for name in "xy"
    )
    sheet = f'<table:table table:name="rows"><table:table-row>{names}</table:table-row>{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    content = f"<office:document-content {spaces}>{body}</office:document-content>"
    return zipped({"mimetype": ODS, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}, ODS)


def ods_of_repeated_cells():
    cell = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="50"/>'
    return ods_with(f'<table:table-row table:number-rows-repeated="500000">{cell}</table:table-row>')


TOO_LARGE = (
    parquet_of_repeated_text,
    parquet_of_shared_prefixes,
    parquet_of_zeros,
    arrow_of_zeros,
    arrow_of_repeated_text,
    arrow_of_views,
    arrow_of_runs,
    json_of_empty_records,
    json_of_numbers,
    json_lines,
    csv_of_many_columns,
    csv_of_zeros,
    csv_of_one_long_line,
    csv_of_blank_lines,
    xlsx_with_a_far_cell,
    xlsx_with_a_far_cell_in_other_quotes,
    xlsx_with_a_far_cell_that_has_no_name,
    xlsx_of_repeated_text,
    ods_of_repeated_cells,
)
HARMLESS_UNLESS_USED = (
    parquet_with_lists_of_repeated_text,
    parquet_with_structs_of_repeated_text,
    parquet_with_long_lists,
    arrow_with_lists_of_repeated_text,
    arrow_with_overlapping_lists,
    json_with_a_key_for_each_record,
)
