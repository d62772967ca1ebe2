"""Store a model. Its files are whole and synced before the registry names them."""

from betaline.engine.design.frame import Frame
from betaline.engine.model import Model
from betaline.operations.frames import frame_table
from betaline.operations.services import Services, StoredModel
from betaline.schemas.documents import ModelDocument
from betaline.store.artifacts import dump_artifact
from betaline.store.registry import NewVersion


def save(
    services: Services,
    document: ModelDocument,
    model: Model,
    frame: Frame | None = None,
    idempotency_key: str | None = None,
    fingerprint: str | None = None,
) -> tuple[StoredModel, bool]:
    """The stored model, and whether it is an earlier one that has the same idempotency key."""
    files = services.store.files
    content, sha256 = dump_artifact(document.model_dump())
    summary = document.model_dump(include={"family", "formula", "description", "tags"})
    data_key = None if frame is None else files.new_key("training")
    new = NewVersion(document.name, summary, files.new_key("artifacts"), sha256, data_key, idempotency_key, fingerprint)
    try:
        with files.writing(new.artifact_key) as path:
            path.write_bytes(content)
        if frame is not None and data_key is not None:
            with files.writing(data_key) as path:
                frame_table(frame).write_parquet(path)
        version = services.store.registry.add(new)
    except Exception:
        files.delete(new.artifact_key, data_key)
        raise
    if version.artifact_key == new.artifact_key:
        return StoredModel(version, document, model), False
    files.delete(new.artifact_key, data_key)
    return services.open(version), True
