"""Turn the rows of answered requests into the record's columns.

JSON waits as text, whose size is known, and many requests of it are converted at once. Any other table is converted
while its request still has it open.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from betaline.datasets.provenance import target_columns
from betaline.datasets.served.cells import MOMENT, TEXT, coded_cells, input_cells, other_cells
from betaline.datasets.served.files import AT, ID, KEY, OWN_COLUMNS, REQUEST_ID, SCORE, SENT, SHOWN, VERSION
from betaline.datasets.served.ids import NO_ID, id_cells, keys_of
from betaline.engine.data.frame import Categorical
from betaline.engine.diagnostics.performance import scores_are_probabilities
from betaline.engine.formula.syntax import source_of
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError
from betaline.store.registry import Version
from betaline.tables.batches import is_text
from betaline.tables.cells.columns import UnusableColumn
from betaline.tables.context import Cells, Context, ReadOptions
from betaline.tables.formats.json_tables import column_of_values, json_table
from betaline.tables.formats.packing import PackedTable
from betaline.tables.table import Table

_FEW_ROWS = 100
_SPARSE_CELLS = 2_000_000


class Answered(NamedTuple):
    """One request. `scores` and `shown` are the bytes of doubles, and `content` is JSON or else converted columns."""

    version: Version
    model: Model
    options: ReadOptions
    id_column: str | None
    microseconds: int
    request_id: str | None
    content: bytes | dict[str, Cells]
    scores: bytes
    shown: bytes | None

    @property
    def rows(self) -> int:
        return len(self.scores) // 8


def as_json(data: Any, model: Model, *, is_plain: bool) -> bytes | None:
    """Rows that read the same among those of other requests, as JSON; else None.

    Rows are `is_plain` if they are records, one record or lists by name, with each input under the model's name for it.
    """
    if type(data) is PackedTable:
        if not (is_plain or _are_few_and_simple(data, model)):
            return None
        data = {name: cells if isinstance(cells, list) else cells.to_pylist() for name, cells in data.columns.items()}
    elif not is_plain:
        return None
    try:
        return orjson.dumps(data)
    except orjson.JSONEncodeError:  # an integer past 64 bits
        return None


def _are_few_and_simple(data: PackedTable, model: Model) -> bool:
    kinds = (cells.type for cells in data.columns.values() if not isinstance(cells, list))
    return (
        data.rows <= _FEW_ROWS
        and model.encoding.input_named.keys() <= data.columns.keys()
        and all(kind == pa.float64() or pa.types.is_integer(kind) or is_text(kind) for kind in kinds)
    )


def sent_columns(table: Table, model: Model, id_column: str | None) -> dict[str, Cells]:
    """The id, and every column under the model's spelling of its name. What the answer says of the table stays."""
    context = table.context
    options, reading, notices = context.options, deepcopy(context.reading), list(context.notices)
    try:
        columns = _columns(table, model, id_column)
        if id_column is not None and table.find(id_column):
            context.options = replace(options, na_values=())
            columns[ID] = _ids(table, id_column)
        return columns
    finally:
        context.options = options
        context.notices[:] = notices
        vars(context.reading).update(vars(reading))


def _ids(table: Table, name: str) -> Cells:
    try:
        return id_cells(table.column(name))
    except InvalidInputError:  # only the setting named the column, so no request has vouched for it
        return pa.nulls(table.rows)


def _columns(table: Table, model: Model, id_column: str | None) -> dict[str, Cells]:
    inputs = model.encoding.input_named
    spellings = {table.find(name): name for name in (*target_columns(model), *inputs)}
    is_the_id = ID if id_column is not None and table.find(id_column) == ID and ID not in inputs else None
    columns: dict[str, Cells | None] = {}
    for own_name in table.names:
        name = spellings.get(own_name, own_name)
        if name in inputs:
            columns[name] = input_cells(table.column(own_name), inputs[name])
        elif name != is_the_id:
            columns[name] = other_cells(table.column(own_name))
    columns |= {name: pa.nulls(table.rows) for name in inputs if name not in columns}
    # Parquet cuts a name short at a NUL.
    return {SENT + name.replace("\0", "\ufffd"): cells for name, cells in columns.items() if cells is not None}


