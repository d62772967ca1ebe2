"""The home page, and the lists of models, versions, datasets and jobs."""

import re
from pathlib import Path

import pytest

from tests.operations.browsing.support import BROWSER, MARKUP, follow, links, page_at, text_of
from tests.support import LINE

JAVA = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"


def names_in(page):
    return [address.rpartition("/")[2] for address in links(page, "Versions")]


@pytest.mark.parametrize("accept", ["*/*", "application/json", JAVA])
def test_a_program_is_sent_to_the_docs_and_needs_no_key(start, accept):
    response = start(api_keys="k:read").client.get("/?any=1", headers={"Accept": accept}, follow_redirects=False)
    assert (response.status_code, response.headers["location"], response.headers["vary"]) == (307, "/docs", "Accept")


def test_the_home_page_lists_what_is_stored(start, data):
    api = start()
    api.fit_line("rent")
    fitted = api.fit("ols", "amount ~ a + I(2 * a)", data, name="rent")
    api.ok("/v1/models/rent/aliases/live", verb="PUT", version=1)
    api.upload(data, name="flats")
    api.finished(api.start_job("/v1/models/rent/score", data="flats", output="scores"))
    failed = api.finished(api.start_job("/v1/models", name="m", family="poisson", formula="shift ~ a", data=data))
    response = api.client.get("/", headers=BROWSER)
    shown = text_of(response.text)
    assert response.headers["vary"] == "Accept"
    assert f"rent @2 live → 1 {fitted['formula']} ols R² {fitted['statistics']['r_squared']:.4g}" in shown
    assert fitted["warnings"][0]["code"].replace("_", " ") in shown
    assert "flats 300 11" in shown
    assert f"fit {failed['id']} failed {failed['error']['code']}" in shown
    assert re.search("score [0-9a-f]+ succeeded scores", shown)
    assert not [path for path in api.get("/openapi.json")["paths"] if path.startswith("/ui")]


def test_a_search_finds_every_word_in_any_case(start):
    api = start()
    api.fit_line("rent", description="Für MÜNCHEN \0", tags={"desk": "homes"})
    api.fit("poisson", "y ~ log(x)", LINE, name="claims_100")
    api.ok("/v1/models/claims_100/aliases/live", verb="PUT", version=1)
    api.upload(LINE, name="rents")
    expected = {"münchen homes": ["rent"], "LIVE": ["claims_100"], "poisson log(": ["claims_100"], "_": ["claims_100"]}
    for words, names in (expected | {"%": [], "formula": [], "none": [], "rent poisson": []}).items():
        assert names_in(page_at(api, "/", params={"q": words})) == names, words
    assert links(page_at(api, "/?q=rent"), "rents")
    assert "No datasets match “live”" in text_of(page_at(api, "/?q=live"))


def test_paging_reaches_every_match_and_opens_only_the_models_shown(start):
    api = start()
    for name in ["other", *(f"m{number:02}" for number in range(23))]:
        api.ok("/v1/models/import", name=name, family="ols", coefficients={"x": 1}, tags=[name[0] * 3])
    restarted = start()
    opened = []
    files = restarted.store.files
    open_file = files.open
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(files), "open", lambda _, key: opened.append(key) or open_file(key))
        first = page_at(restarted, "/?q=mmm")
    second = follow(api, first, "Next")
    assert len(opened) == len(names_in(first)) == 20
    assert sorted(names_in(first) + names_in(second)) == [f"m{number:02}" for number in range(23)]
    assert names_in(follow(api, second, "Previous")) == names_in(first)
    assert names_in(page_at(api, "/ui/models?q=mmm&page=99")) == names_in(second)
    assert "<code>page</code>" in page_at(api, "/ui/models?page=0", 422)


def test_a_damaged_model_is_marked_and_spoils_nothing_else(start, place):
    api = start()
    for name in ("good", "bad", "bad"):
        api.fit_line(name)
    Path(place["store"], api.store.registry.resolve("bad@2").artifact_key).write_bytes(b"junk")
    api = start()
    home = page_at(api, "/")
    assert (sorted(names_in(home)), links(home, "Report")) == (["bad", "good"], ["/v1/models/good@1/report"])
    assert "Restore artifacts/" in text_of(follow(api, home, "damaged"))
    assert links(page_at(api, "/ui/models/bad"), "Report") == ["/v1/models/bad@1/report"]
    assert "artifact_damaged" in text_of(page_at(api, "/ui/compare?champion=bad@1&challenger=bad@2"))


def test_users_text_stays_text(start):
    api = start()
    rows = {MARKUP: [1, 2, 3, 5, 4, 7], "y": [MARKUP, "b", "b", MARKUP, "b", MARKUP]}
    api.upload(rows, name="rows")
    api.ok("/v1/models", name="m", family="logistic", target="y", data=rows, description=MARKUP, tags={MARKUP: MARKUP})
    query = {"q": MARKUP, "champion": MARKUP, "challenger": "m"}
    paths = ("/", "/ui/models", "/ui/models/m", "/ui/versions/m", "/ui/datasets/rows", "/ui/compare")
    pages = [page_at(api, path, params=query) for path in paths]
    for page in [*pages, page_at(api, "/v1/models/m@<img src=x>/report", 404)]:
        assert "&lt;img src=x&gt;" in page
        assert not re.search("<script|<img", page)


@pytest.mark.parametrize(
    ("headers", "address"),
    [
        ({"Host": "risk.example:81"}, "http://risk.example:81"),
        ({"X-Forwarded-Host": "risk.example, inner", "X-Forwarded-Proto": "https"}, "https://risk.example"),
        ({"X-Forwarded-Host": "$(date)"}, "http://localhost"),
    ],
)
def test_the_first_command_has_the_address_that_the_browser_used(start, headers, address):
    page = page_at(start(root_path="/stats", api_keys="k:read"), "/stats/", headers=headers, auth=("", "k"))
    assert f'curl {address}/stats/v1/models -H "Authorization: Bearer $BETALINE_API_KEY" -d' in text_of(page)


def test_pages_need_a_key_that_may_read(start):
    api = start(api_keys="r:read,p:predict")
    for path in ("/", "/ui/models", "/ui/datasets", "/ui/jobs", "/ui/compare"):
        assert api.client.get(path, headers=BROWSER).headers["www-authenticate"].startswith("Basic")
        assert links(page_at(api, path, 401), "API docs") == ["/docs"]
        refusal = page_at(api, path, 403, auth=("", "p"))
        page_at(api, path, auth=("", "r"))
    (sign_in,) = links(refusal, "Sign in with another key")
    page_at(api, sign_in, 401, auth=("", "p"))
    assert "Fit your first model" in page_at(api, sign_in, auth=("", "r"))
