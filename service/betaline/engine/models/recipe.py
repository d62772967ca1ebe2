"""What a fit was asked for: the family, the terms, the other columns and the options."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from betaline.engine.data.frame import ColumnNeeds, Label
from betaline.engine.data.timeline import Ordering
from betaline.engine.families import Family, families, family_named
from betaline.engine.fitting.glm_options import FIRTH
from betaline.engine.fitting.options import (
    BOUNDS,
    COVARIANCE,
    MULTICLASS,
    PENALTY,
    SELECT,
    WEIGHTS_KIND,
    bounds_of,
    covariance_of,
)
from betaline.engine.formula.grammar import parse_variable
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.syntax import Formula, FunctionCall, Symbol, Variable, columns_of, source_of
from betaline.engine.formula.terms import Specification, expand
from betaline.engine.formula.transforms import transform_of
from betaline.engine.formula.variables import calls_in, column_uses, is_plain, lags_in
from betaline.engine.glm.covariances import Covariance
from betaline.engine.glm.covariances.cluster import clusters_in
from betaline.engine.glm.covariances.newey_west import HAC_LAGS
from betaline.engine.options import Option, Options, inapplicable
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
    """All of a recipe but its formula. `na_values` meant missing to the fit, and so do in any rows that it reads.

    `where` chose the training rows, and has no say in any others. Each combination of values in the columns `by`
    gets a fit of its own.
    """

    family_name: str
    options: Options = field(default_factory=Options)
    roles: Roles = field(default_factory=Roles)
    positive_class: Label | None = None
    missing: Literal["drop", "error"] = "drop"
    na_values: tuple[str, ...] = ()
    where: RowFilter | None = None
    ordering: Ordering = field(default_factory=Ordering, kw_only=True)
    in_fold: bool = field(default=False, kw_only=True)  # a fold may lack a level or a band that has bounds
    by: tuple[str, ...] = field(default=(), kw_only=True)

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
        where: str | None = None,
        time: str | None = None,
        panel: str | Sequence[str] | None = None,
        by: str | Sequence[str] | None = None,
        **options: Any,
    ) -> "Method":
        """With the family's defaults, from arguments named as the fields of a request. Refuses what does not apply."""
        chosen = None if where is None else RowFilter.parse(where)
        roles = Roles(weights, exposure, offset)
        method = cls(family, family_named(family).options_with(options), roles, positive_class, missing, where=chosen)
        beside = asdict(roles) | {"positive_class": positive_class}
        columns = tuple(dict.fromkeys([by] if isinstance(by, str) else by or ()))
        # Under `by`, the lags are those of the average, whatever the family and its covariance.
        checked = method.family.options_with(options | {HAC_LAGS.name: None}) if columns else method.options
        method.family.check(checked, [name for name, value in beside.items() if value is not None])
        if method.has_sampling_weights and weights is None:
            raise inapplicable(WEIGHTS_KIND.name, "needs a column of `weights`")
        select, firth = method.options[SELECT], method.options[FIRTH]
        if bounds_of(method.options) and (select or firth):
            raise inapplicable(BOUNDS.name, "cannot be combined with `select` or `firth`")
        return replace(method, ordering=Ordering.of(time, panel), by=columns)

    @property
    def family(self) -> Family:
        return family_named(self.family_name)

    @property
    def fitted_quantile(self) -> float | None:
        """The quantile of the target that is predicted; None where that is its mean, or a class."""
        return None if self.family.fitted_quantile is None else self.family.fitted_quantile(self.options)

    @property
    def has_sampling_weights(self) -> bool:
        return self.options[WEIGHTS_KIND] == "sampling"

    @property
    def covariance(self) -> Covariance:
        return covariance_of(self.options)

    @property
    def clusters(self) -> tuple[str, ...]:
        """The columns of labels whose rows are related, for the covariance or only for the folds."""
        return tuple(dict.fromkeys((*self.covariance.groups, *clusters_in(self.options))))

    @property
    def groupings(self) -> list[tuple[str, ...]]:
        """Each way in which the rows come in groups, as the columns that together name a group."""
        ways = [self.ordering.panel or (), *((name,) for name in self.clusters)]
        return [columns for columns in dict.fromkeys(ways) if columns]

    @property
    def columns(self) -> list[str]:
        """Those that it names, and which `.` in a formula therefore skips."""
        return [*self.roles.columns, *self.clusters, *self.ordering.columns, *self.by]


