"""Fit the demo models on the synthetic example files, unless the store has them, and say what to try."""

import argparse
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import betaline

DEMOS = {
    "demo-rent": ("flats.csv", "ols", {"formula": "rent ~ area + age + district"}),
    "demo-default": ("loans.csv", "logistic", {"formula": "default ~ log(income) + debt_ratio"}),
    "demo-grade": ("loans.csv", "softmax", {"formula": "grade ~ income + debt_ratio"}),
    "demo-claims": ("claims.csv", "poisson", {"formula": "claims ~ age + region", "exposure": "years"}),
}


def fit_demos(client):
    stored = {model.name for model in client.models()}
    for name, (file_name, family, fields) in DEMOS.items():
        if name not in stored:
            data = Path(__file__).with_name(file_name)
            client.fit(name, family, data, description="Fitted on synthetic data.", **fields)


@contextmanager
def private_server():
    """One of its own, on the usual store, so that the models are there before anybody can ask for them."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = secrets.token_hex()
    command = [sys.executable, "-m", "betaline", "serve", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    server = subprocess.Popen(
        command, env=os.environ | {"BETALINE_API_KEYS": f"{key}:write"}, stdout=subprocess.DEVNULL
    )
    try:
        with betaline.Client(f"http://127.0.0.1:{port}", key, jobs=False, trust_env=False) as client:
            while not is_up(client):
                if server.poll() is not None:
                    sys.exit("The server could not start.")
                time.sleep(0.05)
            yield client
    finally:
        server.terminate()
        server.wait()


def is_up(client):
    with suppress(betaline.UnreachableError):
        return client.alive()
    return False


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--url", help="A running server to fit them on. Without it, they go into the store in ./models.")
parser.add_argument("--port", type=int, default=8000, help="Where that store is about to be served.")
arguments = parser.parse_args()
url = arguments.url or f"http://127.0.0.1:{arguments.port}"

with betaline.Client(url) if arguments.url else private_server() as client:
    fit_demos(client)

print(f"""
Betaline {"is" if arguments.url else "is starting"} at {url}, with the models {", ".join(DEMOS)}.
Open that address in a browser, or try:
  curl {url}/v1/models/demo-rent/predict -d '{{"data": [{{"area": 70, "age": 20, "district": "north"}}]}}'
""")
