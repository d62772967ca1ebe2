"""A stored model as callers see it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from betaline.engine.fitting.absorbed import absorbed_names
from betaline.engine.fitting.options import PENALTY
from betaline.engine.glm.covariances.newey_west import HAC_LAGS
from betaline.engine.models.combination import Combination
from betaline.engine.models.model import Model
from betaline.engine.models.withheld import stated_coefficients, stated_statistics
from betaline.engine.options import inapplicable
from betaline.operations.answers import Answer
from betaline.operations.documents import finite
from betaline.operations.segment_descriptions import average_table, coefficients_table, groups_table, page_of_groups
from betaline.operations.services import StoredModel
from betaline.schemas.documents import InputDocument
from betaline.schemas.models import ModelView, Statistics
from betaline.store.registry import ROW_COUNTS, SHARED_FILES, Version
from betaline.summary_text import summary_text
from betaline.tables.writing import ResultTable, Values

_OF_EVERY_MODEL = ("log_likelihood", "aic", "bic", "deviance", "null_deviance", "df_residual", "df_model")
_OF_LINEAR_MODELS = ("r_squared", "adj_r_squared", "residual_std_error", "f_statistic", "f_p_value")


def model_answer(stored: StoredModel, view: ModelView | None = None, **extras: Any) -> Answer:
    view = view or ModelView()
    if stored.model.segments is None and (view.cursor or view.table != "coefficients"):
        raise inapplicable("cursor" if view.cursor else "table", "needs a model that was fitted with `by`")
    first_group = int(view.cursor or 0)
    table_of = {"coefficients": coefficients, "groups": groups_table, "average": average_table}[view.table]
    return Answer(
        lambda: describe(stored, first_group),
        lambda: table_of(stored.model),
        stored.model.notices,
        stored.version.ref,
        text=lambda: summary_text(
            describe(stored, first_group) | {"warnings": list(map(asdict, stored.model.notices))}
        ),
        **extras,
    )


def summarize(version: Version) -> dict[str, Any]:
    return {
        "name": version.name,
        "version": version.version,
        **{field: value for field, value in version.summary.items() if field not in (SHARED_FILES, ROW_COUNTS)},
        "created_at": version.created_at,
        "aliases": version.aliases,
    }


def describe(stored: StoredModel, first_group: int = 0) -> dict[str, Any]:
    model = stored.model
    document = stored.document
    classes = model.classes
    curve = model.estimate.curve
    return summarize(stored.version) | {
        "options": _options(model),
        "data_sha256": document.data_sha256,
        "data_kept": stored.version.data_key is not None,
        "source": _source(stored),
        "inputs": [_input(column, model) for column in document.inputs],
        "rows": model.rows and model.rows.stated(),
        "learnt": {text: shown for text, each in model.encoding.learners.items() if (shown := each.described())},
        "classes": classes and classes.labels,
        "positive_class": model.positive_class,
        "prediction_scale": model.prediction_scale,
        "converged": model.estimate.converged,
        **(
            {"coefficients": coefficients(model).records()}
            if model.segments is None
            else page_of_groups(model, first_group, _statistics)
        ),
        **_absorbed(model),
        **({"multiply": [part.ref for part in model.parts]} if isinstance(model, Combination) else {}),
        "statistics": _statistics(model),
        "cross_validation": curve
        and ResultTable({"penalty": curve.penalties, "mean_deviance": curve.deviances, "std_error": curve.std_errors}),
        "steps": [step.model_dump() for step in document.steps] or None,
        "reading": {name: reading.model_dump() for name, reading in document.reading.items()},
        "na_values": document.na_values,
        "warnings": model.notices,
    }


def _absorbed(model: Model) -> dict[str, Any]:
    if (effects := model.estimate.absorbed) is None:
        return {}
    return {"absorbed": dict(zip(absorbed_names(model.encoding), effects.levels.sizes, strict=True))}


def _source(stored: StoredModel) -> dict[str, Any]:
    source = stored.document.source
    return {"dataset": source and source.dataset, "sha256": source and source.sha256, "where": stored.document.where}


def _input(column: InputDocument, model: Model) -> dict[str, Any]:
    optional = {"may_be_missing": True} if column.name in model.optional_inputs else {}
    return column.model_dump(exclude_none=True) | optional


def coefficients(model: Model) -> ResultTable:
    """Empty for a model that is not linear in its terms."""
    if model.segments is not None:
        return coefficients_table(model)
    first = int(bool(model.encoding.absorbed))  # the effects hold the intercept
    has_own = model.predictor.has_coefficients and not isinstance(model, Combination)
    names = model.encoding.names[first:] if has_own else []
    columns: dict[str, Values] = {"term": names * model.outputs}
    if model.row_classes is not None:
        columns["class"] = [label for label in model.row_classes for _ in names]
    figures = vars(stated_coefficients(model))
    return ResultTable(
        columns | {name: values[:, first : first + len(names)].ravel() for name, values in figures.items()}
    )


def _options(model: Model) -> dict[str, Any]:
    recipe = model.recipe
    options = {name: recipe.options[option] for name, option in recipe.family.option_named.items()}
    options |= {name: column for name, column in asdict(recipe.roles).items() if name in recipe.family.roles}
    options |= {"penalty": model.estimate.penalty, "missing": recipe.missing}
    options |= {name: value for name, value in recipe.ordering.stated().items() if value is not None}
    if recipe.by:
        options |= {"by": recipe.by, HAC_LAGS.name: recipe.options[HAC_LAGS]}
    if model.estimate.is_widened:
        options["dispersion"] = "estimated"
    if recipe.options[PENALTY] == "cv":
        options["penalty_chosen_by"] = "cv"
    return options | ({} if recipe.by else dict(model.predictor.chosen_options))


def _statistics(model: Model) -> dict[str, Any]:
    """Beside those that are always there, the schema's other statistics appear where they are defined."""
    known = stated_statistics(model)
    is_linear = model.predictor.loss.quadratic
    names = [*_OF_EVERY_MODEL, *(_OF_LINEAR_MODELS if is_linear else ())]
    names += [] if model.predictor.glm is None else model.predictor.glm.distribution.shape
    names += [name for name in Statistics.model_fields if np.isfinite(known.get(name, np.nan))]
    statistics: dict[str, Any] = {name: finite(known.get(name, np.nan)) for name in names}
    for name in statistics.keys() & {"df_residual", "df_model", "clusters"}:
        if statistics[name] is not None:
            count = float(min(max(statistics[name], 0), 2**53))
            statistics[name] = int(count) if count.is_integer() or not model.encoding.credibility else count
    return statistics | ({"r_squared_centered": model.encoding.intercept} if is_linear else {})
