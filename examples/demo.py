"""Fit the demo models on the synthetic example files, unless the store has them, and say what to try."""

import argparse
from pathlib import Path

from betaline.errors import NotFoundError
from betaline.operations.fit import fit
from betaline.operations.services import Services
from betaline.schemas.common import Upload
from betaline.schemas.models import FitRequest
from betaline.settings import Settings

DEMOS = {
    "demo-rent": ("flats.csv", {"family": "ols", "formula": "rent ~ area + age + district"}),
    "demo-default": ("loans.csv", {"family": "logistic", "formula": "default ~ log(income) + debt_ratio"}),
    "demo-grade": ("loans.csv", {"family": "softmax", "formula": "grade ~ income + debt_ratio"}),
    "demo-claims": ("claims.csv", {"family": "poisson", "formula": "claims ~ age + region", "exposure": "years"}),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=8000)
url = f"http://127.0.0.1:{parser.parse_args().port}"

services = Services(Settings())
for name, (file_name, fields) in DEMOS.items():
    try:
        services.store.registry.resolve(name)
    except NotFoundError:
        with Path(__file__).with_name(file_name).open("rb") as file:
            fit(services, FitRequest(name=name, data=Upload(file), description="Fitted on synthetic data.", **fields))
services.close()

print(f"""
Betaline is starting at {url} (Swagger UI), with the models {", ".join(DEMOS)}.
Try:
  curl {url}/v1/models/demo-rent/predict -d '{{"data": [{{"area": 70, "age": 20, "district": "north"}}]}}'
""")
