"""What a fit was asked for: the family, the terms, the other columns and the options."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from betaline.engine.data.frame import ColumnNeeds, Label
from betaline.engine.families import Family, family_named
from betaline.engine.fitting.options import SELECT, covariance_of
from betaline.engine.formula.syntax import Formula, Symbol, columns_of
from betaline.engine.formula.terms import Specification, expand
from betaline.engine.formula.variables import calls_in, column_uses, is_plain, transform_of
from betaline.engine.glm.covariances import Covariance
from betaline.engine.options import Options
from betaline.errors import invalid, quoted


@dataclass(frozen=True)
class Roles:
    """Numeric columns that take part in a fit without being terms."""

    weights: str | None = None
    exposure: str | None = None
    offset: str | None = None

    @property
    def offsets(self) -> list[str]:
        return [name for name in (self.exposure, self.offset) if name is not None]

    @property
    def columns(self) -> list[str]:
        return self.offsets if self.weights is None else [self.weights, *self.offsets]


@dataclass(frozen=True)
class Method:
    """All of a recipe but its formula. `na_values` meant missing to the fit, and so do in any rows that it reads."""

    family_name: str
    options: Options = field(default_factory=Options)
    roles: Roles = field(default_factory=Roles)
    positive_class: Label | None = None
    missing: Literal["drop", "error"] = "drop"
    na_values: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        family: str,
        *,
        weights: str | None = None,
        exposure: str | None = None,
        offset: str | None = None,
        positive_class: Label | None = None,
        missing: Literal["drop", "error"] = "drop",
        **options: Any,
    ) -> "Method":
        """With the family's defaults, from arguments named as the fields of a request. Refuses what does not apply."""
        roles = Roles(weights, exposure, offset)
        method = cls(family, family_named(family).options_with(options), roles, positive_class, missing)
        beside = asdict(roles) | {"positive_class": positive_class}
        method.family.check(method.options, [name for name, value in beside.items() if value is not None])
        return method

    @property
    def family(self) -> Family:
        return family_named(self.family_name)

    @property
    def fitted_quantile(self) -> float | None:
        """The quantile of the target that is predicted; None where that is its mean, or a class."""
        return None if self.family.fitted_quantile is None else self.family.fitted_quantile(self.options)

    @property
    def covariance(self) -> Covariance:
        return covariance_of(self.options)

    @property
    def columns(self) -> list[str]:
        """Those that it names, and which `.` in a formula therefore skips."""
        return [*self.roles.columns, *self.covariance.groups]


@dataclass(frozen=True, kw_only=True)
class Recipe(Method):
    specification: Specification

    @property
    def method(self) -> Method:
        return Method(self.family_name, self.options, self.roles, self.positive_class, self.missing, self.na_values)

    @property
    def needs(self) -> ColumnNeeds:
        """How the columns of the training rows are to be read."""
        needs = ColumnNeeds()
        self.add_target(needs, labelled={"number": False, "number_or_classes": None}.get(self.family.target, True))
        for use in column_uses(self.specification.variables):
            needs.add(use.name, use.type)
        for name in self.covariance.groups:
            needs.add(name, "category")
        return needs

    def add_target(self, needs: ColumnNeeds, *, labelled: bool | None) -> None:
        """Add the target and the roles. `labelled` None leaves it to the column whether the target holds classes."""
        target = self.specification.target
        name = columns_of(target)[0].name
        if not is_plain(target) or labelled is None:
            for use in column_uses([target]):
                needs.add(use.name, use.type)
        else:
            needs.add(name, "category" if labelled else "number")
            if isinstance(target, Symbol):
                needs.targets.add(name)
        for column in self.roles.columns:
            needs.add(column, "number")

    @property
    def streaming_obstacle(self) -> str | None:
        """What needs all the rows at once, if anything does."""
        calls = calls_in([self.specification.target, *self.specification.variables])
        obstacles = {
            f"the family {self.family_name}": not self.family.streams,
            "`select`": self.options[SELECT] is not None,
            f"covariance={self.covariance.name}": not self.covariance.streams,
            **{f"{call.function}()": not transform_of(call).streams for call in calls},
        }
        return next((name for name, present in obstacles.items() if present), None)


def specify(
    formula: Formula,
    columns: Sequence[str],
    method: Method,
    field: str = "formula",
    found: Callable[[str], str | None] = str,
) -> Specification:
    """Expand a formula. `.` stands for those of the `columns` that are not the target and have no role.

    Where a table lets a name be spelt in several ways, `found` gives the one that it stands for.
    """
    targets = {found(column.name) for column in columns_of(formula.target)}
    taken = targets | set(map(found, method.columns))
    specification = expand(formula, [name for name in columns if found(name) not in taken])
    for use in column_uses(specification.variables):
        if use.lag == 0 and {found(use.name)} == targets:
            detail = f"{quoted(use.name)} is the target, so it cannot also predict itself."
            raise invalid("invalid_formula", detail, field=field, column=use.name)
    return specification
