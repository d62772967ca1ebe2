"""The request fields for the options that families and covariances declare in the engine."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from betaline.engine.families import every_option, families, family_named
from betaline.engine.options import Option
from betaline.schemas.common import StrictFields


def options_model(name: str, family_names: Iterable[str], *, defining: bool = False) -> type[StrictFields]:
    """Fields come in the order of the families that first take them. `defining` keeps those that define a model."""
    names = dict.fromkeys(option for family in family_names for option in family_named(family).option_named)
    options = (every_option()[option] for option in names)
    fields = {option.name: _field(option) for option in options if option.defines_model or not defining}
    return create_model(name, __base__=StrictFields, **fields)


def _field(option: Option[Any]) -> Any:
    """An option whose default depends on the family, or on the data, has none here."""
    varies = any(option.name in family.defaults for family in families().values())
    default = None if varies or option.follows_data else option.default
    bounds: dict[str, Any] = dict(option.bounds)
    types: list[Any] = []
    if option.kind is not None:
        types.append(Annotated[option.kind, Field(**bounds)])
    if option.choices:
        types.append(Literal[option.choices])
    if default is None:
        types.append(None)
    return reduce(or_, types), Field(default, description=option.description)
