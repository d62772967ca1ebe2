"""Turn a request to refit a stored model into the request for a fit that it stands for."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from betaline.engine.fitting.options import covariance_of
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.terms import expand
from betaline.engine.glm.covariances.newey_west import HAC_LAGS
from betaline.engine.models.combination import refuse_combination
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError, invalid
from betaline.operations.services import Services, StoredModel
from betaline.schemas.models import FitRequest, RefitRequest
from betaline.tables.table import is_unnamed

_EVERY_ROW = ("TRUE", "")


class UnnamedEventRefit(FitRequest):
    """Its `positive_class` only keeps the event that the model had by default, so the user has still not named one."""


def refit_request(services: Services, ref: str, request: RefitRequest) -> FitRequest:
    """The model's own recipe, with whatever the request gives in place of its defaults."""
    stored = services.load(ref)
    refuse_combination(stored.model, "a refit, and then combine the new versions")
    recipe = stored.model.recipe
    own = {
        "name": stored.version.name,
        "family": recipe.family_name,
        "formula": _formula(stored),
        **asdict(recipe.roles),
        **recipe.ordering.among(lambda name: not is_unnamed(name)).stated(),  # an index is found afresh
        **_options(stored.model),
        "positive_class": recipe.positive_class if "positive_class" in recipe.family.accepts else None,
        "by": list(recipe.by) or None,
        "missing": recipe.missing,
        "where": stored.document.where,
        "keep_data": _keeps_data(services, stored),
        "description": stored.document.description,
        "tags": stored.document.tags,
    }
    given = {name: value for name, value in request if value is not None}
    if request.where is not None and request.where.strip() in _EVERY_ROW:
        given["where"] = None
    given["data"] = _source_dataset(stored) if request.data is None else request.data
    given["na_values"] = list(dict.fromkeys([*recipe.na_values, *(request.na_values or ())])) or None
    classes = stored.model.classes
    kind = UnnamedEventRefit if classes and not classes.named else FitRequest
    return kind(**{name: value for name, value in (own | given).items() if value is not None})


def _source_dataset(stored: StoredModel) -> str:
    source = stored.document.source
    if source is None:
        detail = f"{stored.version.ref} names no stored dataset as its source, so send the rows as `data`."
        raise invalid("invalid_request", detail, field="data")
    return source.dataset


def _formula(stored: StoredModel) -> str:
    """As it was written, unless that would now mean other terms: `.` is spelt out, and a selection starts afresh."""
    specification = replace(stored.model.recipe.specification, by=())
    with suppress(InvalidInputError):  # an imported document's `formula` is free text
        if expand(parse_formula(stored.document.formula), []) == specification:
            return stored.document.formula
    return Encoding(specification, ()).formula


def _options(model: Model) -> dict[str, Any]:
    recipe = model.recipe
    options = {
        name: None if recipe.options.is_open(option) else recipe.options[option]
        for name, option in recipe.family.option_named.items()
    }
    if recipe.by:
        return options | {HAC_LAGS.name: recipe.options[HAC_LAGS]}
    if model.rows is None:  # bare coefficients do not say how they were penalised, so the family's defaults hold
        return options | {"penalty": None, "l1_ratio": None}
    for option in recipe.covariance.own_options:
        unset = recipe.options.with_value(option, option.default)
        if covariance_of(unset).settled(model.rows.used)[option] == recipe.options[option]:
            options[option.name] = None  # it followed from the number of rows, and so will again
    return options


def _keeps_data(services: Services, stored: StoredModel) -> bool | None:
    """As the model did. None, the server's own default, spares a refit that has grown too large to keep."""
    is_kept = stored.version.data_key is not None
    return None if is_kept and services.settings.keep_data else is_kept
