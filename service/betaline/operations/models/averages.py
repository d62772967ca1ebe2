"""Training averages for a model that was stored without them: they are taken from its kept rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from betaline.datasets.kept import Kept, kept_frame
from betaline.datasets.rows import open_rows
from betaline.engine.diagnostics.evaluation import lacks_smearing
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.averages import with_averages
from betaline.engine.models.predict import PredictionOptions
from betaline.errors import ConflictError
from betaline.operations.services import Services, StoredModel


def able_to_give(services: Services, stored: StoredModel, options: PredictionOptions) -> StoredModel:
    """The model, with any training average that `options` needs. Refuses what it cannot give."""
    options.check(stored.model)
    if (figure := options.lacking(stored.model)) is None:
        return stored
    ref = stored.version.ref
    try:
        return _with_kept_averages(services, stored)
    except ConflictError as error:
        detail = (
            f"{ref} was stored without its {figure}, and has no kept rows that can be read to take that from. "
            f"Send the training rows to POST /v1/models/{ref}/refit, and use the new version."
        )
        raise ConflictError(error.code, detail) from error


def load_to_evaluate(services: Services, ref: str) -> StoredModel:
    """The model, with the smearing factor that its lift needs if that can be had."""
    stored = services.load(ref)
    with suppress(ConflictError):
        return _with_kept_averages(services, stored) if lacks_smearing(stored.model) else stored
    return stored


@np.errstate(all="ignore")
def _with_kept_averages(services: Services, stored: StoredModel) -> StoredModel:
    model = stored.model
    if not stored.with_averages:
        with open_rows(services, Kept(stored, "Refit it.")) as kept:
            frame = kept_frame(kept.table, model, with_target=True)
        stored.with_averages.append(with_averages(model, Sample.of(model, frame).source))
    return replace(stored, model=stored.with_averages[0])
