"""Score an exported model in this process, with the code that the service runs."""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Unpack

import numpy as np

from betaline.api.requests.payloads import Payload, validated
from betaline.api.responses.problems import problem_document
from betaline.client.arrow_answers import ArrowDocument
from betaline.client.generated.fields import PredictRows
from betaline.client.generated.replies import PredictReply
from betaline.client.plain_values import as_json
from betaline.client.problems import CallSite, ServiceError
from betaline.client.routes import Portable, portable, prediction
from betaline.client.uploads import File, Table
from betaline.datasets.sources import SentSources
from betaline.errors import BetalineError, invalid
from betaline.operations.documents import model_from
from betaline.operations.models.importing import document_to_import
from betaline.operations.predictions.predict import prediction_options, score_table
from betaline.schemas.common import Upload
from betaline.schemas.documents import ModelDocument, importable_schema
from betaline.schemas.predictions import PredictRequest
from betaline.tables.context import ReadLimits


class LoadedModel:
    """A model that needs no server. Threads may share one."""

    def __init__(self, document: ModelDocument) -> None:
        self.name = document.name
        self.family = document.family
        self.formula = document.formula
        self._model = model_from(document)

    def __repr__(self) -> str:
        return f"LoadedModel({self.name!r}, {self.family!r}, {self.formula!r})"

    def predict(self, data: Table, **fields: Unpack[PredictRows]) -> PredictReply:
        """As `Client.predict`, with the same fields, result, warnings and errors."""
        call = prediction(self.name, data, fields)
        with _as_service_errors(), ExitStack() as files, np.errstate(all="ignore"):
            items = [(name, _received(value, files)) for name, value in call.form()]
            request = Payload((), "multipart/form-data", 0, ReadLimits(), items=items).parse(PredictRequest)
            prediction_options(request).check(self._model)
            with SentSources(ReadLimits(), request, self._model.recipe.na_values) as sources:
                scored = score_table(self._model, sources.table("data"), request)
            document = ArrowDocument.read(scored.answer(self.name, sources).encoded_table("arrow"))
        CallSite.of_caller().warn(document["warnings"])
        return call.operation.reply(document)


def load(source: Portable) -> LoadedModel:
    """`source` is the path of an exported model, or anything else that `Client.import_model` takes."""
    given = portable(source)
    content = given if isinstance(given, bytes) else as_json(given).encode()
    with _as_service_errors():
        try:
            fields = json.loads(content)
        except ValueError as error:
            detail = f"This is not an exported model, which is JSON: {error}. A store's own files cannot be loaded."
            raise invalid("malformed_json", detail) from error
        if not isinstance(fields, dict):
            raise invalid("invalid_request", "An exported model is a JSON object.")
        if "data_kept" in fields:
            raise invalid("invalid_request", "This only describes a model. Load what `Client.export_model` gives.")
        return LoadedModel(document_to_import(validated(importable_schema(fields), fields)))


def _received(value: str | File, files: ExitStack) -> str | Upload:
    if isinstance(value, str):
        return value
    content = value.content
    return Upload(
        files.enter_context(content.open("rb")) if isinstance(content, Path) else io.BytesIO(content), value.name
    )


@contextmanager
def _as_service_errors() -> Iterator[None]:
    try:
        yield
    except BetalineError as error:
        raise ServiceError.of_problem(problem_document(error)) from None
