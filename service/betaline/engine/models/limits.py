"""What a fit may ask of the machine, checked before any of it is allocated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from betaline.engine.data.memory import block_rows
from betaline.engine.fitting import credibility
from betaline.engine.fitting.decomposition import MAX_UNPENALISED
from betaline.engine.fitting.options import FOLDS, MULTICLASS, PENALTY
from betaline.engine.formula.design import ColumnPlan
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import SparseTransform
from betaline.engine.models.recipe import Recipe
from betaline.engine.solvers.penalized import LARGEST_HESSIAN
from betaline.errors import invalid, over_limit, quoted
from betaline.runtime.allowance import reserve_memory

_ABSORBED_LEVELS = 20


@dataclass(frozen=True)
class Limits:
    """The bounds on a fit's size. Each has the name of the setting that gives it."""

    max_design_columns: float = inf
    max_levels: float = inf
    max_classes: float = inf
    max_memory_bytes: float = inf

    def check_classes(self, target: str, count: int) -> None:
        if count > self.max_classes:
            detail = f"The target {quoted(target)} has over {self.max_classes} classes (BETALINE_MAX_CLASSES)."
            raise invalid("too_many_classes", f"{detail} Is it a quantity?", column=target)

    def check_levels(self, column: str, count: int, terms: Specification | None = None) -> None:
        """A column that is only absorbed, or only in `by`, makes no design columns, so it may have many more."""
        if count <= self.max_levels:
            return
        is_absorbed = terms is not None and column not in replace(terms, absorbed=(), by=()).columns
        times = _ABSORBED_LEVELS if is_absorbed else 1
        if count > times * self.max_levels:
            setting = f"{times} times BETALINE_MAX_LEVELS" if is_absorbed else "BETALINE_MAX_LEVELS"
            detail = f"{quoted(column)} has over {times * self.max_levels} levels ({setting})."
            raise invalid(
                "too_many_levels", f"{detail} If it is an identifier, remove it with `- name`.", column=column
            )

    def check_encoding(self, encoding: Encoding) -> None:
        for column in encoding.inputs:
            self.check_levels(column.name, len(column.levels or ()), encoding.specification)
        credibility.check_levels(encoding.credibility)
        if encoding.width > self.max_design_columns:
            widest = max(encoding.terms, key=lambda term: term.width)
            detail = f"The design has over {self.max_design_columns} columns (BETALINE_MAX_DESIGN_COLUMNS)"
            raise invalid(
                "too_many_columns", f"{detail}, {widest.width} of them from {quoted(widest.label)}.", field="formula"
            )

    def check_memory(self, needed: int, purpose: str = "fit") -> None:
        if needed > self.max_memory_bytes:
            advice = "Use fewer terms or rows. The core families stream a stored dataset of any length."
            what = f"The fit would need about {needed} bytes of memory"
            raise over_limit("fit_too_large", what, self.max_memory_bytes, "max_memory_bytes", advice)
        reserve_memory(purpose, needed)


def fit_bytes(
    recipe: Recipe, plan: ColumnPlan, classes: int, rows: int, rows_held: int, group_counts: Sequence[int]
) -> int:
    """A generous estimate: vectors for each row, a few blocks, and either several Hessians or the whole design.

    `rows_held` of the `rows` are in memory at once. `group_counts` count the labels in each column of groups.
    """
    options = recipe.options
    family = recipe.family
    dense = len(plan.dense_at)
    outputs = classes if classes > 2 else 1
    coefficients = plan.encoding.width * (1 if options[MULTICLASS] else outputs)
    largest = LARGEST_HESSIAN if options[PENALTY] else MAX_UNPENALISED
    has_hessian = family.cells_per_row is None and coefficients <= largest
    keeps_design = family.cells_per_row is not None or (bool(options[PENALTY]) and not has_hessian)
    copies = options[FOLDS] if options[PENALTY] == "cv" else 1
    sparse = sum(30 if isinstance(term.parts[0].transform, SparseTransform) else 2 for term in plan.sparse_terms)
    held = sum(part.transform.values_held for part in plan.parts)
    designs = 1 + copies if options[PENALTY] == "cv" and plan.encoding.taught_by_target else 1
    per_row = designs * held + (8 if family.streams else 24) + copies * (sparse + dense * keeps_design)
    per_block_row = 4 * dense + 8 * outputs + (family.cells_per_row(options) if family.cells_per_row else 0)
    sums = (8 + 2 * copies) * coefficients**2 if has_hessian else 50 * coefficients
    sums += recipe.covariance.cells_held(rows, coefficients, group_counts)
    sums += credibility.cells_held(plan.encoding.credibility, rows, dense, plan.encoding.width)
    return 8 * (rows_held * per_row + min(rows_held, block_rows(dense)) * per_block_row + sums)
