"""The peer that people write by hand: an async FastAPI route around a scikit-learn model."""

import joblib
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
model = joblib.load("model.joblib")


class Rows(BaseModel):
    data: list[list[float]]


class Probabilities(BaseModel):
    probabilities: list[list[float]]


@app.post("/predict")
async def predict(rows: Rows) -> Probabilities:
    return Probabilities(probabilities=model.predict_proba(np.array(rows.data)).tolist())
