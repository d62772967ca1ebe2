"""The light wheel's files, with none of the server's packages to be found."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import new_name

ROOT = Path(__file__).parents[2]
WHOLE, LIGHT = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "light"))
HIDE = "import sys; sys.modules.update(dict.fromkeys('pyarrow pydantic fastapi scipy orjson {}'.split()))\n"
COMMAND = "from betaline.cli import main; main(prog_name='betaline')"


@pytest.fixture
def light(tmp_path, server):
    for source, target in LIGHT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items():
        (tmp_path / target).parent.mkdir(exist_ok=True)
        path = ROOT / "light" / source
        (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / target)

    def run(code, *arguments, hidden="numpy"):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "BETALINE_URL": str(server.client.base_url)}
        command = [sys.executable, "-c", HIDE.format(hidden) + code, *arguments]
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

    return run


def test_its_dependencies_have_the_bounds_of_the_whole_package():
    stated = [*LIGHT["project"]["dependencies"], *LIGHT["project"]["optional-dependencies"]["arrow"]]
    assert set(stated) <= set(WHOLE["project"]["dependencies"])


def test_commands_work_or_say_that_they_need_the_server(light):
    name = new_name()
    fitted = light(COMMAND, "fit", "examples/flats.csv", "--name", name, "--family", "ols", "--formula", "rent ~ area")
    assert "area" in fitted.stdout, fitted.stderr
    assert "prediction" in light(COMMAND, "predict", name, "examples/flats.csv").stdout
    for command in ("serve", "verify"):
        refusal = light(COMMAND, command)
        assert refusal.returncode == 1
        assert refusal.stderr.startswith(f"Error: `betaline {command}` needs the server")
    assert "ImportError: `betaline.load` needs the server" in light("from betaline import load").stderr


def test_a_frame_is_sent_without_arrow_unless_json_would_change_it(light, client):
    name = new_name()
    job = f"""
import betaline, pandas
client, flats = betaline.Client(), pandas.read_csv("examples/flats.csv")
client.fit("{name}", "ols", flats, formula="rent ~ area + district")
print(client.predict("{name}", pandas.concat([flats] * 9)).predictions[:200])
client.fit("{name}", "ols", flats.astype({{"age": "category"}}), formula="rent ~ age")
"""
    ended = light(job, hidden="")
    assert ended.stdout.strip() == str(client.predict(name, ROOT / "examples/flats.csv").predictions), ended.stderr
    assert "the column 'age'" in ended.stderr
    assert "betaline-client[arrow]" in ended.stderr
