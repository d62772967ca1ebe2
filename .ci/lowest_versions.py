"""Print each dependency's lower bound as a pin, for pip's --constraint."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["postgres"], *extras["s3"], *extras["dask"]]:
    print(re.sub(r"\[.*\]|,<[^;]*", "", requirement).replace(">=", "=="))
