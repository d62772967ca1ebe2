"""A model as the table that is signed: a tariff's relativities, or a scorecard's points."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from betaline.datasets.frames import row_filter, scoring_frame
from betaline.datasets.kept import Kept
from betaline.datasets.rows import Rows, Sent, kept_frames, open_rows
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.rating_table import Experience, RatingTable, experience_of, no_table, rating_table
from betaline.engine.models.combination import parts_of
from betaline.engine.models.model import Model
from betaline.engine.models.points import PointScale, scores_are_log_odds
from betaline.engine.models.predict import PredictionOptions
from betaline.engine.numerics.arrays import Floats
from betaline.errors import ConflictError, Notice, listing
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.subject import choose_rows
from betaline.operations.segment_descriptions import group_named
from betaline.operations.services import Services, StoredModel
from betaline.reports.rating_sheets import BASE, Sheets
from betaline.schemas.rating_tables import RatingTableOptions, RatingTableRequest
from betaline.tables.writing import ResultTable

_OF_THE_FIT = ("separation", "not_converged", "collinear")
_CONVENTIONS = {
    "relativity": "The base times one relativity from each table is the prediction for a unit of exposure.",
    "points": "The base plus one entry of points from each table is the score.",
    "share": "A level's share is of the rows' weight times exposure.",
    "actual": "Actual and expected are the weighted totals of the target and of its prediction.",
    "level": "A smooth input is exact at the values listed, and each row counts towards the nearest.",
}


@np.errstate(all="ignore")
def tabulate(services: Services, ref: str, request: RatingTableOptions) -> Answer:
    stored = services.load(ref)
    is_whole_model = request.group is None and stored.model.segments is None
    group = None if is_whole_model else group_named(stored.model, request.group, "tables")
    model = stored.model if group is None else stored.model.of_group(group)
    scale = None if request.points is None else PointScale(**dict(request.points))
    options = PredictionOptions(points=scale, adverse=request.adverse)
    _check_link(model, options)
    options.check(model)
    with _rows(services, stored, request) as (dataset, rows):
        if dataset is not None and group is not None:
            dataset = dataset.changed(stored.model.needs, partial(_in_group, stored.model, group))
        table = rating_table(model, request.at, partial(_is_whole, model, dataset))
        experience: Experience | None = None
        if dataset is not None:
            experience = reduce(add, dataset.map(model.needs, partial(experience_of, model, table)))
    notices = [*(rows.notices if rows else ()), *_cautions(model, experience)]
    if experience is not None:
        experience.completeness.check()
    measure = "relativity" if options.points is None else "points"
    base, convert = _measure(model, table, options)
    lines = _lines(table, measure, base, convert, experience)
    other = "points" if options.points is None else "relativity"
    document: dict[str, Any] = {
        "model": stored.version.ref,
        "group": request.group,
        "measure": measure,
        "base": base,
        "rows": lines.take(slice(1, None)),
        "interactions": [
            {
                "inputs": each.names,
                "levels": [axis.levels for axis in each.axes],
                "entries": convert(each.scores).tolist(),
            }
            for each in table.factors
            if len(each.axes) == 2
        ],
        "data": experience and ("posted" if isinstance(request, RatingTableRequest) else "training"),
        "row_counts": experience and experience.completeness.counts.stated(),
        "conventions": {name: text for name, text in _CONVENTIONS.items() if name != other},
        "reading": rows.readings if rows else {},
        "warnings": notices,
    }
    sheets = Sheets(document, lines, stored.document.formula, options.points, options.adverse_label(model))

    def page() -> str:
        from betaline.reports.rating_page import rating_page

        return rating_page(sheets)

    def workbook() -> bytes:
        from betaline.reports.rating_workbook import rating_workbook

        return rating_workbook(sheets)

    return Answer(lambda: document, lambda: lines, notices, stored.version.ref, html=page, workbook=workbook)


def _check_link(model: Model, options: PredictionOptions) -> None:
    if scores_are_log_odds(model.predictor):
        if options.points is None:
            raise no_table(
                "a probability is no product of relativities. For a table of points, give a scale, as in "
                'points={"base": 600, "odds": 50, "double": 20}'
            )
        return
    for part in parts_of(model):
        glm = part.predictor.glm
        if glm is not None and (part.classes is not None or not glm.link.gives_ratios):
            raise no_table(f"relativities need a log link and points a logit, but there is the link {glm.link.name}")


@contextmanager
def _rows(
    services: Services, stored: StoredModel, request: RatingTableOptions
) -> Iterator[tuple[Dataset | None, Rows | None]]:
    """The rows that were posted or kept. A model has its table without any."""
    model, where = stored.model, row_filter(request.where)
    if isinstance(request, RatingTableRequest):
        with open_rows(services, Sent(request, model.recipe.na_values)) as rows:
            frame_of = partial(scoring_frame, model=model, with_target=True, where=where)
            yield rows.for_scoring([model], where).frames(frame_of), rows
    elif where is not None:
        chosen = choose_rows(services, stored, request, None, held_out=False)
        assert chosen.frame is not None
        yield Dataset.of(chosen.frame), None
    else:
        try:
            dataset = kept_frames(services, Kept(stored), with_target=True)
        except ConflictError:
            dataset = None
        yield dataset, None


def _in_group(model: Model, group: int, frame: Frame) -> Frame:
    assert model.segments is not None
    inside = model.segments.of(frame) == group
    return replace(frame, eligible=inside if frame.eligible is None else inside & frame.eligible)


def _is_whole(model: Model, dataset: Dataset | None, name: str) -> bool:
    return dataset is not None and not any(dataset.map(model.needs, partial(_has_fractions, name)))


def _has_fractions(name: str, frame: Frame) -> bool:
    return bool((frame.numbers[name] % 1 > 0).any())


def _measure(model: Model, table: RatingTable, options: PredictionOptions) -> tuple[float, Callable[[Floats], Floats]]:
    """The base, and what turns a factor's scores into relativities or points."""
    if (scale := options.points) is None:
        return float(np.exp(table.base)), np.exp
    sign = options.adverse_sign(model)
    changes = replace(scale, base=0.0, odds=1.0)
    return float(scale.points(np.asarray(sign * table.base))), lambda scores: changes.points(sign * scores)


