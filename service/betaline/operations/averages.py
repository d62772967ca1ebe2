"""Training averages for a model that was stored without them: they are taken from its kept rows."""

from dataclasses import replace

import numpy as np

from betaline.engine.models.averages import with_averages
from betaline.engine.models.predict import Wanted
from betaline.errors import ConflictError
from betaline.operations.diagnostics.subject import examine
from betaline.operations.services import Services, StoredModel
from betaline.schemas.diagnostics import ReportOptions


@np.errstate(all="ignore")
def able_to_give(services: Services, stored: StoredModel, wanted: Wanted) -> StoredModel:
    """The model, with any training average that `wanted` needs. Refuses what it cannot give."""
    wanted.check(stored.model)
    if (figure := wanted.lacking(stored.model)) is None:
        return stored
    ref = stored.version.ref
    if not stored.with_averages:
        try:
            sample = examine(services, ref, ReportOptions()).sample
        except ConflictError as error:
            detail = (
                f"{ref} was stored without its {figure}, and has no kept rows that can be read to take that from. "
                f"Send the training rows to POST /v1/models/{ref}/refit, and use the new version."
            )
            raise ConflictError(error.code, detail) from error
        stored.with_averages.append(with_averages(stored.model, sample.source))
    return replace(stored, model=stored.with_averages[0])
