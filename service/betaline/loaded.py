"""Score an exported model in this process, with the code that the service runs."""

import io
import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import orjson
import pyarrow as pa

from betaline.api.requests.payloads import Payload, validated
from betaline.api.responses.problems import problem_document
from betaline.caching import cached_property
from betaline.client.arrow_answers import ArrowDocument
from betaline.client.calls import field_text
from betaline.client.frames import is_plain, is_short
from betaline.client.generated.fields import PredictRows
from betaline.client.generated.replies import PredictReply
from betaline.client.plain_values import as_json, plain
from betaline.client.problems import CallSite, ServiceError
from betaline.client.routes import Portable, portable, prediction
from betaline.client.uploads import File, Table
from betaline.datasets.sources import SentSources
from betaline.engine.models.scoring import Scorer
from betaline.errors import BetalineError, invalid
from betaline.operations.documents import model_from
from betaline.operations.models.importing import document_to_import
from betaline.operations.predictions.plans import RequestPlan, remembered
from betaline.operations.predictions.scored import Scored
from betaline.schemas.common import Upload
from betaline.schemas.documents import ModelDocument, importable_schema
from betaline.schemas.predictions import PredictRequest
from betaline.tables.context import ReadLimits
from betaline.tables.writing import encode_json

_MOST_LISTED_ROWS = 100


class LoadedModel:
    """A model that needs no server. Threads may share one."""

    def __init__(self, document: ModelDocument) -> None:
        self.name = document.name
        self.family = document.family
        self.formula = document.formula
        self._scorer = Scorer(model_from(document))
        self._plans: dict[Hashable, Any] = {}

    def __repr__(self) -> str:
        return f"LoadedModel({self.name!r}, {self.family!r}, {self.formula!r})"

    def predict(self, data: Table, **fields: Unpack[PredictRows]) -> PredictReply:
        """As `Client.predict`, with the same fields, result, warnings and errors."""
        try:
            scored = self._score_records(data, fields)
            reply = self._predict_table(data, fields) if scored is None else PredictReply(_Document(scored, self.name))
        except BetalineError as error:
            raise ServiceError.of_problem(problem_document(error)) from None
        if cautions := reply._document["warnings"]:
            CallSite.of_caller().warn(cautions)
        return reply

    def _score_records(self, data: Any, fields: Mapping[str, Any]) -> Scored | None:
        """A few records need not be written out and read again. None for any other table."""
        records = data if type(data) is list else [data]
        if not (0 < len(records) <= _MOST_LISTED_ROWS and type(records[0]) is dict):
            return None
        plan = self._plan(fields)
        rows = plan.reader.read(data) if len(records) == 1 else None
        if rows is None and is_plain(data) and is_short(data):
            with suppress(TypeError):  # which `_predict_table` words
                rows = plan.reader.read(plain(data))
        return None if rows is None or rows.frame.rows > _MOST_LISTED_ROWS else plan.score_plain(rows)

    def _predict_table(self, data: Table, fields: Mapping[str, Any]) -> PredictReply:
        call = prediction(self.name, data, fields)
        with ExitStack() as files, np.errstate(all="ignore"):
            request = _request([(name, _received(value, files)) for name, value in call.form()])
            plan = self._plan(fields, request)
            with SentSources(ReadLimits(), request, plan.model.recipe.na_values) as sources:
                scored = plan.score_table(sources.table("data"))
            scored.earlier, scored.readings = sources.notices, sources.readings
            return call.operation.reply(_as_arrow(scored, self.name))

    def _plan(self, fields: Mapping[str, Any], request: PredictRequest | None = None) -> RequestPlan:
        options = tuple([(name, field_text(name, value)) for name, value in fields.items() if value is not None])
        return remembered(
            self._plans,
            options,
            lambda: RequestPlan(self._scorer, request or _request([("data", "{}"), *options]), ReadLimits()),
        )


def _request(form: Sequence[tuple[str, str | Upload]]) -> PredictRequest:
    return Payload((), "multipart/form-data", 0, ReadLimits(), items=form).parse(PredictRequest)


def _as_arrow(scored: Scored, name: str) -> ArrowDocument:
    return ArrowDocument.read(scored.answer(name).encoded_table("arrow"))


class _Document(dict[str, Any]):
    """The answer as JSON has it. Like an `ArrowDocument`, it has a table too, but makes that only if asked."""

    def __init__(self, scored: Scored, name: str) -> None:
        super().__init__(orjson.loads(encode_json(scored.document(name))))
        self._scored = scored

    @cached_property
    def _arrow(self) -> ArrowDocument:
        return _as_arrow(self._scored, self["model"])

    @property
    def layout(self) -> dict[str, Any]:
        return self._arrow.layout

    @property
    def table(self) -> pa.Table:
        return self._arrow.table

    def columns_of(self, name: str) -> pa.Table:
        return self._arrow.columns_of(name)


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
        files.enter_context(content.open("rb")) if isinstance(content, Path) else io.BytesIO(bytes(content)), value.name
    )


@contextmanager
def _as_service_errors() -> Iterator[None]:
    try:
        yield
    except BetalineError as error:
        raise ServiceError.of_problem(problem_document(error)) from None
