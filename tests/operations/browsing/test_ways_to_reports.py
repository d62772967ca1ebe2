"""From the lists to a report or a comparison, from a report back, and errors as pages."""

import pytest

from tests.operations.browsing.support import BROWSER, follow, links, page_at, text_of
from tests.support import EXAMPLES, LINE, new_name, problem_of

FILE = {"data": ("rows.csv", b"x,y\n1,2\n2,5\n3,6\n4,9\n5,9\n")}


def test_only_a_browsers_report_has_links(api):
    name = new_name()
    api.fit_line(name, keep_data=False)
    api.fit_line(name)
    shown = api.client.get(f"/v1/models/{name}/report", headers=BROWSER)
    saved = api.client.get(f"/v1/models/{name}/report", headers={"Accept": "text/html"})
    assert links(shown.text, "Betaline|1|2") == ["/", f"/ui/versions/{name}@1#report", f"/v1/models/{name}@2/report"]
    assert int(shown.headers["content-length"]) == len(shown.content)
    assert not [address for address in links(saved.text) if address.startswith("/")]
    assert shown.headers["vary"] == saved.headers["vary"] == "Accept"


def test_a_jobs_page_gets_the_links_of_the_server_that_sends_it(start):
    api = start()
    prices = (EXAMPLES / "prices.csv").read_bytes()
    job = api.finished(api.start_job("/v1/capm/betas?format=html", prices=prices, market="INDEX"))
    moved = start(root_path="/stats")
    assert links(follow(moved, page_at(moved, "/stats/ui/jobs"), "Report"), "Betaline") == ["/stats/"]
    assert not links(api.client.get(f"/v1/jobs/{job['id']}/result").text, "Betaline")


def test_a_comparison_is_offered_on_the_rows_that_suit_both(start, data):
    api = start()
    api.upload(data.rename(columns=str.upper), name="new")
    api.upload(data[["amount", "a"]], name="narrow")
    api.fit("ols", "amount ~ a", data, name="m")
    api.fit("ols", "amount ~ a + g", data, name="m", where="k > 1")
    choosing = follow(api, page_at(api, "/"), "Compare")
    assert len(links(choosing, "The .*")) == 2
    on_dataset = follow(api, choosing, "The dataset new")
    on_kept_rows = text_of(follow(api, choosing, "The training rows of m@2"))
    for page, where in ((text_of(on_dataset), None), (on_kept_rows, "k > 1")):
        expected = api.ok("/v1/comparisons", models=["m@1", "m@2"], data="new", where=where, include_training=True)
        assert f"{expected['differences'][0]['estimate']:.4g}" in page
        assert "are training rows of m@1 or m@2" in page and "cannot show which model is better" in page
    assert links(on_dataset, "All versions of m") == ["/ui/models/m"]


def test_a_pair_that_cannot_be_compared_is_told_why(api):
    first, second = (api.fit_line(new_name(), formula)["name"] for formula in ("y ~ x", "x ~ y"))
    assert "same target" in text_of(page_at(api, f"/ui/compare?champion={first}&challenger={second}"))
    assert "different_targets" in page_at(api, f"/ui/comparison?models={first}&models={second}", 422)


def test_an_imported_model_leads_to_a_report_on_a_dataset(start):
    api = start()
    api.ok("/v1/models/import", name="given", family="ols", coefficients={"x": 2})
    api.upload(LINE, name="2024")
    refusal = page_at(api, "/v1/models/given/report", 409)
    assert links(refusal, "Choose rows for a report") == ["/ui/versions/given#report"]
    assert "Findings" in follow(api, follow(api, page_at(api, "/"), "Report"), "The dataset 2024")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/ui/comparison?models=m&models=m", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("/ui/comparison?models=m&models=m", {"Origin": "http://localhost"}, 200),
        ("/ui/comparison?models=m&models=m", {"Origin": "http://localhost:3000"}, 401),
        ("/ui/comparison?models=m&models=m", {"Sec-Fetch-Site": "same-site"}, 403),
        ("/ui/versions/m/report", {}, 401),
        ("/ui/versions/m/drift", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("/ui/versions/m/score", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/ui/risk/betas", {"Origin": "http://localhost:3000"}, 401),
        ("/v1/models/m/refit", {"Sec-Fetch-Site": "same-origin"}, 401),
    ],
)
def test_a_password_sends_a_file_only_from_the_pages_own_forms(start, path, headers, status):
    api = start(api_keys="k:write")
    api.fit_line("m", headers={"Authorization": "Bearer k"})
    assert api.client.post(path, files=FILE, headers=headers, auth=("", "k")).status_code == status


@pytest.mark.parametrize(
    "path", ["/nowhere", "/v1/models/absent/report", "/v1/models?limit=0", "/v1/comparisons", "/static-offline-docs/no"]
)
def test_an_error_is_a_page_for_a_browser_alone(start, path):
    api = start(root_path="/stats")
    response = api.client.get(path)
    problem = problem_of(response, response.status_code)
    page = page_at(api, path, problem["status"])
    assert f"{problem['code']} {problem['detail']}".replace("`", "") in text_of(page)
    assert links(page, "Home") == ["/stats/"]
    assert "Accept" in response.headers["vary"]
    for headers in ({"Accept": "text/html"}, BROWSER | {"Sec-Fetch-Mode": "cors"}):
        assert problem_of(api.client.get(path, headers=headers), problem["status"]) == problem
