"""Write openapi.json from the application, and from that the generated parts of the client and the manual."""

import json
from pathlib import Path

from client_code import client_modules
from command_options import options_module
from reference_pages import reference_pages

from betaline.api.app import create_app

HERE = Path(__file__).parent

document = create_app().openapi()
(HERE / "openapi.json").write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
for name, text in (client_modules(document) | {"options.py": options_module()}).items():
    (HERE.parent / "service/betaline/client/generated" / name).write_text(text, encoding="utf-8")
for name, text in reference_pages(document).items():
    (HERE.parent / "docs/reference" / name).write_text(text, encoding="utf-8")
