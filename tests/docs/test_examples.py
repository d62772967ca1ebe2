"""The manual's `sh` and `python` blocks run against a real server, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from betaline.settings import Settings
from tests.support import EXAMPLES, ROOT, running_server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCUMENTED_URL = "http://127.0.0.1:8000"
FENCED = re.compile(r"^ *```(\S*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```text output\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r'(?:\]\(|src=")(?![a-z]+:)([^)"\s]+)[)"]')
# Under pipefail, a `head` that leaves early would fail the command that feeds it.
PRELUDE = """\
curl() { command curl --disable --fail-with-body --silent --show-error "$@"; }
head() { command head "$@" && cat > /dev/null; }
"""


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def as_shell(tag, code):
    """Python that uses a generated client is left to the tests that generate one."""
    if tag == "python" and re.search(r"\bbetaline\b", code):
        return f"python - <<'PYTHON'\n{code}PYTHON\n"
    return code if tag == "sh" else ""


def anchors(page):
    headings = re.findall(r"^#+ +(.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def run(folder, *command, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BETALINE_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=600,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def after_the_demo(tmp_path_factory):
    """A folder with the examples and the demo's store. Each page starts from a copy."""
    folder = tmp_path_factory.mktemp("demo")
    shutil.copytree(EXAMPLES, folder / "examples")
    run(folder, sys.executable, "examples/demo.py")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run(page, after_the_demo, tmp_path):
    """A page's blocks share one shell, so later ones may use what earlier ones made.

    Every line of a block that is marked `text output` must be among what they print.
    """
    script = "".join(as_shell(tag, code) for tag, code in FENCED.findall(page.read_text(encoding="utf-8")))
    if not script:
        return
    for program in ("bash", "curl", "jq"):
        if program in ("bash", *re.findall(r"\w+", script)) and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    shutil.copytree(after_the_demo, tmp_path, dirs_exist_ok=True)
    settings = {"BETALINE_HOST": "127.0.0.1", "BETALINE_ACCESS_LOG": "false"}
    with running_server(tmp_path / "models", fresh=page.parent == ROOT, **settings) as served:
        url = str(served.client.base_url).rstrip("/")
        (tmp_path / "page.sh").write_text(PRELUDE + script.replace(DOCUMENTED_URL, url), encoding="utf-8")
        printed = run(tmp_path, "bash", "-e", "-v", "-o", "pipefail", "page.sh", BETALINE_URL=url)
    shown = "".join(OUTPUT.findall(page.read_text(encoding="utf-8"))).splitlines()
    assert not [line for line in shown if line not in printed]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "models/README.md"], ids=name_of)
def test_relative_links_resolve(page):
    broken = []
    for link in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {(index.parent / link).resolve() for link in LINK.findall(prose(index))} == {index}


def test_every_setting_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    missing = [name for name in Settings.model_fields if f"`{name}`" not in manual and f"_{name.upper()}" not in manual]
    assert not missing
