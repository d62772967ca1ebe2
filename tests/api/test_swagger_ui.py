"""Swagger UI gives curl's answers. The cases come from the OpenAPI document, so a new route is tested by itself."""

import io
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from betaline.api.openapi import examples
from tests.browser import FORM, PATIENCE_MS, SCREENS, Trial, browsing, needs_chromium
from tests.documented import body_types, example_bodies, example_path, operations_in_page_order
from tests.support import EXAMPLES, ROOT, running_server

pytestmark = needs_chromium

DOCUMENT = json.loads((ROOT / "openapi/openapi.json").read_text(encoding="utf-8"))
OPERATIONS = {operation["operationId"]: operation for operation in operations_in_page_order(DOCUMENT)}
WITH_FORMS = [name for name, operation in OPERATIONS.items() if FORM in body_types(operation)]
READERS = {
    "csv": lambda content: pd.read_csv(io.BytesIO(content)),
    "arrow": lambda content: pa.ipc.open_stream(content).read_pandas(),
    "parquet": lambda content: pd.read_parquet(io.BytesIO(content)),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("store")) as served:
        served.ok("/v1/models", **examples.FIT["Least squares"])
        served.ok("/v1/models", **examples.FIT["Positive amounts"])
        served.ok("/v1/models/rent/recording", verb="PUT", enabled=True)
        yield served


@pytest.fixture(scope="module")
def page(server):
    with browsing(server) as page:
        yield page


@pytest.fixture(params=SCREENS)
def screen(page, request):
    """The page at each width, on which nothing may end up wider than the screen."""
    page.set_viewport_size(SCREENS[request.param])
    yield page
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(SCREENS["desktop"])
    assert width <= SCREENS[request.param]["width"]


def document_of(name):
    """That route alone, since Swagger UI redraws every route and schema at each key press."""
    path, method = OPERATIONS[name]["path"], OPERATIONS[name]["method"].lower()
    document = DOCUMENT | {"paths": {path: {method: DOCUMENT["paths"][path][method]}}}
    schemas = dict(schemas_used_by(document["paths"]))
    document["components"] = DOCUMENT["components"] | {"schemas": schemas}
    return document


def trial_of(page, name, media_type=None):
    page.route("**/openapi.json", lambda route: route.fulfill(json=document_of(name)), times=1)
    page.goto("/docs")
    return Trial(page, name, media_type)


def schemas_used_by(part):
    for name in set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(part))):
        yield name, (schema := DOCUMENT["components"]["schemas"][name])
        yield from schemas_used_by(schema)


def named(method, path):
    return DOCUMENT["paths"][path][method.lower()]["operationId"]


def form_of(operation):
    return body_types(operation)[FORM]["schema"]


def first_request(operation, folder):
    """The route's first example as a person would enter it: tables as CSV files, and the rest as text."""
    fields = {}
    for name, value in example_bodies(operation)[0].items():
        control = form_of(operation)["properties"][name]
        if control.get("items", control).get("format") == "binary":
            fields[name] = folder / f"{name}.csv"
            pd.DataFrame(value).to_csv(fields[name], index=False)
        else:
            fields[name] = value if isinstance(value, str) else json.dumps(value)
    return fields


def table_formats(operation):
    offered = [each["schema"]["enum"] for each in operation.get("parameters", ()) if each["name"] == "format"]
    return [name for formats in offered for name in formats if name in READERS]


def curl(server, operation, fields, **query):
    """The body of the answer to a form. `fields` is a list of pairs."""
    url = server.client.base_url.join(f"{example_path(operation)}?{urlencode(query)}")
    command = ["curl", "--disable", "--silent", "--show-error", "--request", operation["method"], str(url)]
    for name, value in fields:
        command += ["--form", f"{name}=@{value}"] if isinstance(value, Path) else ["--form-string", f"{name}={value}"]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout


def timeless(body):
    """Without what differs between two equal requests."""
    return re.sub(r'"(version|created_at)":[^,}]+', "", body.decode())


def assert_curls_answer(server, trial, operation, fields):
    curl(server, operation, fields)  # rows that are added the first time are replaced from then on
    response = trial.execute()
    assert sorted(re.findall(r"-F '(\w+)=", trial.curl_command())) == sorted(name for name, _ in fields)
    assert timeless(response.body()) == timeless(curl(server, operation, fields))
    return response


def assert_same_table(file_format, found, expected):
    table = READERS[file_format](found)
    assert len(table) > 0
    pd.testing.assert_frame_equal(table, READERS[file_format](expected), check_exact=True)


