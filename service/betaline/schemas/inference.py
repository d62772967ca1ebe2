"""The Open Inference Protocol. Its clients add fields of their own, so unknown ones are ignored here."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from betaline.schemas.common import ColumnName, Reply
from betaline.schemas.predictions import Threshold

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
_Size = Annotated[int, Field(ge=0, lt=2**63)]
_Cells = Annotated[Any, PlainValidator(lambda value: value), WithJsonSchema({"type": "array", "items": {}})]


class _Open(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class InputParameters(_Open):
    binary_data_size: _Size | None = None


class InputTensor(_Open):
    name: ColumnName
    shape: list[_Size] = Field(max_length=8)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: _Cells = None


class OutputParameters(_Open):
    binary_data: bool | None = None
    classification: Literal[0] = Field(0, description="Triton's classification extension is not offered.")


class RequestedOutput(_Open):
    name: ColumnName
    parameters: OutputParameters | None = None


class InferenceParameters(_Open):
    binary_data_output: bool = False
    threshold: Threshold | None = None


class InferenceRequest(_Open):
    id: str | None = Field(None, max_length=1000)
    parameters: InferenceParameters | None = None
    inputs: list[InputTensor] = Field(
        min_length=1, description="One a column, or one matrix in the order of the model's."
    )
    outputs: list[RequestedOutput] | None = Field(None, max_length=10)


class TensorMetadata(Reply):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: dict[str, str | int] | None = None
    data: list[Any] | None = None


class InferenceReply(Reply):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] = Field(description="`classes` and `warnings`, where there are any, as JSON text.")
    outputs: list[OutputTensor]


class ModelMetadata(Reply):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Reply):
    name: str
    version: str
    extensions: list[str]


class Live(Reply):
    live: bool


class Ready(Live):
    ready: bool


class ModelReady(Reply):
    name: str
    ready: bool


class InferenceError(Reply):
    error: str
