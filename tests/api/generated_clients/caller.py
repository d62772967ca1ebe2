"""Call a server through the generated package `betaline_client`, and print what it answered."""

import importlib
import io
import json
import pkgutil
import sys
from pathlib import Path

import betaline_client
from betaline_client import models
from betaline_client.api.datasets import put_dataset
from betaline_client.api.models import export_model, fit_model, import_a_model
from betaline_client.api.predictions import predict_rows
from betaline_client.api.risk import capm_betas
from betaline_client.types import File

modules = [module.name for module in pkgutil.walk_packages(betaline_client.__path__, "betaline_client.")]
for name in modules:
    importlib.import_module(name)

answers = [(name, answer) for name, answer in json.loads(Path("answers.json").read_text()) if name in models.__all__]
for name, answer in answers:
    assert getattr(models, name).from_dict(answer).to_dict() == answer, name

client = betaline_client.AuthenticatedClient(sys.argv[1], token="w")


def csv_file(text):
    return File(io.BytesIO(text.encode()), "table.csv", "text/csv")


def fit(formula):
    line = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}
    request = models.FitRequest.from_dict({"name": "typed", "family": "ols", "formula": formula, "data": line})
    return fit_model.sync(client=client, body=request)


def predict(body, ref="typed"):
    return predict_rows.sync(ref, client=client, body=body).predictions


model = fit("y ~ x")
put_dataset.sync("rows", client=client, body=csv_file("x\n5\n6\n"))
tables = [[{"x": 5}, {"x": 6}], {"x": [5, 6]}, {"columns": ["x"], "data": [[5], [6]]}, "rows"]
predictions = [predict(models.PredictRequest.from_dict({"data": table})) for table in tables]
predictions.append(predict(models.PredictRowsFilesBody(data=csv_file("x\n5\n6\n"))))

import_a_model.sync(client=client, name="copy", body=export_model.sync("typed", client=client))
predictions.append(predict(models.PredictRequest(data="rows"), "copy"))

risk = capm_betas.sync(
    client=client,
    body=csv_file("A,M\n0.02,0.01\n-0.04,-0.02\n0.06,0.03\n0.02,0.01\n"),
    body_field=models.CapmBetasBodyField.RETURNS,
    market="M",
    window="all",
    risk_free_rate="0",
)

seen = {
    "estimates": [row.estimate for row in model.coefficients],
    "predictions": predictions,
    "beta": risk.betas[0].beta,
    "refusal": fit("y ~ absent").code,
    "answers_read": len(answers),
    "modules": modules,
    "classes": models.__all__,
}
print(json.dumps(seen))