@pytest.mark.parametrize("name", WITH_FORMS)
def test_a_form_sends_only_what_was_filled_in_and_its_downloads_open(server, page, tmp_path, name):
    operation = OPERATIONS[name]
    fields = first_request(operation, tmp_path)
    required = {
        key: value for key, value in fields.items() if key in form_of(operation)["required"] or isinstance(value, Path)
    }
    trial = trial_of(page, name, FORM)
    trial.fill(**required)
    shown = trial.block.locator("tr[data-property-name]").evaluate_all("rows => rows.map(r => r.dataset.propertyName)")
    assert shown[: len(fields)] == list(fields)
    response = assert_curls_answer(server, trial, operation, required.items())
    if fields != required:
        trial.fill(**{key: value for key, value in fields.items() if key not in required})
        response = assert_curls_answer(server, trial, operation, fields.items())
    assert response.ok, response.text()
    for file_format in table_formats(operation):
        expected = curl(server, operation, fields.items(), format=file_format)
        assert_same_table(file_format, trial.download(file_format), expected)


@pytest.mark.parametrize("name", ["fit_model", "capm_betas", "factor_loadings"])
def test_a_bare_file_has_fields(server, page, tmp_path, name):
    fields = first_request(OPERATIONS[name], tmp_path)
    body_field, *others = fields
    query = {key: fields[key] for key in others}
    for key in query:
        if isinstance(fields[key], Path):
            query[key] = server.upload(fields[key].read_bytes())
    trial = trial_of(page, name)
    expect(trial.parameter(others[0])).to_have_count(0)
    trial.choose_body("text/csv")
    trial.fill_parameters(**query)
    if body_field != "data":
        trial.fill_parameters(body_field=body_field)
    trial.block.locator("input[type=file]").set_input_files(fields[body_field])
    assert_same_table("csv", trial.download("csv"), curl(server, OPERATIONS[name], fields.items(), format="csv"))


def test_prices_take_several_files_and_a_choice_can_be_taken_back(server, page, tmp_path):
    prices = pd.read_csv(EXAMPLES / "prices.csv")
    files = [tmp_path / f"{asset}.csv" for asset in ("ACME", "BOLT", "INDEX")]
    trial = trial_of(page, "capm_betas", FORM)
    for file in files:
        prices[["date", file.stem]].set_axis(["Date", "Close"], axis=1).to_csv(file, index=False)
        trial.fill(prices=file)
    expect(trial.field("intercept").locator("option")).to_have_text(["--", "true", "false"])
    trial.fill(market="INDEX", intercept="true", frequency="weekly")
    trial.fill(frequency="")
    fields = [*(("prices", file) for file in files), ("market", "INDEX"), ("intercept", "true")]
    response = trial.execute()
    assert response.body() == curl(server, OPERATIONS["capm_betas"], fields)
    assert {row["asset"] for row in response.json()["betas"]} == {"ACME", "BOLT"}
    assert all(row["alpha"] is not None for row in response.json()["betas"])


def sent(trial):
    """The parts of the form that Execute sends, with a file as `@name`."""
    trial.execute()
    return re.findall(r"-F '(\w+=[^;']*)", trial.curl_command())


def test_an_answer_is_shown_and_saved_under_the_servers_name(screen):
    trial = trial_of(screen, named("GET", "/v1/models/{ref}/report"))
    response = trial.execute()
    saved = trial.save("html")
    assert saved.suggested_filename == "rent-report.html"
    assert saved.path().read_bytes() == response.body()
    frame = trial.block.locator("iframe")
    expect(frame).to_have_attribute("sandbox", "")
    expect(frame.content_frame.locator("h2").first).to_have_text("Findings", timeout=PATIENCE_MS)


@pytest.mark.parametrize(
    ("path", "parameters", "ending"),
    [("", {"format": "text"}, "txt"), ("/export", {"format": "sql"}, "sql"), ("/plots/{plot}.svg", {}, "svg")],
)
def test_other_answers_are_saved_with_their_own_endings(server, page, path, parameters, ending):
    trial = trial_of(page, named("GET", "/v1/models/{ref}" + path))
    trial.fill_parameters(**parameters)
    response = trial.execute()
    assert trial.save(ending).path().read_bytes() == server.client.get(response.url).content


