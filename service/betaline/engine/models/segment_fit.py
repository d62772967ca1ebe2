"""Fit a model for each group, on an encoding that was learnt once from all the rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod

import numpy as np

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Categorical, Frame, Input
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Source, Targets
from betaline.engine.data.streamed import StreamedSource
from betaline.engine.fitting.batched import WIDEST, Batch, fit_batch
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.glm_options import DISPERSION, FIRTH
from betaline.engine.fitting.options import COVARIANCE, PENALTY
from betaline.engine.formula.design import ColumnPlan
from betaline.engine.glm.distributions import Glm
from betaline.engine.models.limits import Limits
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Classes, Model, without_groups
from betaline.engine.models.observations import observe, select_rows
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.segment_tables import average_lags
from betaline.engine.models.segments import Segments, frame_of_rows, group_keys
from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio
from betaline.engine.predictors.linear import linear_predictor
from betaline.errors import InvalidInputError, Notice, invalid, quoted
from betaline.runtime.progress import checkpoint

FitOne = Callable[[Recipe, ColumnPlan, Classes | None, Source, Dataset], Model]

_MOST_BUNDLE_BYTES = 2**29
_ADDED_UP = ("log_likelihood", "aic", "deviance", "null_deviance", "df_residual", "df_model")


@dataclass
class _Fits:
    """Gathers the groups' fits. The `recipe` and the `plan` are those of one group, and so lack `by`."""

    recipe: Recipe
    plan: ColumnPlan
    classes: Classes | None
    fit_one: FitOne
    batches: list[Batch] = field(default_factory=list)
    singles: dict[int, Estimate] = field(default_factory=dict)
    failures: dict[int, Notice] = field(default_factory=dict)

    @property
    def batch_glm(self) -> Glm | None:
        """The likelihood, if the fit is no more than its plain maximum with classical errors."""
        options, encoding = self.recipe.options, self.plan.encoding
        is_plain = self.recipe.family.batches and options[COVARIANCE] == COVARIANCE.default and not options[PENALTY]
        is_plain = is_plain and not (options[FIRTH] or options[DISPERSION] == "estimated")
        is_plain = is_plain and not (encoding.taught_by_target or encoding.bounded or self.recipe.has_sampling_weights)
        has_one_output = self.classes is None or len(self.classes.labels) == 2
        if not (is_plain and has_one_output and encoding.width <= WIDEST):
            return None
        glm = self.recipe.family.glm(options)
        return glm if glm.quadratic or self.recipe.roles.weights is None else None

    def add_held(self, source: MemorySource, groups: Ints) -> None:
        """Fits rows that are in memory. `groups` has the group of each row in use."""
        rows = np.arange(len(source.y))[source.positions]
        if (np.diff(groups) < 0).any():
            # numpy sorts 16 bits in linear time.
            rows = rows[np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")]
        counts = np.bincount(groups)
        present = np.flatnonzero(counts)
        sizes = counts[present]
        is_left = counts > 0
        if (glm := self.batch_glm) is not None:
            bare = Model(
                self.recipe, self.plan.encoding, Estimate(linear_predictor(np.zeros((1, 0)), glm)), self.classes
            )
            target = LogarithmicTarget.of(bare)
            for batch in fit_batch(source, glm, present, rows, sizes, target.rate if target else None):
                self.batches.append(batch)
                is_left[batch.groups] = False
        stops = np.cumsum(counts)
        for group in np.flatnonzero(is_left).tolist():
            own = rows[stops[group] - counts[group] : stops[group]]
            frame, _ = frame_of_rows(source.frame, own, self.plan.encoding.lags)
            recipe = self.recipe
            if recipe.has_sampling_weights and source.weights is not None:
                recipe = replace(recipe, weight_unit=recipe.weight_unit * float(source.weights[own].mean()))
            self.add_single(group, recipe, self.observed(recipe, frame).shifted(), Dataset.of(frame))

    def observed(self, recipe: Recipe, frame: Frame) -> MemorySource:
        selection = select_rows(recipe, frame, self.plan.encoding.learnt)
        return observe(recipe, self.plan, self.classes, frame, selection).source

    def add_single(self, group: int, recipe: Recipe, source: Source, data: Dataset) -> None:
        checkpoint()
        try:
            self._check_rows(source)
            model = self.fit_one(recipe, self.plan, self.classes, source, data)
            if model.estimate.statistics.get("df_residual") == 0 and source.rows < source.width:
                raise _too_few(source)
        except InvalidInputError as error:
            self.failures[group] = Notice(error.code, error.detail)
        else:
            self.singles[group] = replace(model.estimate, notices=model.notices)

    def _check_rows(self, source: Source) -> None:
        encoding = self.plan.encoding
        has_no_remedy = self.recipe.family.cells_per_row is None and not self.recipe.options[PENALTY]
        if has_no_remedy and source.rows < encoding.intercept + sum(term.width > 0 for term in encoding.terms):
            raise _too_few(source)
        if self.classes is not None:
            seen = source.sweep_targets(partial(_class_counts, len(self.classes.labels)))
            if not seen.all():
                absent = self.classes.labels[self.classes.order[int(seen.argmin())]]
                raise invalid("missing_class", f"The group has no row of the class {quoted(absent)}.")


def _too_few(source: Source) -> InvalidInputError:
    return invalid("too_few_rows", f"The group has {source.rows} row(s) for {source.width} coefficients.")


def _class_counts(classes: int, targets: Targets) -> Ints:
    """A share between 0 and 1 counts for both classes."""
    low, high = (np.bincount(end(targets.y).astype(np.intp), minlength=classes) for end in (np.floor, np.ceil))
    return low + high


def fit_segments(
    recipe: Recipe,
    plan: ColumnPlan,
    classes: Classes | None,
    source: Source,
    data: Dataset,
    limits: Limits,
    fit_one: FitOne,
) -> tuple[Estimate, Segments]:
    """The groups' fits, and an estimate that holds what they share: the kind of predictor, totals and warnings."""
    encoding = plan.encoding
    if encoding.taught_by_target and recipe.options[PENALTY] == "cv":
        detail = "With `by`, terms learn from the target once, so penalty=cv would be misled. Give the penalty."
        raise invalid("option_not_applicable", detail, field="penalty")
    columns = tuple(encoding.input_named[name] for name in recipe.by)
    if prod(len(column.positions) for column in columns) > 2**53:
        raise invalid("too_many_levels", "The columns of `by` have too many combinations of values.", field="by")
    own_recipe, own_encoding = without_groups(recipe, encoding)
    fits = _Fits(own_recipe, ColumnPlan(own_encoding), classes, fit_one)
    if isinstance(source, MemorySource):
        row_keys = group_keys(columns, source.frame)[source.positions]
        keys, rows = _counted(row_keys)
        _check_size(len(keys), fits, limits)
        fits.add_held(source, row_keys if keys[-1] == len(keys) - 1 else np.searchsorted(keys, row_keys))
    else:
        assert isinstance(source, StreamedSource)
        keys, rows = _add_streamed(fits, recipe, columns, source, data, limits)
    segments = Segments(columns, keys, rows, Batch.joined(fits.batches), fits.singles, fits.failures)
    if len(fits.failures) == len(keys):
        first = fits.failures[0]
        detail = f"None of the {len(keys)} groups can be fitted. The first is {segments.name(0)}: {first.message}"
        raise invalid(first.code, detail, field="by")
    average_lags(recipe, segments)  # which refuses those that have no meaning
    return _shared(recipe, segments, source.intercept), segments


def _counted(keys: Ints) -> tuple[Ints, Ints]:
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), counts[counts > 0]


