"""A store of each released format opens whole, and answers as it did when it was written."""

import json
import os
import shutil
from contextlib import closing

import pytest

from betaline.settings import Settings
from betaline.store import Store
from betaline.store.revisions import revision_of
from betaline.store.schema import REVISIONS
from tests.store.record_format import FORMATS, RECORDED
from tests.support import betaline, environment_of

# Warnings that were due when an answer was recorded, and that it lacked.
GAINED_WARNINGS = {("0001", "models/softmax/predict"): [{"code": "separation"}]}


def assert_still_holds(found, recorded, at):
    """Later releases may add fields and reword messages."""
    if isinstance(recorded, dict):
        for key in recorded.keys() - {"message"}:
            assert_still_holds(found[key], recorded[key], f"{at}.{key}")
    elif isinstance(recorded, list):
        for each, expected in zip(found, recorded, strict=True):
            assert_still_holds(each, expected, at)
    else:
        assert found == (pytest.approx(recorded, rel=1e-9) if isinstance(recorded, float) else recorded), at


@pytest.mark.parametrize("revision", RECORDED)
def test_a_released_store_opens_whole(start, place, tmp_path, revision):
    if "database_url" in place:
        assert (
            betaline(
                "restore", shutil.copytree(FORMATS / revision, tmp_path / "old"), **environment_of(place)
            ).returncode
            == 0
        )
    else:
        shutil.copytree(FORMATS / revision, place["store"])
    api, lines = start(), (FORMATS / revision / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    for method, path, body, recorded in map(json.loads, lines):
        if gained := GAINED_WARNINGS.get((revision, path)):
            recorded["warnings"] += gained
        if path == "models/softmax":  # its terms with no finite estimate once showed where the search stopped
            for row in recorded["coefficients"]:
                if row["std_error"] is None:
                    row |= dict.fromkeys(("estimate", "ratio", "standardized"))
        assert_still_holds(api.client.request(method, f"/v1/{path}", json=body).json(), recorded, path)
    exported = next(recorded for _, path, _, recorded in map(json.loads, lines) if path.endswith("/export"))
    assert api.client.post("/v1/models/import", json=exported).status_code == 201
    assert api.fit_line("line", headers={"Idempotency-Key": "first"})["version"] == 1
    assert api.fit_line("line")["version"] == 3
    assert betaline("verify", **environment_of(place)).returncode == 0


@pytest.mark.parametrize("released", ["0001", "0002"])
def test_only_a_store_that_will_be_written_is_upgraded(tmp_path, monkeypatch, released):
    settings = Settings(store=str(shutil.copytree(FORMATS / released, tmp_path / "store")))

    def revision(**options):
        with closing(Store(settings, **options)) as store, store.database.reading() as connection:
            assert store.registry.resolve("ols").version == 1
            return revision_of(connection)

    assert revision(create=False) == released
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        assert revision() == released
    assert revision() == REVISIONS[-1] != released
