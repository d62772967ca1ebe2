"""Comparisons on training rows. A page has no field to ask for those, so it shows their figures with no verdict."""

from contextlib import ExitStack, closing

from betaline.datasets.kept_rows import kept_table
from betaline.errors import InvalidInputError
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.compare import compare_models
from betaline.operations.services import Services
from betaline.schemas.monitoring import ComparisonRequest


def compare_on_any_rows(services: Services, request: ComparisonRequest) -> Answer:
    try:
        return compare_models(services, request)
    except InvalidInputError as error:
        if error.code != "training_rows":
            raise
    return compare_models(services, request.model_copy(update={"include_training": True}))


def compare_on_kept_rows(services: Services, request: ComparisonRequest) -> Answer:
    """Here `data` is the version whose rows they are."""
    keeper = services.load(request.data)
    # Closed without being told of an error, since `kept_table` would put any down to damaged rows.
    with closing(ExitStack()) as stack:
        table = stack.enter_context(kept_table(services, keeper, "Compare on a dataset or a file instead."))
        fields = {"data": table, "where": keeper.document.where, "include_training": True}
        return compare_models(services, request.model_copy(update=fields))
