"""The audit trail."""

from typing import Any

from pydantic import Field

from betaline.schemas.common import Paging, Reply


class AuditQuery(Paging):
    name: str | None = Field(None, max_length=200, description="Only the changes to this model or dataset.")


class Change(Reply):
    id: int
    at: str
    action: str = Field(
        description="model.fit, model.import, model.combine, "
        "model.delete, alias.set, alias.delete, dataset.put, dataset.rows, "
        "dataset.delete, recording.set, outcomes.add or served.delete."
    )
    name: str
    detail: dict[str, Any]
    actor: str | None = Field(description="The key's place in BETALINE_API_KEYS, such as `key-2`.")
    request_id: str | None
