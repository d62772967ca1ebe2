"""A model's record as a dataset: the rows that it served, each with any outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.layout import DatasetLayout
from betaline.datasets.served.cells import MOMENT, TEXT, TYPES, as_type, joined_types
from betaline.datasets.served.files import (
    AT,
    OWN_COLUMNS,
    REQUEST_ID,
    SCORE,
    SENT,
    VERSION,
    FileReader,
    common_types,
    groups_of,
)
from betaline.datasets.served.joining import Join, outcome_types
from betaline.datasets.stored import OpenDataset, RowGroup, StoredTable
from betaline.errors import Notice
from betaline.schemas.documents import ProvenanceDocument, ServedDocument
from betaline.store.catalog import Part
from betaline.store.served import SERVED, Record, ServedFile
from betaline.tables.context import Cells, Context, ReadOptions

_OWN_TYPES = {AT: str(MOMENT), REQUEST_ID: str(TEXT), VERSION: "int64", SCORE: "double"}


@dataclass(frozen=True)
class _Source:
    """A column's cells come from the `outcome` of that name, and where it has none from the first `stored` that has."""

    stored: tuple[str, ...] = ()
    outcome: str | None = None


@dataclass(frozen=True)
class _ServedTable(StoredTable):
    files: Mapping[str, ServedFile]
    sources: Mapping[str, _Source]
    join: Join

    def read(self, groups: Sequence[RowGroup], names: list[str], context: Context) -> pa.Table:
        file = self.files[groups[0].key]
        types = file.summary["types"]
        wanted = {stored: types[stored] for name in names for stored in self.sources[name].stored if stored in types}
        table = self.join.reader.read(file, [group.number for group in groups], wanted)
        rows = slice(groups[0].first_row - 1, groups[-1].first_row - 1 + groups[-1].rows)

        def cells(name: str) -> Cells:
            source, kind, count = self.sources[name], TYPES[self.layout.types[name]], rows.stop - rows.start
            found = [table[stored] for stored in source.stored if stored in wanted]
            if source.outcome is not None:
                found.insert(0, self.join.matches().cells(source.outcome, rows))
            alike = [as_type(each, kind, count) for each in found or [None]]
            return pc.coalesce(*alike) if alike[1:] else alike[0]

        return pa.table({name: cells(name) for name in names})


@dataclass(frozen=True)
class ServedRows(OpenDataset):
    """Its files may be merged, expired or erased at any time, so no model shares them."""

    join: Join

    @property
    def record(self) -> Record:
        return self.join.record

    @property
    def own_columns(self) -> list[str]:
        """Those that the record adds to what was sent. They come first, whatever a clash has renamed them to."""
        return list(self.stored.layout.types)[: len(OWN_COLUMNS)]

    @property
    def provenance(self) -> ProvenanceDocument:
        """This moment of the record, from which the ids that a fit used can be told later. It holds none of them."""
        recording = self.record.recording
        assert recording is not None
        return ProvenanceDocument(parts=[], served=ServedDocument(record=recording.id, batches=recording.batches))

    def with_outcomes_on_every_score(self) -> "ServedRows":
        join = Join(self.record, self.join.reader, to_every_score=True)
        assert isinstance(self.stored, _ServedTable)
        return replace(self, stored=replace(self.stored, join=join), join=join)

    def reserve_for_sweeps(self, columns: int) -> None:
        super().reserve_for_sweeps(columns)
        if self.record.outcomes:
            self.join.reserve()


def served_rows(
    record: Record, reader: FileReader, field: str, options: ReadOptions, *, as_sent: bool = False
) -> ServedRows:
    """`as_sent` leaves a target that callers sent under its own name, which its outcomes otherwise take."""
    stored_types = _OWN_TYPES | common_types(record.rows)
    outcomes = outcome_types(record)
    sources = _sources(record, stored_types, outcomes, as_sent=as_sent)

    def kinds(source: _Source) -> Iterable[str]:
        yield from (file.summary["types"].get(stored, "null") for stored in source.stored for file in record.rows)
        yield outcomes.get(source.outcome or "", "null")

    found = {name: set(kinds(source)) for name, source in sources.items()}
    types = joined_types({name: kind} for name, own in found.items() for kind in own)
    types = {name: "double" if kind == "null" else kind for name, kind in types.items()}
    # Text that only arose from mixing types is read afresh, so that numbers in it are still numbers.
    texts = [name for name, own in found.items() if own - {"null"} == {str(TEXT)}]
    layout = DatasetLayout(types, [], {}, texts, False, False, True, None, None, [])
    places = groups_of(record.rows)
    first_rows = accumulate((file.summary["groups"][number] for file, number in places), initial=1)
    groups = [
        RowGroup(file.data_key, number, next(first_rows), file.summary["groups"][number], "", frozenset())
        for file, number in places
    ]
    join = Join(record, reader)
    options = replace(options, decimal=None)
    table = _ServedTable(field, options, layout, reader.open, {f.data_key: f for f in record.rows}, sources, join)
    parts = [
        Part(SERVED + record.name, number, file.summary | {"rows": file.rows, "layout": {}}, file.data_key)
        for number, file in enumerate(record.files, 1)
    ]
    return ServedRows(table, groups, _identity(record, options), parts, join)


def _identity(record: Record, options: ReadOptions) -> str:
    """Merging does not change it."""
    recording = record.recording
    state = recording and (recording.id, recording.batches, recording.erasures)
    return repr([state, sum(file.rows for file in record.rows), sorted(options.na_values)])


def _sources(
    record: Record, stored_types: Mapping[str, str], outcomes: Mapping[str, str], *, as_sent: bool
) -> dict[str, _Source]:
    """Where names clash, a model's own columns keep theirs, then the record's, and then any other that was sent."""
    described = [version for file in record.rows for version in file.summary["versions"].values()]
    inputs = {name for version in described for name in version["clashing_inputs"]}
    sent = [name.removeprefix(SENT) for name in stored_types if name.startswith(SENT)]
    targets = dict.fromkeys(name.removeprefix(SENT) for name in outcomes)
    weights = {version.get("weights") for version in described} & targets.keys()
    weights -= {name for version in described for name in version["targets"]}
    if not as_sent:
        targets |= dict.fromkeys(name for version in described for name in version["targets"])
    sources: dict[str, _Source] = {}

    def add(name: str, prefix: str | None, source: _Source) -> None:
        while prefix and (name in sources or name in sent or name in targets or name in OWN_COLUMNS):
            name = prefix + name
        sources[name] = source

    for name, stored in OWN_COLUMNS.items():
        add(name, "served_" if name in inputs or name in targets else None, _Source(stored))
    for name in sent:
        if name in weights or (name in inputs and name in targets and not as_sent):  # or the target under a lag
            continue
        clashes = name in sources or (name in targets and not as_sent)
        add(name, "sent_" if clashes else None, _Source((SENT + name,)))
    for name in targets:
        history = (SENT + name,) if name in weights or (name in inputs and not as_sent) else ()
        source = _Source(history, SENT + name if SENT + name in outcomes else None)
        add(name, "outcome_" if name in sources else None, source)
    return sources


def losses(name: str, count: int) -> list[Notice]:
    message = (
        f"{count} rows that {name} served could not be recorded, because the store was full or away or they came too "
        "fast. This answer lacks them."
    )
    return [Notice("rows_lost", message)] if count else []
