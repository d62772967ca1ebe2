"""What delimited text and spreadsheets share: lines of text cells, with a table somewhere among them."""

from collections.abc import Sequence

from betaline.errors import quoted
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.context import Context
from betaline.tables.detection.header import Header, Line, find_header, report_preamble, usual_width
from betaline.tables.detection.totals import without_totals


def require_header(sample: Sequence[Line], context: Context) -> Header:
    header = find_header(sample, context)
    if header is None:
        first = next((line for line in sample if line.filled), None)
        if first is None:
            raise context.error("empty_file", "the file is empty.")
        if names := context.options.column_names:
            detail = f"`column_names` has {len(names)} name(s), for {usual_width(sample)} column(s). It is for a file "
            raise context.error("no_header", detail + "with no header; to replace one, also give its `header_line`.")
        if context.options.header_line:
            raise context.error("no_header", f"there is nothing at line {context.options.header_line} or just below.")
        detail = f"no line names the columns; the first begins {quoted(first.filled[0])}. Give `column_names`, or if "
        raise context.error("no_header", detail + "the names are numbers, give their line as `header_line`.")
    report_preamble(sample, header, context)
    return header


def sheet_batches(spool: BatchSpool, header: Header, context: Context) -> Batches:
    context.typed = False
    batches = without_totals(Batches(header.names, spool.__iter__, context), header)
    read = batches.read  # and not `batches`, whose context would then keep itself and all the text alive
    context.all_text = lambda: (cells for batch in read() for cells in batch.columns)
    return batches
