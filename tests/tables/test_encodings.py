"""Windows-1252 fits nearly any bytes, so what was read in it unasked is quoted."""

import json

import pytest

from tests.support import codes, new_name, terms
from tests.tables.test_files import read, values

TOWNS = "town,цена,x,y\n{0},1,1,1\n{0},2,3,2\n{1},4,2,4\n{1},3,5,6\n".format("Москва", "Омск")


@pytest.mark.parametrize(
    ("content", "misread"),
    [
        (TOWNS.encode("cp1251"), "Ìîñêâà"),
        ("town,y\n北京,1\n北京,2\n上海,4\n上海,6\n".encode("gbk"), "±±¾©"),
        ("town,y,note\nKöln,1,a\nKöln,2,a\nUlm,4,a\nUlm,6,".encode() + b"\xa0\n", "KÃ¶ln"),
    ],
)
def test_a_used_level_is_quoted(api, content, misread):
    (warning,) = api.fit("ols", "y ~ town", content)["warnings"]
    assert warning["code"] == "encoding_assumed"
    assert misread in warning["message"]
    assert "encoding_assumed" in codes(api.ok(f"/v1/datasets/{new_name()}", verb="PUT", data=content))


def test_only_what_is_used_and_unnamed_draws_it(api):
    content = TOWNS.encode("cp1251")
    assert codes(api.fit("ols", "y ~ x", content)) == []
    assert "encoding_assumed" in codes(api.fit("ols", "y ~ . - town", content))
    named = api.fit("ols", "y ~ town", content, encoding="cp1251")
    assert (codes(named), terms(named)[1]) == ([], "town[Омск]")
    assert codes(api.fit("ols", "y ~ town", content, encoding="cp1252")) == []


def test_a_refusal_names_the_encoding_as_a_cause(api):
    content = TOWNS.encode("cp1251")
    assert "Windows-1252" in api.fit_refused("ols", "y ~ цена", content)["detail"]
    model = api.fit("ols", "y ~ town", TOWNS.encode())
    assert "Windows-1252" in api.refused(f"/v1/models/{model['name']}/predict", data=content)["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("judged", [100, 101, 102, 103])
def test_a_file_may_be_longer_than_what_is_judged(monkeypatch, encoding, judged):
    monkeypatch.setattr("betaline.tables.files._SAMPLE_BYTES", judged)
    towns = {"town": ["Ulm"] * 100 + ["Köln"]}
    assert values(read(json.dumps(towns, ensure_ascii=False).encode(encoding))) == towns
    assert values(read(("town\n" + "Öö\n" * 100).encode(encoding))) == {"town": ["Öö"] * 100}
