"""How a model has performed in production, by period and version, from its predictions as they were served."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.datasets.provenance import target_columns
from betaline.datasets.served.batches import meaning_of_scores, weights_column
from betaline.datasets.served.files import AT, KEY, SCORE, SENT, VERSION, FileReader, groups_of
from betaline.datasets.served.ids import NO_ID
from betaline.datasets.served.joining import Join, Matches
from betaline.datasets.served.view import losses
from betaline.datasets.sources import current_record
from betaline.engine.data.frame import level_positions
from betaline.engine.diagnostics.drift import SHIFTING_FROM, Baseline, Shift
from betaline.engine.diagnostics.performance import Performance
from betaline.engine.formula.variables import bind_to_frame, is_plain
from betaline.engine.models.model import Model
from betaline.engine.models.targets import encode_target, trials_of
from betaline.errors import ConflictError, InvalidInputError, NotFoundError, Notice
from betaline.operations.answers import Answer
from betaline.operations.models.averages import load_to_evaluate
from betaline.operations.models.baselines import training_baseline
from betaline.operations.served.outcomes import rows_with_target, target_frame
from betaline.operations.services import Services
from betaline.runtime.threads import each
from betaline.schemas.served import PerformanceOptions, Period
from betaline.store.served import DAY_SECONDS, Record, ServedFile
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, Floats, Ints, ReadOptions
from betaline.tables.writing import ResultTable

_Cell = tuple[int, int]  # the period's first day, counted from 1970, and the version

_THURSDAY = 3  # the weekday of 1 January 1970
_ALWAYS = ("actual", "expected", "ratio")


@dataclass(frozen=True)
class _Version:
    """A deleted version's scores are judged by another `model` of the same target, if there is one."""

    model: Model | None
    baseline: Baseline | None


@np.errstate(all="ignore")
def measure_performance(services: Services, name: str, options: PerformanceOptions) -> Answer:
    record, reader = current_record(services, name)
    versions, notices = _versions(services, record)
    matches = Join(record, reader).matches()
    groups = groups_of(record.rows)
    starts = np.cumsum([0, *(file.summary["groups"][number] for file, number in groups)])
    cells: dict[_Cell, Performance] = {}
    work = partial(_measure_group, reader, matches, versions, options.period)
    for found in each(work, list(zip(groups, starts.tolist(), strict=False))):
        for cell, performance in found.items():
            cells.setdefault(cell, Performance()).absorb(performance)
    del work, matches
    cells = dict(sorted(cells.items()))
    shifts = [sums.shift(versions[number].baseline) for (_, number), sums in cells.items()]
    table = _periods_table(cells, versions, shifts)
    if noisy := sum(shift is not None and shift.psi_by_chance >= SHIFTING_FROM / 2 for shift in shifts):
        message = f"In {noisy} of the periods, the rows are so few that chance alone can give a high `psi`."
        notices.append(Notice("few_rows", message))
    lost = services.recorder.rows_lost(record.recording)
    if record.recording is None or not record.recording.enabled:
        notices.append(Notice("not_recording", f"Recording is off, so rows that {name} scores now are not counted."))
    document = {
        "name": name,
        "period": options.period,
        "periods": table,
        **{key: sum(getattr(cell, key) for cell in cells.values()) for key in ("n", "with_outcome", "pending")},
        "rows_lost": lost,
        "warnings": [*losses(name, lost), *notices],
    }

    def page() -> str:
        from betaline.reports.performance_page import performance_page

        return performance_page(document)

    return Answer(lambda: document, lambda: table, [*losses(name, lost), *notices], html=page)


def _versions(services: Services, record: Record) -> tuple[dict[int, _Version], list[Notice]]:
    meanings = {int(key): facts["scores"] for file in record.rows for key, facts in file.summary["versions"].items()}
    versions, notices = {}, []
    for number, meaning in sorted(meanings.items()):
        ref = f"{record.name}@{number}"
        try:
            stored = load_to_evaluate(services, ref)
        except (NotFoundError, ConflictError):
            versions[number] = _Version(_stand_in(services, record.name, meaning), None)
            notices.append(Notice("version_deleted", f"{ref} can no longer be read, so some of its figures are null."))
            continue
        try:
            baseline = training_baseline(services, stored)
        except ConflictError:
            baseline = None
        versions[number] = _Version(stored.model, baseline)
        if baseline is None or not baseline.has_predictions:
            notices.append(Notice("no_baseline", f"{ref} has no training rows to score, so its `psi` is null."))
    return versions, notices


def _stand_in(services: Services, name: str, meaning: str) -> Model | None:
    """Not for a transformed target, whose smearing factor or scale was the deleted version's own."""
    for number in reversed(services.store.registry.numbers_of(name)):
        with suppress(NotFoundError, ConflictError):
            model = services.load(f"{name}@{number}").model
            if meaning_of_scores(model) == meaning and (model.classes or model.prediction_scale is None):
                return model
    return None