def test_a_form_sends_what_it_shows_after_a_removal_a_reopening_and_a_reset(screen, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for file in files:
        file.write_text("date,close\n")
    trial = trial_of(screen, "capm_betas", FORM)
    trial.fill(prices=files, market="INDEX", market_prices=files[0], include=["tests"])
    trial.field("prices").get_by_text("Remove").first.click()
    filled = ["prices=@b.csv", "prices=@c.csv", "market=INDEX", "market_prices=@a.csv", "include=tests"]
    assert (trial.files_shown(), sorted(sent(trial))) == (["b.csv", "c.csv", "a.csv"], sorted(filled))
    trial.reopen()
    expect(trial.field("market").locator("input")).to_have_value("INDEX")
    assert (trial.files_shown(), sorted(sent(trial))) == (["b.csv", "c.csv", "a.csv"], sorted(filled))
    trial.reset()
    trial.fill(window="5")
    assert (trial.files_shown(), sent(trial)) == ([], ["window=5"])


def test_each_kind_of_body_starts_afresh_and_survives_a_reopening(screen):
    trial = trial_of(screen, "predict_rows", FORM)
    trial.fill(data=EXAMPLES / "flats.csv")
    trial.choose_body("application/json")
    editor = trial.block.locator("textarea")
    assert json.loads(editor.input_value()) == examples.PREDICT["With intervals"]
    editor.fill('{"data": [{"area": 1, "district": "west"}]}')
    trial.reopen()
    assert trial.execute().request.post_data_json == {"data": [{"area": 1, "district": "west"}]}
    trial.choose_body("text/csv")
    trial.block.locator("input[type=file]").set_input_files(EXAMPLES / "flats.csv")
    trial.reopen()
    assert trial.files_shown() == ["flats.csv"]
    assert trial.execute().request.header_value("content-length") == str((EXAMPLES / "flats.csv").stat().st_size)
    trial.reset()
    assert trial.files_shown() == []
    assert_asks_for(trial, trial.block.locator(".opblock-section-request-body"))


def assert_asks_for(trial, row):
    trial.press_execute()
    expect(row.locator(".invalid")).to_be_focused(timeout=PATIENCE_MS)
    expect(row.get_by_role("alert")).to_have_text("Required field is not provided")
    expect(row.get_by_role("alert")).to_be_in_viewport()


def test_execute_leads_to_each_required_field_that_is_empty(screen):
    trial = trial_of(screen, "factor_loadings", FORM)
    assert_asks_for(trial, trial.field("factors"))
    trial.fill(prices=EXAMPLES / "prices.csv", factors=EXAMPLES / "factors.csv")
    expect(trial.field("factors").get_by_role("alert")).to_have_count(0)
    expect(trial.field("factors_unit").locator("select")).to_have_value("")
    assert_asks_for(trial, trial.field("factors_unit"))
    expect(trial.block.locator(".live-responses-table")).to_have_count(0)


def test_execute_leads_to_an_empty_parameter(screen):
    trial = trial_of(screen, "predict_rows", FORM)
    trial.fill(data=EXAMPLES / "flats.csv")
    trial.fill_parameters(ref="")
    assert_asks_for(trial, trial.parameter("ref"))


def test_several_choices_can_be_made_from_a_list(page):
    page.goto("/docs")
    trial = Trial(page, "predict_rows", FORM)
    trial.fill(data=EXAMPLES / "flats.csv", include=["link", "extrapolation"], on_invalid="null")
    assert {"link", "extrapolation"} <= trial.execute().json().keys()


def test_the_examples_run_from_top_to_bottom_and_their_downloads_open(server, page):
    page.goto("/docs")
    page.locator(".opblock").first.wait_for()
    names = [block.rpartition("-")[2] for block in page.locator(".opblock").evaluate_all("all => all.map(b => b.id)")]
    assert names == list(OPERATIONS)
    job = None
    for name in names:
        operation = OPERATIONS[name]
        # Quicker than loading the page again.
        page.evaluate("text => { ui.specActions.updateJsonSpec(JSON.parse(text)) }", json.dumps(document_of(name)))
        trial = Trial(page, name)
        if "{id}" in operation["path"]:
            trial.fill_parameters(id=job)
        response = trial.execute()
        assert response.ok, (name, response.text())
        if response.status == 202:
            job = server.finished(response)["id"]
        if name == "get_job_result":  # a scoring job's result describes a dataset, and is no table
            assert response.json()["name"] == "flats-scored"
        elif response.headers.get("content-type") == "image/png":
            image = trial.block.locator(".live-responses-table img")
            expect(image).not_to_have_js_property("naturalWidth", 0, timeout=PATIENCE_MS)
        elif operation["method"] == "GET" and "parquet" in table_formats(operation):
            expected = server.client.get(response.url, params={"format": "parquet"}).content
            assert_same_table("parquet", trial.download("parquet"), expected)
