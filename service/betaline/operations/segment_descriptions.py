"""The groups of a model that was fitted with `by`, as callers see them: a page at a time, or as whole tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from betaline.engine.data.frame import Categorical, level_name
from betaline.engine.models.model import Model
from betaline.engine.models.segment_tables import average_coefficients, group_coefficients
from betaline.engine.models.segments import Segments
from betaline.engine.models.withheld import stated_statistics
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import invalid, quoted
from betaline.runtime.allowance import reserve_memory
from betaline.schemas.models import Statistics
from betaline.tables.writing import ResultTable, Values

_PAGE_GROUPS = 1000
_PAGE_COEFFICIENTS = 20_000
_COEFFICIENT_BYTES = 200


def _segments(model: Model) -> Segments:
    assert model.segments is not None
    return model.segments


def page_of_groups(model: Model, first: int, statistics: Callable[[Model], dict[str, Any]]) -> dict[str, Any]:
    """The fields of a model's answer that concern its groups, from the group numbered `first` on."""
    segments = _segments(model)
    size = max(min(_PAGE_GROUPS, _PAGE_COEFFICIENTS // model.coefficients.size), 1)
    groups = np.arange(first, min(first + size, segments.count))
    by_batch = _batch_statistics(model, groups, statistics)
    items = []
    for group, name, *labels in zip(groups.tolist(), segments.names(groups), *segments.labels(groups), strict=True):
        failure, single = segments.failures.get(group), segments.singles.get(group)
        items.append(
            {
                "group": name,
                "by": dict(zip(model.recipe.by, labels, strict=True)),
                "rows": int(segments.rows[group]),
                "statistics": statistics(model.of_group(group)) if single else by_batch.get(group),
                "penalty": None if failure else single.penalty if single else 0.0,
                "reason": failure and failure.message,
                "warnings": single.notices if single else [failure] if failure else [],
            }
        )
    return {
        "by": model.recipe.by,
        "coefficients": coefficients_table(model, groups).records(),
        "groups": items,
        "group_count": segments.count,
        "next_cursor": str(first + size) if first + size < segments.count else None,
        "average": average_table(model).records(),
    }


def _batch_statistics(
    model: Model, groups: Ints, statistics: Callable[[Model], dict[str, Any]]
) -> dict[int, dict[str, Any]]:
    """Groups that were fitted together have the same statistics, so the first of them says which."""
    segments = _segments(model)
    groups = groups[segments.places[groups] >= 0]
    if segments.batch is None or not len(groups):
        return {}
    first = statistics(model.of_group(int(groups[0])))
    columns = {
        name: values[segments.places[groups]].astype(int if name.startswith("df_") else float)
        for name, values in segments.batch.statistics.items()
        if name in first
    }
    return {group: first | own for group, own in zip(groups.tolist(), ResultTable(columns).records(), strict=True)}


def _by_term(model: Model, figures: dict[str, Floats], copies: int = 1) -> dict[str, Values]:
    names = model.encoding.names if model.predictor.has_coefficients else []
    columns: dict[str, Values] = {"term": Categorical(np.tile(np.arange(len(names)), copies * model.outputs), names)}
    if (classes := model.row_classes) is not None:
        columns["class"] = Categorical(np.tile(np.repeat(np.arange(len(classes)), len(names)), copies), classes)
    return columns | {name: values[..., : len(names)].ravel() for name, values in figures.items()}


def coefficients_table(model: Model, groups: Ints | None = None) -> ResultTable:
    """Of these groups, or of all. One that has no fit has no rows."""
    segments = _segments(model)
    groups = np.flatnonzero(segments.is_fitted) if groups is None else groups[segments.is_fitted[groups]]
    size = model.coefficients.size
    reserve_memory("coefficients", len(groups) * (size * _COEFFICIENT_BYTES + 8 * min(size, 64) ** 2))
    each = size * model.predictor.has_coefficients
    named = Categorical(np.repeat(np.arange(len(groups)), each), segments.names(groups))
    return ResultTable({"group": named, **_by_term(model, group_coefficients(model, groups), len(groups))})


def average_table(model: Model) -> ResultTable:
    return ResultTable(_by_term(model, average_coefficients(model)))


def groups_table(model: Model) -> ResultTable:
    """With several columns in `by`, each also has its own, as `by[name]`."""
    segments = _segments(model)
    groups = np.arange(segments.count)
    columns: dict[str, Values] = {"group": Categorical(groups, segments.names(groups))}
    if len(segments.columns) > 1:
        pairs = zip(model.recipe.by, segments.labels(groups), strict=True)
        columns |= {f"by[{name}]": Categorical.of(labels) for name, labels in pairs}
    figures = {name: segments.statistic(name)[:-1] for name in Statistics.model_fields}
    warnings: list[str | None] = [None] * segments.count
    for group, estimate in segments.singles.items():
        warnings[group] = " ".join(dict.fromkeys(notice.code for notice in estimate.notices)) or None
        if "perfect_fit" in (warnings[group] or "") or not estimate.converged:
            stated = stated_statistics(model.of_group(group))
            for name in stated.keys() & figures.keys():
                figures[name][group] = stated[name]
    reasons = [failure.message if (failure := segments.failures.get(group)) else None for group in groups.tolist()]
    defined = {name: values for name, values in figures.items() if np.isfinite(values).any()}
    return ResultTable(columns | {"rows": segments.rows, **defined, "warnings": warnings, "reason": reasons})


def group_named(model: Model, name: object, what: str) -> int:
    """The number of the group that a request names. `what` needs it, and is the subject of a sentence."""
    if model.segments is None:
        raise invalid("option_not_applicable", "`group` needs a model that was fitted with `by`.", field="group")
    segments = model.segments
    if not isinstance(name, str | int | float):
        example = segments.name(int(segments.is_fitted.argmax()))
        detail = (
            f"The model has a fit for each group, and {what} concern one fit. Name one in `group`, such as {example}."
        )
        raise invalid("group_needed", detail, field="group")
    names = list(map(level_name, segments.names(np.arange(segments.count))))
    if names.count(level_name(name)) != 1:
        raise invalid("unknown_level", f"{quoted(name)} does not name one of the model's `groups`.", field="group")
    group = names.index(level_name(name))
    if failure := segments.failures.get(group):
        raise invalid("group_not_fitted", f"The group {quoted(name)} has no fit. {failure.message}", field="group")
    return group
