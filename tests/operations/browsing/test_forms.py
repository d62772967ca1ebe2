"""The forms in Chromium, on a phone and on a desk, with a key that may only read."""

import pandas as pd
import pytest

from tests.browser import browsing, needs_chromium
from tests.support import EXAMPLES, running_server

pytestmark = needs_chromium

WRITER = {"Authorization": "Bearer writer"}
PRICES = EXAMPLES / "prices.csv"
APPLICATIONS = EXAMPLES / "applications.csv"
BOOK = {"name": "book.csv", "mimeType": "text/csv", "buffer": b"asset,value\nACME,4000\nBOLT,-9000\nCORN,12000\n"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    rows = pd.read_csv(APPLICATIONS)
    with running_server(tmp_path_factory.mktemp("forms"), BETALINE_API_KEYS="writer:write,reader:read") as server:
        server.client.headers.update(WRITER)
        server.upload(APPLICATIONS.read_bytes(), name="all")
        server.upload(rows.drop(columns="default"), name="recent")
        server.upload(rows[["default"]], name="outcomes")
        server.upload(PRICES.read_bytes(), name="prices")
        for formula in ("age + woe(home)", "age", "age + woe(home) + woe(purpose)"):
            server.fit("logistic", f"default ~ {formula}", "all", name="card", where="year < 2023")
        server.ok("/v1/models/card/aliases/production", verb="PUT", version=1)
        server.ok("/v1/models/card/recording", verb="PUT", enabled=True)
        with browsing(server, http_credentials={"username": "", "password": "reader"}) as page:
            yield server, page


class Visit:
    """Each page is checked at both widths, and used at one or the other in turn."""

    def __init__(self, page):
        self.page = page
        self.widths = [390, 1280]
        page.goto("/")

    def click(self, name, role="link"):
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name, exact=True).first.click()
        self.widths.reverse()
        for width in self.widths:
            self.page.set_viewport_size({"width": width, "height": 800})
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
        assert "`" not in self.page.locator("body").inner_text()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def send(self, button, fields):
        if (folded := self.page.locator(".again:not([open]) > summary")).count():
            folded.click()
        for label, value in fields.items():
            if label.startswith("Stored rows"):
                self.field(label).select_option(value)
            elif isinstance(value, str):
                self.field(label).fill(value)
            else:
                self.field(label).set_input_files(value)
        self.click(button, "button")

    def sees(self, text, place="body"):
        assert text in self.page.locator(place).text_content()


@pytest.fixture
def visit(site):
    server, page = site
    stored = server.get("/v1/datasets")
    yield Visit(page)
    assert server.get("/v1/datasets") == stored


def test_a_comparison_and_its_reports_stay_on_their_rows(visit):
    visit.click("card")
    visit.click("Choose the rows", "button")
    visit.sees("card@1 and card@3")
    visit.sees("default, age, home, purpose")
    assert visit.page.locator(".choices a", has_text="dataset").all_inner_texts() == ["The dataset all"]
    visit.send("Compare", {"Stored rows for Rows": "all", "Only the rows where": "yaer >= 2024"})
    visit.sees("yaer", "[role=alert]")
    assert visit.field("Only the rows where").input_value() == "yaer >= 2024"
    visit.send("Compare", {"Only the rows where": "year >= 2024"})
    rows = "On the dataset all, where year >= 2024."
    visit.sees(rows, "header")
    visit.click("Report on card@3")
    visit.sees(rows, "header")
    visit.click("Drift")
    visit.sees(rows, "header")
    visit.click("1")
    visit.sees(f"card@1{rows}", "header")


def test_drift_needs_no_target(visit):
    visit.click("card")
    visit.click("Drift")
    visit.send("Measure drift", {"Stored rows for Recent rows": "recent"})
    visit.sees("On the dataset recent.", "header")


def test_a_report_on_a_file_takes_a_threshold_and_costs(visit):
    visit.page.goto("/ui/versions/card@2")
    visit.send("Get the report", {"Rows": APPLICATIONS, "Cost of a false negative": "5"})
    visit.send("Get the report", {"Threshold": "0.2"})
    visit.sees("choose stored rows, or a file", "[role=alert]")
    visit.send("Get the report", {"Rows": APPLICATIONS})
    visit.sees("On the file applications.csv.", "header")
    visit.sees("Threshold in use0.2")
    visit.sees("Cost of a false negative5")


def test_a_row_is_scored_and_not_recorded(site, visit):
    server, _ = site
    visit.page.get_by_role("searchbox").fill("card@production")
    visit.click("Search", "button")
    visit.click("@1")
    visit.click("Score a row")
    visit.send("Score", {"age": "thirty", "home": "rented"})
    visit.sees("thirty", "[role=alert]")
    served = server.get("/v1/models/card/recording")
    visit.send("Score", {"age": "30"})
    assert server.get("/v1/models/card/recording") == served
    expected = server.ok("/v1/models/card@1/predict", data=[{"age": 30, "home": "rented"}])
    visit.sees(f"{expected['probabilities'][0][1]:.8g}", ".answer")


def test_betas_risk_and_a_backtest(site, visit):
    server, _ = site
    visit.click("Betas")
    visit.send("Estimate betas", {"Prices": PRICES, "The market's column": "INDX", "Window": "60"})
    visit.sees("INDEX", "[role=alert]")
    visit.sees("Choose prices.csv again.")
    visit.send("Estimate betas", {"Stored rows for Prices": "prices", "The market's column": "INDEX"})
    visit.sees("Betas against INDEX", "h1")
    assert "window=60" in visit.page.url
    book = {"Holdings": BOOK, "Stored rows for Prices": "prices", "The market's column": "INDEX", "Level": "0.95"}
    visit.click("Betaline")
    visit.click("Risk")
    visit.send("Measure the risk", book)
    expected = server.ok("/v1/portfolios/risk", holdings=BOOK["buffer"], prices="prices", market="INDEX", level=0.95)
    visit.sees(f"Value at risk, 95%{expected['risk']['value_at_risk']:.4g}")
    listed = visit.page.locator("section:has(> h2:text-is('Holdings')) td:first-child").all_inner_texts()
    assert listed == [row["asset"] for row in sorted(expected["holdings"], key=lambda row: -row["contribution"])]
    visit.click("Betaline")
    visit.click("Backtest")
    visit.send("Run the backtest", book)
    visit.sees("Backtest of the 95% value at risk", "h1")
