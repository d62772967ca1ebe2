"""The stored rows that a person can choose for a report or a comparison, and comparisons on those rows."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from betaline.datasets.kept import Kept
from betaline.datasets.rows import open_rows
from betaline.engine.data.frame import ColumnNeeds
from betaline.engine.diagnostics.comparison import check_comparable
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.compare import compare_models
from betaline.operations.services import Services, StoredModel
from betaline.schemas.monitoring import ComparisonRequest
from betaline.tables.table import folded

_MOST_DATASETS = 30


@dataclass(frozen=True)
class RowChoices:
    """Rows need `columns`. `fitted_to` names the datasets that the models came from, and `kept` lists versions."""

    refs: list[str]
    columns: list[str]
    datasets: list[str]
    has_more_datasets: bool
    fitted_to: set[str]
    kept: list[str]


def rows_for_report(services: Services, ref: str) -> RowChoices:
    return _choices(services, [services.load(ref)])


def rows_for_comparison(services: Services, champion: str, challenger: str) -> RowChoices:
    stored = [services.load(champion), services.load(challenger)]
    check_comparable(stored[0].model, stored[1].model)
    return _choices(services, stored)


def _choices(services: Services, stored: Sequence[StoredModel]) -> RowChoices:
    columns = {folded(name): name for each in stored for name in _required_columns(each.model)}

    def suit(names: Iterable[str]) -> bool:
        return columns.keys() <= set(map(folded, names))

    datasets = services.store.listings.datasets_whose_columns(suit, _MOST_DATASETS + 1)
    kept = [each.version.ref for each in stored if each.version.data_key and suit(each.model.recipe.needs.types)]
    return RowChoices(
        refs=[each.version.ref for each in stored],
        columns=list(columns.values()),
        datasets=datasets[:_MOST_DATASETS],
        has_more_datasets=len(datasets) > _MOST_DATASETS,
        fitted_to={each.document.source.dataset for each in stored if each.document.source},
        kept=list(dict.fromkeys(kept)),
    )


def _required_columns(model: Model) -> list[str]:
    """The target, weights and offsets, and the inputs that it has no answer without."""
    outcome = ColumnNeeds()
    model.recipe.add_target(outcome, labelled=None)
    return [*outcome.types, *(name for name in model.needs.types if name not in model.optional_inputs)]


def compare_on_any_rows(services: Services, request: ComparisonRequest) -> Answer:
    try:
        return compare_models(services, request)
    except InvalidInputError as error:
        if error.code != "training_rows":
            raise
    return compare_models(services, request.model_copy(update={"include_training": True}))


def compare_on_kept_rows(services: Services, request: ComparisonRequest) -> Answer:
    """Compare two models on the kept rows of the version that `data` names."""
    keeper = services.load(request.data)
    # Closed without being told of an error, since `open_rows` would put any down to damaged rows.
    with closing(ExitStack()) as stack:
        table = stack.enter_context(open_rows(services, Kept(keeper, "Compare on a dataset or a file instead."))).table
        fields = {"data": table, "where": keeper.document.where, "include_training": True}
        return compare_models(services, request.model_copy(update=fields))
