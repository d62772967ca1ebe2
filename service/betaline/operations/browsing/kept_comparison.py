"""Compare two models on the training rows that a version kept, for a store that has no dataset to do it on."""

from contextlib import ExitStack, closing

from betaline.errors import Notice
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.compare import compare_models
from betaline.operations.diagnostics.kept_rows import kept_table
from betaline.operations.services import Services
from betaline.schemas.monitoring import ComparisonRequest


def compare_on_kept_rows(services: Services, request: ComparisonRequest) -> Answer:
    """Here `data` is the version whose rows they are."""
    keeper = services.load(request.data)
    flattery = (
        f"These are the training rows of {keeper.version.ref}. A model looks better on rows that it was fitted to, "
        "and the more so the more terms it has. Compare on new rows before you promote one."
    )
    # Closed without being told of an error, since `kept_table` would put any down to damaged rows.
    with closing(ExitStack()) as stack:
        table = stack.enter_context(kept_table(services, keeper, "Compare on a dataset or a file instead."))
        table.context.notices.append(Notice("training_rows", flattery))
        return compare_models(services, request.model_copy(update={"data": table, "where": keeper.document.where}))
