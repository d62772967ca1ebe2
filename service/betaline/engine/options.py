"""The options of a fit. Each is declared once, beside the code that reads it, and the schema is made of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

from betaline.errors import InvalidInputError, invalid

Value = TypeVar("Value")


@dataclass(frozen=True)
class Option(Generic[Value]):
    """A value is one of the `choices`, or is of the type `kind` and within the `bounds` (ge, gt, le and lt).

    `needs` says what the other options lack for this one to be set, or gives None. One that `defines_model` is
    needed to make sense of the coefficients, and so may be given with those that are imported. One that
    `follows_data` may be settled otherwise by the fit, unless the caller names a value, be it only the default.
    """

    name: str
    default: Value
    description: str
    kind: Any = None
    bounds: Mapping[str, float] = field(default_factory=dict)
    choices: tuple[str, ...] = ()
    needs: Callable[["Options"], str | None] = lambda _: None
    defines_model: bool = False
    follows_data: bool = False


@dataclass(frozen=True)
class Options:
    """A family's own `defaults`, and what was `given` that differs from them. Read one as `options[PENALTY]`.

    `named` are those that would follow the data, had the caller not named a value.
    """

    defaults: Mapping[str, Any] = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict)
    named: frozenset[str] = frozenset()

    def __getitem__(self, option: Option[Value]) -> Value:
        return cast(Value, self.given.get(option.name, self.defaults.get(option.name, option.default)))

    def is_open(self, option: Option[Any]) -> bool:
        """Whether its value is left to the data."""
        return option.follows_data and option.name not in self.named

    def with_value(self, option: Option[Value], value: Value) -> "Options":
        return replace(self, given={**self.given, option.name: value})


def inapplicable(name: str, reason: str) -> InvalidInputError:
    return invalid("option_not_applicable", f"`{name}` {reason}.", field=name)
