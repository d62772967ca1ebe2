"""The report and Swagger UI in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import EXAMPLES, path_of, running_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@contextmanager
def browsing(server, **options):
    base = str(server.client.base_url)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page, requests, errors = browser.new_page(base_url=base, **options), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert errors == []
    assert all(url.startswith((base, "data:", "blob:")) for url in requests)


@pytest.fixture
def page(server):
    with browsing(server) as page:
        yield page


def test_the_report_shows_every_plot(server, page, data):
    page.goto(f"{path_of(server.fit('logistic', 'event ~ a + b', data))}/report")
    expect(page.locator("h2").first).to_have_text("Findings")
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) > 5
    assert all(widths)


def try_out(page, name):
    operation = page.locator(f"[id$='-{name}']")
    operation.locator(".opblock-summary").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation


def execute(operation, status):
    operation.get_by_role("button", name="Execute").click()
    response = operation.locator(".live-responses-table tbody")
    expect(response.locator(".response-col_status")).to_have_text(status, timeout=30_000)
    return response


def test_swagger_ui_fits_and_predicts(page):
    page.goto("/")
    expect(execute(try_out(page, "fit_model"), "201")).to_contain_text("district[south]")
    expect(execute(try_out(page, "predict_rows"), "200")).to_contain_text("upper")


def test_swagger_ui_uploads_a_file(page):
    page.goto("/docs")
    operation = try_out(page, "fit_model")
    operation.locator(".opblock-section-request-body select.content-type").select_option("multipart/form-data")
    operation.locator("[data-property-name=name] input[type=text]").fill("uploaded")
    operation.locator("[data-property-name=family] select").select_option("logistic")
    operation.locator("[data-property-name=target] input[type=text]").fill("default")
    operation.locator("input[type=file]").set_input_files(EXAMPLES / "loans.csv")
    expect(execute(operation, "201")).to_contain_text("debt_ratio")


def test_a_key_works_under_authorize_and_as_a_reports_password(tmp_path):
    login = {"username": "anyone", "password": "reader"}
    with (
        running_server(tmp_path, BETALINE_API_KEYS="writer:write,reader:read") as server,
        browsing(server, http_credentials=login) as page,
    ):
        page.goto("/docs")
        operation = try_out(page, "fit_model")
        execute(operation, "401")
        page.locator("button.authorize").click()
        dialog = page.locator(".modal-ux")
        dialog.locator("input").fill("writer")
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()
        execute(operation, "201")
        page.goto("/v1/models/rent/report")
        expect(page.locator("h2").first).to_have_text("Findings")
