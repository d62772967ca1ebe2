"""Run Betaline and its peers side by side: `python -m benchmarks [SUITE[.PART] ...]`.

All data is synthetic and seeded.
"""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

SUITES = (
    "starting",
    "reading",
    "tables",
    "datasets",
    "appends",
    "risk",
    "diagnostics",
    "toolbox",
    "whole_requests",
    "python_client",
    "fitting",
    "refits",
    "formulas",
    "screening",
    "absorbed",
    "credibility",
    "segments",
    "serving",
    "records",
    "scaling",
    "monitoring",
    "served",
    "soaking",
    "killing",
)
PACKAGES = ("betaline", "numpy", "scipy", "pyarrow", "scikit-learn", "glum", "statsmodels", "pandas", "polars")

if unknown := {name.partition(".")[0] for name in sys.argv[1:]} - set(SUITES):
    sys.exit(f"Unknown: {', '.join(unknown)}. The suites are {', '.join(SUITES)}.")
print(
    f"{os.cpu_count()} cores, Python {platform.python_version()},",
    ", ".join(f"{name} {version(name)}" for name in PACKAGES),
)
print("\n| Work | Betaline | Against | Ratio |\n|---|---|---|---|")
for name in sys.argv[1:] or SUITES:
    suite, _, part = name.partition(".")
    getattr(import_module(f"benchmarks.{suite}"), part or "run")()
