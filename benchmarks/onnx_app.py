"""The fastest peer that people write by hand: an async FastAPI route that takes records to ONNX Runtime."""

from operator import attrgetter

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel, create_model

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
names = [f"x{at}" for at in range(session.get_inputs()[0].shape[1])]
cells_of = attrgetter(*names)
Record = create_model("Record", **dict.fromkeys(names, (float, ...)))
app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})


class Rows(BaseModel):
    data: list[Record]


class Answer(BaseModel):
    predictions: list[int]
    probabilities: list[list[float]]


@app.post("/predict")
async def predict(rows: Rows) -> Answer:
    labels, probabilities = session.run(None, {"x": np.array(list(map(cells_of, rows.data)), dtype=np.float32)})
    return Answer(predictions=labels.tolist(), probabilities=probabilities.tolist())
