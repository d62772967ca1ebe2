"""Swagger UI's page, and the text of its sections."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from betaline.api.middleware.access import STATIC_PATH

if TYPE_CHECKING:
    from jinja2 import Template

INTRODUCTION = """
Fits, stores and serves regression models, and computes CAPM betas and factor loadings.

Open a route, press **Try it out**, and then **Execute**. The examples use synthetic data and run from top to bottom:
the first one stores the model that the later ones use.

To upload a file, choose `multipart/form-data` beside **Request body**. A form starts with what a first request needs,
and a field that you leave empty takes its default. If the server has API keys, enter yours under **Authorize**.
"""

# Every DELETE is listed here, so that no example removes what a later one needs.
LAST_SECTION = "Cleaning up"

SECTIONS = {
    "Models": (
        "Fit a model from a table and a formula such as `rent ~ area + district`, or import one that was fitted "
        "elsewhere. Each fit is stored as the next version of its name. Wherever a route asks for `ref`, `rent` means "
        "the latest version, `rent@3` the third, and `rent@live` the one that the alias `live` points at."
    ),
    "Predictions": (
        "Score new rows with a stored model. Columns are found by name, so their order does not matter, and those "
        "that the model does not use are ignored. Set `format` to get a file in place of JSON."
    ),
    "Diagnostics": (
        "Find out whether a model can be trusted. Start with the findings, or with the report, which adds the plots. "
        "A GET examines the model on the training rows that it kept, and a POST on rows that you send. Correlations "
        "need no model."
    ),
    "Monitoring": (
        "Decide whether a challenger beats the model in use, and notice when the population moves away from the one "
        "that a model was fitted to. Both answer with a page too, if you set `format` to `html`. Turn "
        "recording on to keep what a model serves, send the outcomes, and name `served:rent` in place of a table."
    ),
    "Risk": (
        "Estimate CAPM betas, factor loadings and factor premia from prices or returns. Measure a portfolio's risk, "
        "backtest it, and explain its profit. Series are matched by date, and downloads from vendors can be sent "
        "unedited. Units are never guessed, and `conventions` in the answer lists every choice that was made."
    ),
    "Datasets": (
        "Upload a table once, and then give its name wherever a table goes. A table that is too large for one "
        "request can be uploaded in parts, and scored as a job."
    ),
    "Jobs": (
        "A fit or a risk request that is sent with `Prefer: respond-async` runs in the background, and scoring a "
        "dataset always does. Such a request answers at once with the `id` to paste in here."
    ),
    "Open Inference Protocol": (
        "The same stored models, for the clients of Triton and KServe. Rows travel as tensors. If you do not use "
        "those clients, Predictions is simpler and offers more."
    ),
    "Operations": (
        "Health checks for a load balancer, metrics for Prometheus, and the record of every change to the store. "
        "Only that record needs an API key."
    ),
    LAST_SECTION: (
        "Delete models, aliases and datasets, and cancel jobs. The examples remove things that earlier examples "
        "made. A deletion cannot be undone."
    ),
}

router = APIRouter()


@cache
def _template() -> "Template":
    from jinja2 import Template

    folder = files(__package__)
    template: Template = Template(folder.joinpath("swagger.html").read_text("utf-8"), autoescape=True)
    template.globals["plugin"] = folder.joinpath("swagger.js").read_text("utf-8")
    return template


@router.get("/docs", include_in_schema=False)
async def swagger_ui(request: Request) -> HTMLResponse:
    root = request.scope.get("root_path", "")
    return HTMLResponse(_template().render(assets=root + STATIC_PATH, document=root + request.app.openapi_url))
