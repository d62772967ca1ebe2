"""Write openapi.json from the application."""

import json
from pathlib import Path

from betaline.api.app import create_app

Path(__file__).with_name("openapi.json").write_text(
    json.dumps(create_app().openapi(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
)
