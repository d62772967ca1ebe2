"""The report, and API keys, in headless Chromium."""

from playwright.sync_api import expect

from tests.browser import Trial, browsing, needs_chromium
from tests.support import path_of, running_server

pytestmark = needs_chromium


def test_the_report_shows_every_plot(server, data):
    with browsing(server) as page:
        page.goto(f"{path_of(server.fit('logistic', 'event ~ a + b', data))}/report")
        expect(page.locator("h2").first).to_have_text("Findings")
        widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) > 5
    assert all(widths)


def test_a_key_works_under_authorize_and_as_a_reports_password(tmp_path):
    login = {"username": "anyone", "password": "reader"}
    with (
        running_server(tmp_path, BETALINE_API_KEYS="writer:write,reader:read") as server,
        browsing(server, http_credentials=login) as page,
    ):
        page.goto("/docs")
        trial = Trial(page, "fit_model")
        refusal = trial.execute()
        assert refusal.status == 401
        assert "Authorize" in refusal.json()["detail"]
        page.locator("button.authorize").click()
        dialog = page.locator(".modal-ux")
        dialog.locator("input").fill("writer")
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()
        assert trial.execute().status == 201
        page.goto("/v1/models/rent/report")
        expect(page.locator("h2").first).to_have_text("Findings")
