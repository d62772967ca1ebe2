"""Store a model. Its files are whole and synced before the registry names them."""

from sqlalchemy import Connection

from betaline.datasets.keeping import NOT_KEPT, KeptRows
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError, invalid
from betaline.operations.documents import model_from
from betaline.operations.jobs import Ticket
from betaline.operations.services import Services, StoredModel
from betaline.schemas.documents import ModelDocument
from betaline.store.artifacts import dump_artifact
from betaline.store.registry import SHARED_FILES, NewVersion, Version


def save(
    services: Services,
    document: ModelDocument,
    model: Model,
    action: str,
    kept: KeptRows = NOT_KEPT,
    idempotency: tuple[str | None, str | None] = (None, None),
    ticket: Ticket | None = None,
) -> tuple[StoredModel, bool]:
    """The stored model, and whether it is an earlier one that has the same idempotency key and fingerprint."""

    def end_job(connection: Connection, version: Version) -> None:
        if ticket is not None:
            ticket.succeed(connection, {"model": version.ref})

    _check_reads_back(document)
    store = services.store
    key = store.new_key("artifacts", "joblib")
    with store.staging(key):
        content, sha256 = dump_artifact(document.model_dump())
        with store.files.writing(key) as path:
            path.write_bytes(content)
        summary = document.model_dump(include={"family", "formula", "description", "tags"})
        if kept.shared_files:
            summary[SHARED_FILES] = kept.shared_files
        version = store.registry.add(
            NewVersion(document.name, summary, key, sha256, kept.key, *idempotency), action, end_job
        )
    if version.artifact_key == key:
        return StoredModel(version, document, model), False
    store.files.delete(key, kept.key)
    return services.open(version), True


def _check_reads_back(document: ModelDocument) -> None:
    """A document spells out what its formula abbreviated, and so can pass a limit that the formula kept."""
    try:
        model_from(document)
    except InvalidInputError as error:
        raise invalid("invalid_model", f"The model was not stored, as it could not be read back. {error}") from None
