"""A person's way through the pages in Chromium: on a phone, with a key, behind a prefix."""

import os
import subprocess

from playwright.sync_api import expect

from tests.browser import PATIENCE_MS, browsing, needs_chromium
from tests.support import LINE, running_server

pytestmark = needs_chromium

WRITER = {"Authorization": "Bearer writer"}
PHONE = {"width": 390, "height": 800}


def test_from_an_empty_store_to_reports_and_comparisons(tmp_path):
    (rows := tmp_path / "rows.csv").write_text("area,rent\n30,500\n50,720\n70,990\n90,1150\n60,800\n")
    login = {"username": "anyone", "password": "reader"}
    keys = "writer:write,reader:read"
    with (
        running_server(tmp_path / "store", "--root-path", "/stats", BETALINE_API_KEYS=keys) as server,
        browsing(server, http_credentials=login, viewport=PHONE) as page,
    ):

        def arrives_at(heading):
            expect(page.locator("h1")).to_contain_text(heading, timeout=PATIENCE_MS)
            assert page.url.startswith(f"{server.client.base_url}/stats/")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        def click(name, heading, role="link"):
            page.get_by_role(role, name=name, exact=True).first.click()
            arrives_at(heading)

        page.goto("/stats/")
        command = page.locator("pre").inner_text()
        for _ in range(2):
            subprocess.run(command, shell=True, check=True, env=os.environ | {"BETALINE_API_KEY": "writer"})
        server.fit_line("a" * 128, headers=WRITER)
        server.upload(LINE, name="line", headers=WRITER)
        click("reload this page", "What is stored")
        click("line", "line")
        click("Models", "Models")
        page.get_by_role("searchbox").fill("rent")
        click("Search", "Models 1,", "button")
        click("Report", "rent@2")
        click("1", "rent@1")
        click("All versions of rent", "rent 2 versions")
        click("Choose the rows", "Compare two", "button")
        click("The training rows of rent@1", "Comparison")
        click("Change the comparison", "Compare two")
        page.get_by_label("Rows", exact=True).set_input_files(rows)
        click("Compare", "Comparison", "button")
        click("Betaline", "What is stored")
        page.goto("/stats/v1/models/rent@9/report")
        click("Versions of rent", "rent 2 versions")
