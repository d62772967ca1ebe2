"""How far a population has moved: the population stability index of each input, and of the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import scipy

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.diagnostics.drift_bands import Bands, Intervals, Values, learn_bands
from betaline.engine.models.model import Model, RowCounts
from betaline.engine.models.predict import USUAL_THRESHOLD
from betaline.engine.models.scoring import score
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import Notice, invalid, listing

LEAST_SHARE = 1e-4
SHIFTING_FROM = 0.1
SHIFTED_FROM = 0.25
CHANCE_BELOW = 0.01
PREDICTION = "prediction"

Status = Literal["stable", "shifting", "shifted"]


@dataclass(frozen=True)
class Shift:
    """One variable's rows in each band, in the baseline and now. The last two bands are the unseen and the missing."""

    name: str
    bands: Bands
    baseline_counts: Ints
    counts: Ints

    @property
    def filled(self) -> Ints:
        """The bands that hold a row of either side."""
        return np.flatnonzero(self.baseline_counts + self.counts)

    def names_of(self, bands: Ints) -> list[str]:
        names = [*self.bands.names, "(unseen)", "(missing)"]
        return [names[band] for band in bands]

    @property
    def baseline_shares(self) -> Floats:
        return np.asarray(self.baseline_counts / self.baseline_counts.sum())

    @property
    def shares(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum())

    @property
    def contributions(self) -> Floats:
        """(p − q) ln(p / q) for each band, where its share was q and is p. A share counts as at least 0.0001."""
        before = np.maximum(self.baseline_shares, LEAST_SHARE)
        now = np.maximum(self.shares, LEAST_SHARE)
        return np.asarray((now - before) * np.log(now / before))

    @property
    def psi(self) -> float:
        return float(self.contributions.sum())

    @property
    def status(self) -> Status:
        if self.psi < SHIFTING_FROM or self.p_value >= CHANCE_BELOW:
            return "stable"
        return "shifted" if self.psi >= SHIFTED_FROM else "shifting"

    @property
    def p_value(self) -> float:
        """Of Pearson's χ² test that both sides share one population. The index itself overrates an empty band."""
        counts = np.stack([self.baseline_counts, self.counts])[:, self.filled].astype(float)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        return float(
            scipy.special.chdtrc(max(len(self.filled) - 1, 1), (np.square(counts - expected) / expected).sum())
        )

    @property
    def psi_by_chance(self) -> float:
        """About the mean index between samples of one population: (bands − 1) (1 / n + 1 / m), as it is a scaled χ²."""
        filled = np.count_nonzero(self.baseline_counts)
        return float((filled - 1) * (1 / self.counts.sum() + 1 / self.baseline_counts.sum()))


@dataclass(frozen=True)
class Drift:
    """`shifts` are those of the inputs, and lastly that of the prediction if the baseline has any."""

    shifts: list[Shift]
    rows: RowCounts
    baseline_rows: int
    notices: list[Notice]


@dataclass(frozen=True)
class Baseline:
    """The bands of each input and of the prediction, and their `counts` as in a `Shift`."""

    bands: Sequence[Bands]
    counts: Sequence[Ints]
    notices: Sequence[Notice] = ()

    @property
    def has_predictions(self) -> bool:
        return bool(self.counts[-1][:-1].any())


def measure_baseline(model: Model, rows: Dataset, *, showing: Dataset | None = None) -> Baseline:
    """With `showing`, only a level or a value that those rows have can be a band. Any other counts as unseen."""

    def bands_of(dataset: Dataset) -> list[Bands]:
        return learn_bands(dataset, model.needs, partial(_watched, model), len(model.encoding.inputs) + 1)

    bands = bands_of(rows)
    if showing is not None:
        pairs = zip(bands, bands_of(showing), strict=True)
        bands = [own if isinstance(own, Intervals) else shown for own, shown in pairs]
    counted = _count(model, rows, bands, "baseline")
    return Baseline(bands, counted.counts, counted.notices)


def measure_drift(model: Model, baseline: Dataset | Baseline, data: Dataset) -> Drift:
    """Bands are learnt from the baseline. Each eligible row counts once, whatever it lacks and whatever its weight."""
    names = [*(column.name for column in model.encoding.inputs), PREDICTION]
    before = baseline if isinstance(baseline, Baseline) else measure_baseline(model, baseline)
    now = _count(model, data, before.bands, "data")
    shifts = [Shift(*parts) for parts in zip(names, before.bands, before.counts, now.counts, strict=True)]
    notices = [*before.notices, *now.notices, *_unscored(shifts), *_few_rows(shifts)]
    rows = RowCounts(now.rows, now.history, now.filtered)
    if len(shifts) > 1 and not before.has_predictions:
        shifts.pop()
        message = (
            "No row of the baseline has a prediction, so only the inputs are compared. Send a `baseline` that has."
        )
        notices.append(Notice("prediction_not_compared", message))
    return Drift(shifts, rows, int(before.counts[-1].sum()), notices)


