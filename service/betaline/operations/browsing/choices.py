"""The stored rows that a person can choose for a report, a comparison or drift, and comparisons on those rows."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from betaline.datasets.kept import Kept
from betaline.datasets.rows import open_rows
from betaline.engine.data.frame import ColumnNeeds
from betaline.engine.diagnostics.comparison import check_comparable
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError, NotFoundError
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.compare import compare_models
from betaline.operations.diagnostics.row_names import name_rows, name_training_rows
from betaline.operations.services import Services, StoredModel
from betaline.schemas.monitoring import ComparisonRequest
from betaline.store.catalog import Part, dataset_sha256
from betaline.store.served import SERVED
from betaline.tables.table import folded

KEPT = "kept:"  # before a version, it stands for that version's training rows

_MOST_DATASETS = 30
_ALL_TRAINING = "used in training"
_SOME_TRAINING = "partly used in training"


@dataclass(frozen=True)
class Choice:
    """`data` is what a form sends for these rows. `badge` tells whether a model was fitted to them."""

    data: str
    name: str
    badge: str = ""


@dataclass(frozen=True)
class RowChoices:
    """Rows need `columns` to serve the versions in `refs`."""

    refs: list[str]
    columns: list[str]
    stored: list[Choice]
    has_more_datasets: bool

    @property
    def options(self) -> dict[str, str]:
        return {each.data: f"{each.name} ({each.badge})" if each.badge else each.name for each in self.stored}


def rows_for_report(services: Services, stored: StoredModel) -> RowChoices:
    return _choices(services, [stored], with_target=True)


def rows_for_drift(services: Services, stored: StoredModel) -> RowChoices:
    return _choices(services, [stored], with_target=False)


def rows_for_comparison(services: Services, champion: str, challenger: str) -> RowChoices:
    stored = [services.load(champion), services.load(challenger)]
    check_comparable(stored[0].model, stored[1].model)
    return _choices(services, stored, with_target=True)


def _choices(services: Services, stored: Sequence[StoredModel], *, with_target: bool) -> RowChoices:
    columns = {folded(name): name for each in stored for name in _required_columns(each.model, with_target)}

    def suit(names: Iterable[str]) -> bool:
        return columns.keys() <= set(map(folded, names))

    datasets = services.store.listings.datasets_whose_columns(suit, _MOST_DATASETS + 1)
    choices = []
    for name in datasets[:_MOST_DATASETS]:
        with suppress(NotFoundError):  # deleted since it was listed
            choices.append(Choice(name, name_rows(name), _badge(services.store.catalog.get(name), stored)))
    for name in dict.fromkeys(each.version.name for each in stored if each.version.recording):
        choices.append(Choice(SERVED + name, name_rows(SERVED + name)))
    if with_target:
        kept = [each.version.ref for each in stored if each.version.data_key and suit(each.model.recipe.needs.types)]
        choices += [Choice(KEPT + ref, name_training_rows(ref), _ALL_TRAINING) for ref in dict.fromkeys(kept)]
    refs = [each.version.ref for each in stored]
    return RowChoices(refs, list(columns.values()), choices, len(datasets) > _MOST_DATASETS)


def _required_columns(model: Model, with_target: bool) -> list[str]:
    """Any target, weights and offsets, and every input. A file needs the column even of one that may be missing."""
    outcome = ColumnNeeds()
    if with_target:
        model.recipe.add_target(outcome, labelled=None)
    return [*outcome.types, *model.needs.types]


def _badge(parts: Sequence[Part], stored: Sequence[StoredModel]) -> str:
    """It goes by what a dataset holds now, since the rows under a name can be replaced, added to or copied."""
    sha256 = dataset_sha256(parts)
    origins = {part.origin for part in parts}
    badge = ""
    for each in stored:
        source, provenance, rows = each.document.source, each.document.provenance, each.model.rows
        is_same = source is not None and source.sha256 == sha256
        if is_same and rows and not (rows.filtered or rows.dropped):
            return _ALL_TRAINING
        if is_same or (provenance and any(part.origin in origins for part in provenance.parts)):
            badge = _SOME_TRAINING
    return badge


def compare_on_chosen_rows(services: Services, request: ComparisonRequest) -> Answer:
    """Training rows alone give figures with no verdict, where the API would refuse them."""
    if isinstance(request.data, str) and request.data.startswith(KEPT):
        return _compare_on_kept_rows(services, services.load(request.data.removeprefix(KEPT)), request)
    try:
        return compare_models(services, request)
    except InvalidInputError as error:
        if error.code != "training_rows":
            raise
    return compare_models(services, request.model_copy(update={"include_training": True}))


def _compare_on_kept_rows(services: Services, keeper: StoredModel, request: ComparisonRequest) -> Answer:
    filters = [each for each in (keeper.document.where, request.where) if each]
    where = " & ".join(f"({each})" for each in filters) if filters[1:] else next(iter(filters), None)
    # Closed without being told of an error, since `open_rows` would put any down to damaged rows.
    with closing(ExitStack()) as stack:
        table = stack.enter_context(open_rows(services, Kept(keeper, "Compare on a dataset or a file instead."))).table
        on_kept_rows = request.model_copy(update={"data": table, "where": where, "include_training": True})
        return compare_models(services, on_kept_rows, name_training_rows(keeper.version.ref, request.where))