def _lines(
    table: RatingTable, measure: str, base: float, convert: Callable[[Floats], Floats], experience: Experience | None
) -> ResultTable:
    """The base with the totals of all rows, and then each cell of each factor."""
    inputs, levels, values = [BASE], [""], [np.array([base])]
    includes: list[str | None] = [None]
    for factor in table.factors:
        cells = factor.cells
        members = factor.axes[0].includes if len(factor.axes) == 1 else {}
        inputs += [":".join(factor.names)] * len(cells)
        levels += map(":".join, cells)
        values.append(convert(factor.scores).ravel())
        includes += [", ".join(members[at]) if at in members else None for at in range(len(cells))]
    size, actual, expected = np.full((3, len(inputs)), np.nan) if experience is None else experience.sums
    figures = {"share": size / size[0], "actual": actual, "expected": expected, "ratio": actual / expected}
    return ResultTable({"input": inputs, "level": levels, measure: np.hstack(values), **figures, "includes": includes})


def _cautions(model: Model, experience: Experience | None) -> Iterator[Notice]:
    yield from (notice for part in parts_of(model) for notice in part.notices if notice.code in _OF_THE_FIT)
    if experience is None:
        message = "The model has no kept rows to take shares and totals from. POST some to this route as `data`."
        yield Notice("no_experience", message)
    else:
        yield from experience.completeness.notices()
    parts = parts_of(model)
    offsets = [part.recipe.roles.offset for part in parts if part.recipe.roles.offset]
    offsets += [f"log({name})" for part in parts if part is not model and (name := part.recipe.roles.exposure)]
    offsets += [offset.call.text for part in parts for offset in part.encoding.offsets]
    if offsets:
        message = f"The table is for an offset of 0. A prediction also adds {listing(offsets)} to the linear predictor."
        yield Notice("offset_not_tabulated", message)
