"""A first job with the light wheel, against the server at BETALINE_URL. It uses Arrow where that is installed."""

import csv
from importlib.util import find_spec
from pathlib import Path

import betaline

assert not any(map(find_spec, ["betaline.engine", "fastapi", "numpy", "pydantic"])), "this is not the light wheel alone"

with Path("examples/flats.csv").open(encoding="utf-8") as file:
    flats = [{"area": float(row["area"]), "rent": float(row["rent"])} for row in csv.DictReader(file)]

client = betaline.Client()
model = client.fit("light", "ols", flats * 20, formula="rent ~ area")
intercept, slope = (row.estimate for row in model.coefficients)
answer = client.predict(model, [{"area": 70}])
assert abs(answer.predictions[0] - (intercept + 70 * slope)) < 1e-9
assert client.betas("examples/prices.csv", market="INDEX").betas
if find_spec("pyarrow"):
    assert answer.to_arrow()["prediction"].to_pylist() == answer.predictions