def _check_size(groups: int, fits: _Fits, limits: Limits) -> None:
    """A fit holds its covariance's factor and a few vectors, and is copied as it is stored."""
    width = fits.plan.encoding.width
    outputs = len(fits.classes.labels) if fits.classes else 1
    covariance = 0 if fits.recipe.options[PENALTY] else width**2
    overhead = 200 if fits.batch_glm else 2000
    limits.check_memory(24 * groups * (covariance + 4 * width * outputs + overhead), "groups")


def _add_streamed(
    fits: _Fits, recipe: Recipe, columns: Sequence[Input], source: StreamedSource, data: Dataset, limits: Limits
) -> tuple[Ints, Ints]:
    """Each pass gathers as many groups as memory holds. A group that is too large for that is streamed alone."""
    parts = list(source.each_part(partial(_keys_in_part, columns)))
    keys, places = np.unique(np.concatenate([own for own, _ in parts]), return_inverse=True)
    rows = np.bincount(places, np.concatenate([counts for _, counts in parts])).astype(np.intp)
    _check_size(len(keys), fits, limits)
    row_bytes = 8 * (3 * len(recipe.needs.types) + len(fits.plan.parts) + 12)
    most_rows = int(min(_MOST_BUNDLE_BYTES, limits.max_memory_bytes / 4)) // row_bytes
    limits.check_memory(row_bytes * min(most_rows, source.rows), "bundle")
    ends = np.cumsum(rows)
    start = 0
    while start < len(keys):
        stop = max(int(np.searchsorted(ends, ends[start] - rows[start] + most_rows, side="right")), start + 1)
        low, high = int(keys[start]), int(keys[stop - 1])
        holding = [
            each for each, (own, _) in zip(source.partitions, parts, strict=True) if _within(own, low, high).any()
        ]
        chosen = replace(data, partitions=[partition for partition, _ in holding])
        chosen = chosen.changed(recipe.needs, partial(_only_keys, recipe, columns, low, high))
        if rows[start] > most_rows:
            alone = replace(source, partitions=holding).changed(
                partial(_subset, columns, low), count=int(rows[start]), weight=None
            )
            if recipe.has_sampling_weights:
                alone = alone.changed(partial(_reweighted, alone.rows / alone.total_weight))
            fits.add_single(start, fits.recipe, alone, chosen)
        else:
            frame = _joined(list(chosen.map(recipe.needs, _eligible_rows)), recipe)
            held = fits.observed(fits.recipe, frame)
            fits.add_held(held, np.searchsorted(keys, group_keys(columns, frame)[held.positions]))
        start = stop
    return keys, rows