def batch_of(requests: Sequence[Answered]) -> pa.Table:
    """The rows of one request, or of several in JSON that share a version and their options."""
    first = requests[0]
    model = first.model
    if isinstance(first.content, dict):
        sent = dict(first.content)
    else:
        sent = sent_columns(_json_table(requests), model, first.id_column)
    counts = [request.rows for request in requests]
    scores = np.frombuffer(b"".join(request.scores for request in requests))
    ids = sent.pop(ID, None)
    own = {
        AT: pa.array(np.repeat([request.microseconds for request in requests], counts), MOMENT),
        REQUEST_ID: pa.array([request.request_id for request in requests], TEXT).take(
            np.repeat(np.arange(len(counts)), counts)
        ),
        VERSION: np.full(len(scores), first.version.version, np.int64),
        ID: pa.nulls(len(scores)) if ids is None or ids.null_count == len(ids) else ids,
        KEY: np.full(len(scores), NO_ID, np.int64) if ids is None else keys_of(ids),
        SCORE: pa.array(scores, mask=~np.isfinite(scores)),
    }
    if first.shown is not None:
        shown = np.frombuffer(b"".join(request.shown or b"" for request in requests))
        own[SHOWN] = pa.array(shown, mask=~np.isfinite(shown))
    elif model.classes is not None and not scores_are_probabilities(model):
        own[SHOWN] = coded_cells(Categorical(np.nan_to_num(scores, nan=-1).astype(np.intp), model.classes.labels))
    return pa.table(own | sent)


def _json_table(requests: Sequence[Answered]) -> Table:
    """A list or an object in a cell becomes its JSON."""
    records: list[dict[str, Any]] = []
    for data in orjson.loads(b"[%b]" % b",".join(each.content for each in requests if type(each.content) is bytes)):
        if type(data) is list:
            records += data
        elif all(type(cells) is list for cells in data.values()):
            records += [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
        else:
            records.append(data)
    context = Context("data", replace(requests[0].options, limits=ReadOptions().limits))
    table = json_table(records, context)

    def build(name: str) -> Any:
        if not isinstance(column := table.column(name), UnusableColumn):
            return column
        cells = (record.get(name) for record in records)
        texts = [cell if cell is None or type(cell) is str else orjson.dumps(cell).decode() for cell in cells]
        return column_of_values(name, texts, context)

    return Table(_worth_keeping(table.names, records, requests[0]), table.rows, build, context)


def _worth_keeping(names: Sequence[str], records: list[dict[str, Any]], request: Answered) -> Sequence[str]:
    """Records that each bring new keys would make a table of nearly nothing but gaps. The rarest keys then go."""
    if len(names) * len(records) <= _SPARSE_CELLS:
        return names
    counts = Counter(chain.from_iterable(records))
    room = max(_SPARSE_CELLS, 4 * counts.total()) // len(records)
    kept = {name for name, _ in counts.most_common(room)} | {*request.model.encoding.input_named, request.id_column}
    return [name for name in names if name in kept]


def meaning_of_scores(model: Model) -> str:
    """Equal for two versions whose scores are set against outcomes in the same way."""
    classes = model.classes and (model.classes.labels, model.classes.positive, scores_are_probabilities(model))
    return repr((source_of(model.recipe.specification.target), classes))


def weights_column(model: Model) -> str | None:
    """The weights that an outcome may bring, such as the count of claims behind a mean cost."""
    name = model.recipe.roles.weights
    return None if name in model.encoding.input_named or name in target_columns(model) else name


def version_facts(model: Model) -> Mapping[str, Any]:
    """What a file's summary says of a version, which may be deleted while its rows are still there."""
    targets = target_columns(model)
    clashing = [name for name in model.encoding.input_named if name in OWN_COLUMNS or name in targets]
    facts = {"targets": targets, "clashing_inputs": clashing, "scores": meaning_of_scores(model)}
    return facts | ({"weights": weights} if (weights := weights_column(model)) else {})
