"""The generated pages are current, and explain exactly the codes that the source gives."""

import ast
import re
import runpy
from collections import defaultdict

import pytest

from betaline.api.responses.problems import problem_document
from betaline.errors import BetalineError
from tests.support import ROOT

GENERATOR = runpy.run_path(ROOT / "openapi/reference_pages.py")
WARNINGS = GENERATOR["CODES"]["warnings"]
ERRORS = {(int(status[:3]), code) for status, codes in GENERATOR["CODES"]["errors"].items() for code in codes}
WARNING_CALLS = {"Notice", "RowCountNotice", "warn", "warning"}
STATUS_OF_CALL = {"invalid": 422, "over_limit": 413} | {
    kind.__name__: problem_document(kind("", ""))["status"] for kind in BetalineError.__subclasses__()
}


@pytest.fixture(scope="module")
def nodes():
    """Of the server's source. The client has codes of its own, for failures to reach a server."""
    paths = [path for path in (ROOT / "service/betaline").rglob("*.py") if not {"client", "cli"} & set(path.parts[-3:])]
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]


def codes_passed(nodes):
    """Each call's name and literal code, for every function or class that takes a `code`."""
    places = defaultdict(set, {name: {0} for name in [*WARNING_CALLS, *STATUS_OF_CALL]})
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
        elif isinstance(node, ast.ClassDef):
            names = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
        else:
            continue
        if "code" in names:
            places[node.name].add(names.index("code"))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        for place, argument in enumerate(call.args):
            if place in places[name] and re.fullmatch(r"'[a-z0-9_]+'", ast.unparse(argument)):
                yield call, name, argument.value


def test_the_pages_are_up_to_date(api):
    for name, text in GENERATOR["reference_pages"](api.get("/openapi.json")).items():
        assert (ROOT / "docs/reference" / name).read_text("utf-8") == text, "run `make openapi`"


def test_every_code_has_an_entry_under_its_status(nodes):
    passed = list(codes_passed(nodes))
    either = {*WARNINGS, *(code for _, code in ERRORS)}
    missing = set()
    for call, name, code in passed:
        first = getattr(call.args[0], "value", None)
        status = first if isinstance(first, int) else STATUS_OF_CALL.get(name)
        if not ((status, code) in ERRORS if status else code in (WARNINGS if name in WARNING_CALLS else either)):
            missing.add(f"{code} ({status or name})")
    assert {"rows_dropped", "model_not_found", "ambiguous_sheet"} <= {code for _, _, code in passed}
    assert not missing, "add these to openapi/codes.toml"


def test_every_entry_is_in_the_source(nodes):
    literals = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert not {*WARNINGS, *(code for _, code in ERRORS)} - literals