def _keys_in_part(columns: Sequence[Input], part: MemorySource) -> tuple[Ints, Ints]:
    return _counted(group_keys(columns, part.frame)[part.positions])


def _within(keys: Ints, low: int, high: int) -> Bools:
    return (keys >= low) & (keys <= high)


def _only_keys(recipe: Recipe, columns: Sequence[Input], low: int, high: int, frame: Frame) -> Frame:
    return replace(frame, eligible=select_rows(recipe, frame).used & _within(group_keys(columns, frame), low, high))


def _subset(columns: Sequence[Input], key: int, part: MemorySource) -> MemorySource:
    return part.subset(np.flatnonzero(group_keys(columns, part.frame)[part.positions] == key))


def _reweighted(multiple: float, part: MemorySource) -> MemorySource:
    return part if part.weights is None else replace(part, weights=part.weights * multiple)


def _eligible_rows(frame: Frame) -> tuple[Frame, Floats | None]:
    assert frame.eligible is not None
    rows = np.flatnonzero(frame.eligible)
    times = None if frame.timeline is None else frame.timeline.times
    return frame.take(rows), None if times is None else times[rows]


def _joined(parts: Sequence[tuple[Frame, Floats | None]], recipe: Recipe) -> Frame:
    frames = [frame for frame, _ in parts]

    def category(name: str) -> Categorical:
        positions: dict[object, int] = {}
        codes = []
        for column in (frame.categories[name] for frame in frames):
            lookup = [positions.setdefault(label, len(positions)) for label in column.labels]
            codes.append(np.array([*lookup, -1], dtype=np.int32)[column.codes])
        return Categorical(np.concatenate(codes), list(positions))  # type: ignore[arg-type]

    rows = sum(frame.rows for frame in frames)
    numbers = {name: np.concatenate([frame.numbers[name] for frame in frames]) for name in frames[0].numbers}
    categories = {name: category(name) for name in frames[0].categories}
    times = [each for _, each in parts if each is not None]
    timeline = recipe.needs.timeline(rows, np.concatenate(times) if times else None, categories)
    return Frame(rows, numbers, categories, timeline=timeline)


def _shared(recipe: Recipe, segments: Segments, intercept: bool) -> Estimate:
    """Its predictor turns scores into means or classes. Its own coefficients are never used, and are 0."""
    fitted = segments.is_fitted
    if segments.batch is not None:
        first = segments.batch.estimate(0, recipe.family.glm(recipe.options), intercept=intercept)
    else:
        first = next(iter(segments.singles.values()))
    statistics = {name: float(segments.statistic(name)[fitted].sum()) for name in _ADDED_UP}
    explained = 1 - ratio(statistics["deviance"], statistics["null_deviance"])
    statistics = {name: total for name, total in statistics.items() if not np.isnan(total)}
    statistics |= {name: explained for name in ("r_squared", "pseudo_r_squared") if name in first.statistics}
    if any(notice.code == "perfect_fit" for each in segments.singles.values() for notice in each.notices):
        statistics |= {"log_likelihood": np.nan, "aic": np.nan}
    for name in first.predictor.glm.distribution.shape if first.predictor.glm else ():
        statistics[name] = float(np.median(np.nan_to_num(segments.statistic(name)[fitted], nan=np.inf, posinf=np.inf)))
    stored = replace(first.predictor.stored(), coefficients=np.zeros_like(first.coefficients), remainders=None)
    smearing = float(np.average(segments.smearing[fitted], weights=segments.rows[fitted[:-1]]))
    return Estimate(
        recipe.family.predictor(stored, recipe.options, statistics),
        means=None if first.means is None else np.zeros_like(first.means),
        smearing=smearing if np.isfinite(smearing) else None,
        statistics=statistics,
        penalty=float(np.median([each.penalty for each in segments.singles.values()] or 0)),
        notices=tuple(_notices(segments)),
    )


def _notices(segments: Segments) -> Iterator[Notice]:
    """One warning of each kind, under its own code, however many groups have it."""
    if segments.failures:
        group = min(segments.failures)
        message = (
            f"{len(segments.failures)} of {segments.count} groups have no fit, so their rows are left out and cannot "
            f"be predicted. The first is {segments.name(group)}: {segments.failures[group].message}"
        )
        yield Notice("groups_not_fitted", message)
    counts: Counter[str] = Counter()
    first: dict[str, tuple[int, str]] = {}
    for group, estimate in sorted(segments.singles.items()):
        counts.update({notice.code for notice in estimate.notices})
        for notice in estimate.notices:
            first.setdefault(notice.code, (group, notice.message))
    for code, (group, message) in first.items():
        yield Notice(code, f"In {counts[code]} group(s), the first being {segments.name(group)}: {message}")