def is_banded_by_level(model: Model) -> list[bool]:
    """For each input and then the prediction: whether its bands are levels, and not numbers."""
    inputs = [column.type != "number" or column.levels is not None for column in model.encoding.inputs]
    return [*inputs, model.predictor.glm is None]


def _watched(model: Model, frame: Frame) -> list[Values]:
    """The inputs and the prediction, in the rows that count."""
    columns: list[Values] = []
    for column in model.encoding.inputs:
        if column.type == "text":  # free text has no levels, and can only be there or not
            columns.append(Categorical(np.minimum(frame.categories[column.name].codes, 0), ["present"]))
        elif column.type == "category" or column.levels is not None:
            columns.append(frame.categories[column.name])
        else:
            columns.append(frame.numbers[column.name])
    columns.append(_prediction(model, frame))
    counted = _counted_rows(model, frame)
    if counted.all():
        return columns
    return [
        replace(values, codes=values.codes[counted]) if isinstance(values, Categorical) else values[counted]
        for values in columns
    ]


def _prediction(model: Model, frame: Frame) -> Values:
    """The value or the event's probability, or else the class. It is missing in a row that cannot be scored."""
    scores = score(model, frame, refuse_invalid=False)
    if model.predictor.glm is None:
        return scores.classes(USUAL_THRESHOLD)
    return np.where(scores.valid, scores.means, np.nan)


def _counted_rows(model: Model, frame: Frame) -> Bools:
    counted = frame.has_history(model.encoding.lags)
    return counted if frame.eligible is None else counted & frame.eligible


@dataclass(frozen=True)
class _Counted:
    """`history` are the eligible rows that only serve later ones. `filtered` is None without a filter."""

    counts: Sequence[Ints]
    history: int
    filtered: int | None
    notices: Sequence[Notice]

    @property
    def rows(self) -> int:
        return int(self.counts[-1].sum())

    def __add__(self, other: "_Counted") -> "_Counted":
        counts = [mine + theirs for mine, theirs in zip(self.counts, other.counts, strict=True)]
        filtered = None if self.filtered is None else self.filtered + (other.filtered or 0)
        return _Counted(counts, self.history + other.history, filtered, [*self.notices, *other.notices])


def _count(model: Model, dataset: Dataset, all_bands: Sequence[Bands], field: str) -> _Counted:
    parts = dataset.map(model.needs, partial(_count_partition, model, all_bands))
    counted = sum(parts, next(parts))
    if not counted.rows and counted.history:
        raise invalid("no_rows", f"Each row of `{field}` only serves as history for lag().", field=field)
    if not counted.rows:
        raise invalid("no_rows", f"`where` is true of none of the {counted.filtered} rows.", field="where")
    return counted


def _count_partition(model: Model, all_bands: Sequence[Bands], frame: Frame) -> _Counted:
    counts = [bands.count(values) for bands, values in zip(all_bands, _watched(model, frame), strict=True)]
    filtered = None if frame.eligible is None else frame.rows - int(np.count_nonzero(frame.eligible))
    history = frame.rows - (filtered or 0) - int(counts[-1].sum())
    return _Counted(counts, history, filtered, frame.notices)


def _unscored(shifts: list[Shift]) -> list[Notice]:
    counts = shifts[-1].counts
    if not counts[-1]:
        return []
    suspects = [shift.name for shift in shifts[:-1] if shift.counts[-2:].any()]
    hint = f" Missing or unseen values are in {listing(suspects)}." if suspects else ""
    message = f"The model cannot score {counts[-1]} of {counts.sum()} rows, so their prediction counts as missing."
    return [Notice("rows_unscored", message + hint)]


def _few_rows(shifts: list[Shift]) -> list[Notice]:
    noisy = [shift for shift in shifts if shift.psi_by_chance >= SHIFTING_FROM / 2]
    if not noisy:
        return []
    message = (
        f"With so few rows, chance alone gives a PSI of up to about {max(shift.psi_by_chance for shift in noisy):.2g} "
        f"on average, so {listing([shift.name for shift in noisy])} count as stable unless a test rules chance out."
    )
    return [Notice("few_rows", message)]
