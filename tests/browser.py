"""Headless Chromium, and the steps that a person takes in Swagger UI."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.servers
FORM = "multipart/form-data"
PATIENCE_MS = 60_000
SCREENS = {"desktop": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 800}}


@contextmanager
def browsing(server, **options):
    """A page, which must raise no error and ask no other host for anything."""
    base = str(server.client.base_url)
    requests = []
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(base_url=base, **options)
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert errors == []
    assert all(url.startswith((base, "data:", "blob:")) for url in requests)


class Trial:
    """A route that is open in Swagger UI, after "Try it out"."""

    def __init__(self, page, operation_id, media_type=None):
        self.page = page
        self.block = page.locator(f".opblock[id$='-{operation_id}']")
        self.toggle()
        self.block.locator(".try-out__btn").click()
        if media_type:
            self.choose_body(media_type)

    def choose_body(self, media_type):
        self.block.locator(".opblock-section-request-body select.content-type").select_option(media_type)

    def toggle(self):
        self.block.locator(".opblock-summary-method").click()

    def reopen(self):
        self.toggle()
        expect(self.block.locator("button.execute")).to_have_count(0)
        self.toggle()
        self.block.locator("button.execute").wait_for()

    def reset(self):
        self.block.locator(".try-out__btn.reset").click()

    def files_shown(self):
        inputs = self.block.locator("input[type=file]")
        return inputs.evaluate_all("inputs => inputs.flatMap(input => [...input.files].map(file => file.name))")

    def field(self, name):
        return self.block.locator(f"tr[data-property-name='{name}']")

    def parameter(self, name):
        return self.block.locator(f"tr[data-param-name='{name}']")

    def fill(self, **fields):
        for name, value in fields.items():
            _enter(self.field(name), value)

    def fill_parameters(self, **parameters):
        for name, value in parameters.items():
            _enter(self.parameter(name), value)

    def press_execute(self):
        self.block.locator("button.execute").click()

    def execute(self):
        """The response, once the page shows it."""
        with self.page.expect_response(lambda response: response.request.resource_type == "fetch") as awaited:
            self.press_execute()
        shown = self.block.locator(".live-responses-table tbody .response-col_status")
        expect(shown).to_have_text(str(awaited.value.status), timeout=PATIENCE_MS)
        return awaited.value

    def curl_command(self):
        return self.block.locator(".curl-command").inner_text()

    def download(self, file_format):
        """The bytes of the file that the page saves."""
        self.fill_parameters(format=file_format)
        response = self.execute()
        assert response.ok, response.text()
        return self.save(file_format).path().read_bytes()

    def save(self, ending):
        with self.page.expect_download() as awaited:
            self.block.locator(f"a[download$='.{ending}']").click()
        return awaited.value


def _enter(row, value):
    control = row.locator("input, select").last
    kind = control.evaluate("control => control.type")
    if kind == "file":
        control.set_input_files(value)
    elif kind.startswith("select"):
        control.select_option(value)
    else:
        control.fill(value)
        control.blur()  # the page otherwise waits for more typing