@dataclass(frozen=True, kw_only=True)
class Recipe(Method):
    """The column of weights is divided by `weight_unit`. While sampling weights are fitted, that is their mean."""

    specification: Specification
    weight_unit: float = 1.0

    @classmethod
    def combining(cls, method: Method, specification: Specification) -> "Recipe":
        """`offset(z)` and `offset(log(n))` are other spellings of `offset` and `exposure`, and become those."""
        roles = method.roles
        computed = []
        for offset in specification.offsets:
            method.family.check(method.options, ["offset"])
            role, column = _as_role(offset)
            if role not in method.family.roles:
                computed.append(offset)
            elif getattr(roles, role) == column:
                detail = f"{quoted(column)} is in offset() and in the field `{role}`, so it would count twice."
                raise invalid("invalid_formula", detail, field=role, column=column)
            elif getattr(roles, role) is None:
                roles = replace(roles, **{role: column})
            else:
                computed.append(offset)
        specification = replace(specification, offsets=tuple(computed), by=categories_of(method.by))
        recipe = cls(**vars(replace(method, roles=roles)), specification=specification)
        recipe._check_trials()
        recipe._check_by()
        recipe.check_credibility()
        if specification.absorbed and not method.family.absorbs:
            detail = (
                f"The family {method.family_name} cannot absorb the effects after a bar, as ols and poisson can. "
                "For an intercept in each group write C(g), and for 'or' write I(a > 1 | b > 1)."
            )
            raise invalid("invalid_formula", detail, field="formula")
        for name, value in {"penalty": method.options[PENALTY], "select": method.options[SELECT]}.items():
            if specification.absorbed and value:
                raise inapplicable(name, "cannot be used with absorbed effects. Write C(g) among the terms")
        if specification.absorbed and bounds_of(method.options) and not method.family.glm(method.options).quadratic:
            raise inapplicable(BOUNDS.name, "can be used with absorbed effects only in ols. Write C(g) among the terms")
        return recipe

    def check_credibility(self) -> None:
        """REML needs one plain likelihood, and gives the errors itself."""
        if not self.specification.credibility:
            return
        group = self.specification.credibility[0].text
        if not self.family.takes_credibility:
            takers = ", ".join(name for name, family in families().items() if family.takes_credibility)
            detail = f"Credibility, as in {group}, needs one of the families {takers}."
            raise invalid("invalid_formula", detail, field="formula")
        if self.specification.absorbed:
            detail = f"{group} cannot be fitted beside absorbed effects. Write those as categories, such as C(year)."
            raise invalid("invalid_formula", detail, field="formula")
        if self.has_sampling_weights:
            reason = f"must be `counts` with {group}, since a level's weights say how far it is believed"
            raise inapplicable(WEIGHTS_KIND.name, reason)
        excluded: list[Option[Any]] = [PENALTY, SELECT, FIRTH, MULTICLASS, COVARIANCE, BOUNDS]
        for option in excluded:
            if self.options[option] != option.default:
                reason = f"cannot be combined with {group}, whose effects and errors come from the plain likelihood"
                raise inapplicable(option.name, reason)

    def _check_by(self) -> None:
        """Every group's fit has the same terms, and nothing but their coefficients."""
        specification = self.specification
        if not self.by:
            return
        if specification.absorbed or specification.credibility:
            raise inapplicable("by", "cannot be combined with absorbed effects or credibility. Write C(g) as a term")
        if self.options[SELECT] is not None:
            raise inapplicable("select", "cannot be combined with `by`, whose groups all have the same terms")
        if targets := {column.name for column in columns_of(specification.target)}.intersection(self.by):
            raise inapplicable("by", f"cannot hold the target {quoted(min(targets))}")

    def _check_trials(self) -> None:
        if not self.counts_trials:
            return
        target = quoted(source_of(self.specification.target))
        if self.family.target != "classes_or_shares":
            detail = f"{target} counts events and non-events, so it needs the family logistic."
            raise invalid("invalid_formula", detail, field="formula")
        if self.roles.weights is not None:
            raise inapplicable("weights", f"needs another target, as the counts in {target} are the weights")
        if self.positive_class not in (None, 1):
            raise inapplicable("positive_class", f"needs labels. In {target}, the events come first")

    @property
    def counts_trials(self) -> bool:
        """Whether the target gives each row's weight, as `cbind(events, others)` does."""
        target = self.specification.target
        return isinstance(target, FunctionCall) and transform_of(target).tags.counts_trials

    @property
    def has_offset(self) -> bool:
        return bool(self.roles.offsets or self.specification.offsets)

    @property
    def takes_lags(self) -> bool:
        conditions = [] if self.where is None else [self.where.condition]
        return bool(lags_in([*self.specification.right_side, *conditions]))

    @property
    def follows_order(self) -> bool:
        """Whether the order of the rows bears on the estimates or their errors."""
        return self.takes_lags or self.covariance.follows_order

    @property
    def method(self) -> Method:
        return Method(**{each.name: getattr(self, each.name) for each in fields(Method)})

    @property
    def needs(self) -> ColumnNeeds:
        """How the columns of the training rows are to be read."""
        needs = ColumnNeeds()
        self.add_target(needs, labelled={"number": False, "number_or_classes": None}.get(self.family.target, True))
        for use in column_uses(self.specification.right_side):
            needs.add(use.name, use.type)
        for name in self.clusters:
            needs.add(name, "category")
        needs.add_ordering(self.ordering)
        if self.where is not None:
            self.where.add_needs(needs)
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
        conditions = [] if self.where is None else [self.where.condition]
        calls = calls_in([self.specification.target, *self.specification.right_side, *conditions])
        obstacles = {
            f"the family {self.family_name}": not self.family.streams,
            "credibility": bool(self.specification.credibility),
            "`select`": self.options[SELECT] is not None,
            f"covariance={self.covariance.name}": not self.covariance.streams,
            **{f"{call.function}()": not transform_of(call).tags.streams for call in calls},
        }
        return next((name for name, present in obstacles.items() if present), None)


def categories_of(columns: Sequence[str]) -> tuple[Variable, ...]:
    return tuple(parse_variable(f"C({source_of(Symbol(name))})") for name in columns)


def _as_role(offset: FunctionCall) -> tuple[str, str]:
    """The role that this offset spells, and its column; empty if it is more than that."""
    match offset:
        case FunctionCall("I", (Symbol(name),)):
            return "offset", name
        case FunctionCall("log", (Symbol(name),), (None,)):
            return "exposure", name
    return "", ""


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
    beside = [*formula.offsets, *formula.credibility, *(category for effect in formula.absorbed for category in effect)]
    taken |= {found(column.name) for variable in beside for column in columns_of(variable)}
    specification = expand(formula, [name for name in columns if found(name) not in taken])
    for use in column_uses(specification.right_side):
        if use.lag == 0 and {found(use.name)} == targets:
            detail = f"{quoted(use.name)} is the target, so it cannot also predict itself."
            raise invalid("invalid_formula", detail, field=field, column=use.name)
    return specification
