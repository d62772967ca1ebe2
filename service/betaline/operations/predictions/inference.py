"""The Open Inference Protocol, on top of ordinary predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from betaline.engine.data.frame import Label, level_name
from betaline.engine.models.model import Model
from betaline.errors import invalid, listing, quoted
from betaline.operations.predictions.plans import RequestPlan, remembered
from betaline.operations.predictions.predict import plan_for, predict
from betaline.operations.services import Services, StoredModel
from betaline.schemas.inference import InferenceParameters, InferenceRequest, InputTensor, RequestedOutput
from betaline.schemas.predictions import PredictRequest
from betaline.tables.formats.packing import PackedTable
from betaline.tables.formats.tensors import as_meant, binary_cells, binary_form, listed_cells, tensor_fault
from betaline.tables.table import folded


def _datatype(labels: Sequence[Label]) -> str:
    kinds = set(map(type, labels))
    if kinds == {int}:
        return "INT64" if all(abs(int(label)) < 2**63 for label in labels) else "BYTES"
    return "BOOL" if kinds == {bool} else "FP64" if kinds and kinds <= {int, float} else "BYTES"


def _outputs(model: Model) -> dict[str, tuple[str, list[int]]]:
    outputs = {"predictions": ("FP64" if model.classes is None else _datatype(model.classes.labels), [-1])}
    has_probabilities = model.predictor.has_probabilities
    return outputs | ({"probabilities": ("FP64", [-1, model.class_count])} if has_probabilities else {})


def model_metadata(services: Services, stored: StoredModel) -> dict[str, Any]:
    inputs = {
        column.name: ("FP64" if column.type == "number" else _datatype(column.levels or ()), [-1])
        for column in stored.model.encoding.inputs
    }

    def described(tensors: dict[str, tuple[str, list[int]]]) -> list[dict[str, Any]]:
        return [{"name": name, "datatype": datatype, "shape": shape} for name, (datatype, shape) in tensors.items()]

    return {
        "name": stored.version.name,
        "versions": [str(number) for number in services.store.registry.numbers_of(stored.version.name)],
        "platform": f"betaline_{stored.model.recipe.family_name}",
        "inputs": described(inputs),
        "outputs": described(_outputs(stored.model)),
    }


def inference_plan(services: Services, stored: StoredModel, request: InferenceRequest) -> RequestPlan:
    threshold = request.parameters.threshold if request.parameters else None
    return remembered(
        stored.plans,
        ("v2", threshold),
        lambda: plan_for(services, stored, PredictRequest(data=None, threshold=threshold)),
    )


def infer(
    services: Services, stored: StoredModel, request: InferenceRequest, binary: memoryview
) -> tuple[dict[str, Any], list[bytes]]:
    """`binary` follows the request's JSON. Returns the response's JSON, and what is to follow that."""
    offered = _outputs(stored.model)
    options = request.parameters or InferenceParameters()
    wanted = request.outputs or [RequestedOutput(name=name) for name in offered]
    if unknown := [output.name for output in wanted if output.name not in offered]:
        raise invalid("invalid_request", f"There is no output {listing(unknown)}, only {listing(list(offered))}.")
    table = _table(stored.model, request.inputs, binary)
    answer = predict(services, stored, inference_plan(services, stored, request), table).document(stored.version.ref)
    outputs = []
    attachments = []
    for output in wanted:
        datatype, shape = offered[output.name]
        cells = _flat(answer[output.name], datatype)
        tensor: dict[str, Any] = {"name": output.name, "datatype": datatype, "shape": [table.rows, *shape[1:]]}
        own_choice = output.parameters and output.parameters.binary_data
        if options.binary_data_output if own_choice is None else own_choice:
            attachments.append(binary_form(datatype, cells))
            outputs.append(tensor | {"parameters": {"binary_data_size": len(attachments[-1])}})
        else:
            outputs.append(tensor | {"data": cells})
    document = {"model_name": stored.version.name, "model_version": str(stored.version.version)}
    parameters = {key: orjson.dumps(answer[key]).decode() for key in ("classes", "warnings") if answer.get(key)}
    if "positive_class" in answer:
        parameters["positive_class"] = orjson.dumps(answer["positive_class"]).decode()
    identified = {} if request.id is None else {"id": request.id}
    return {**document, **identified, "parameters": parameters, "outputs": outputs}, attachments


def _flat(values: Any, datatype: str) -> Any:
    if isinstance(values, np.ndarray):
        return values.ravel()
    if None in values:
        detail = (
            "A tensor of labels cannot leave out the rows that only serve as history. Use /v1/models/{ref}/predict."
        )
        raise invalid("option_not_applicable", detail)
    return (
        [label if isinstance(label, str) else level_name(label) for label in values] if datatype == "BYTES" else values
    )


def _table(model: Model, tensors: list[InputTensor], binary: memoryview) -> PackedTable:
    decoded = []
    for tensor in tensors:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            decoded.append(listed_cells(tensor.name, tensor.shape, tensor.datatype, tensor.data))
        else:
            decoded.append(binary_cells(tensor.name, tensor.shape, tensor.datatype, binary[:size]))
            binary = binary[size:]
    if len(binary):
        raise invalid("invalid_tensor", f"{len(binary)} bytes follow the last tensor.", field="inputs")
    decoded = as_meant(decoded, [tensor.datatype for tensor in tensors])
    names = [column.name for column in model.encoding.inputs]
    if len(tensors) == 1 and names and not (folded(tensors[0].name) in map(folded, names) and _is_column(tensors[0])):
        columns = _split_matrix(tensors[0], decoded[0], names)
    else:
        columns = _by_name(tensors, decoded)
    packed = {name: cells if isinstance(cells, list) else pa.array(cells) for name, cells in columns.items()}
    return PackedTable(packed, len(next(iter(packed.values()))))


def _is_column(tensor: InputTensor) -> bool:
    return tensor.shape[1:] in ([], [1])


def _split_matrix(tensor: InputTensor, cells: Any, names: list[str]) -> dict[str, Any]:
    width = len(names)
    if not (tensor.shape[1:] == [width] or tensor.shape == [width] or (width == 1 and _is_column(tensor))):
        fault = (
            f"has the shape {tensor.shape}, but a matrix needs [rows, {width}], with the columns {listing(names, 30)}"
        )
        raise tensor_fault(tensor.name, fault)
    return {name: cells[at::width] for at, name in enumerate(names)}


def _by_name(tensors: list[InputTensor], decoded: list[Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for tensor, cells in zip(tensors, decoded, strict=True):
        if tensor.name in columns:
            raise tensor_fault(tensor.name, "is given twice")
        if not _is_column(tensor):
            raise tensor_fault(tensor.name, f"has the shape {tensor.shape}, but a column needs [rows] or [rows, 1]")
        if len(cells) != len(decoded[0]):
            raise tensor_fault(
                tensor.name, f"has {len(cells)} rows, but {quoted(tensors[0].name)} has {len(decoded[0])}"
            )
        columns[tensor.name] = cells
    return columns