def _measure_group(
    reader: FileReader,
    matches: Matches,
    versions: Mapping[int, _Version],
    period: Period,
    task: tuple[tuple[ServedFile, int], int],
) -> dict[_Cell, Performance]:
    (file, number), start = task
    models = [version.model for version in versions.values() if version.model]
    weighting = {SENT + name for model in models if (name := model.recipe.roles.weights)}
    types = {AT: "int64", VERSION: "int64", KEY: "int64", SCORE: "double"}
    types |= {name: "double" for name in weighting if file.summary["types"].get(name) in ("int64", "double")}
    table = reader.read(file, [number], types)
    span = slice(start, start + table.num_rows)
    scores, sources = table[SCORE].to_numpy(), matches.sources[span]
    is_scored = ~np.isnan(scores)
    is_pending = is_scored & (sources < 0) & (table[KEY].to_numpy() != NO_ID)
    found = {}
    for cell, is_own in _cells(table, period):
        rows = np.flatnonzero(is_own & matches.counts[span])
        if not len(rows):
            continue
        version = versions[cell[1]]
        performance = found[cell] = Performance(n=len(rows), pending=int(np.count_nonzero(is_pending[rows])))
        if version.model is not None and version.baseline is not None:
            performance.add_scores(version.model, version.baseline, scores[rows])
        rows = rows[is_scored[rows] & (sources[rows] >= 0)]
        if version.model is None:
            performance.with_outcome = len(rows)
        elif len(rows):
            name = SENT + (version.model.recipe.roles.weights or "")
            weights = np.nan_to_num(table[name].to_numpy()[rows], nan=1) if name in types else None
            _add_outcomes(performance, version.model, matches, sources[rows], scores[rows], weights)
    return found


def _cells(table: pa.Table, period: Period) -> Iterator[tuple[_Cell, Any]]:
    """Each period and version that these rows have, with a mask of its rows."""
    days = table[AT].to_numpy() // (DAY_SECONDS * 10**6)
    calendar = np.arange(days.min(), days.max() + 1)
    if period == "week":
        calendar -= (calendar + _THURSDAY) % 7
    elif period == "month":
        calendar = calendar.astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    codes = calendar[days - days.min()] << 32 | table[VERSION].to_numpy()
    for code in pa.array(codes).unique().to_pylist():
        yield divmod(code, 2**32), codes == code


def _add_outcomes(
    performance: Performance, model: Model, matches: Matches, sources: Ints, scores: Floats, weights: Floats | None
) -> None:
    """Outcomes that are of another version's target, or of classes that this one lacks, do not count."""
    names = list(dict.fromkeys(target_columns(model)))
    if not all(SENT + name in matches.outcomes for name in names):
        return
    cells = pa.table({name: matches.outcomes[SENT + name].take(sources) for name in names})
    target, classes = model.recipe.specification.target, model.classes
    if (name := weights_column(model)) and SENT + name in matches.outcomes:
        later = matches.outcomes[SENT + name].take(sources).to_numpy(zero_copy_only=False)
        weights = np.where(np.isnan(later), 1 if weights is None else weights, later)
    with suppress(InvalidInputError):
        frame = target_frame(arrow_table(cells, names, Context("outcomes", ReadOptions())), model)
        used = rows_with_target(model, frame)
        if classes is not None and not classes.shares and is_plain(target):
            used &= ~frame.categories[names[0]].is_outside(level_positions(classes.labels))
        if model.recipe.counts_trials:
            weights = trials_of(bind_to_frame([target], frame, model.encoding.learnt)[0], frame, used)
        y = encode_target(model.recipe, model.encoding, frame, used, classes)
        performance.add_outcomes(model, scores[used], y[used], None if weights is None else weights[used])


def _periods_table(
    cells: Mapping[_Cell, Performance], versions: Mapping[int, _Version], shifts: list[Shift | None]
) -> ResultTable:
    figures = [
        {} if (model := versions[number].model) is None else sums.figures(model) for (_, number), sums in cells.items()
    ]

    def column(name: str) -> Floats:
        return np.array([row.get(name, np.nan) for row in figures], dtype=float)

    def counts(name: str) -> Ints:
        return np.array([getattr(performance, name) for performance in cells.values()], dtype=np.int64)

    metrics = dict.fromkeys(name for row in figures for name in row if name not in _ALWAYS)
    return ResultTable(
        {
            "period": np.array([day for day, _ in cells], dtype="datetime64[D]"),
            "version": np.array([number for _, number in cells], dtype=np.int64),
            "n": counts("n"),
            "with_outcome": counts("with_outcome"),
            **{name: column(name) for name in _ALWAYS},
            "psi": np.array([np.nan if shift is None else shift.psi for shift in shifts], dtype=float),
            **{name: column(name) for name in metrics},
            "pending": counts("pending"),
        }
    )
