import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner
from hatchling.builders.wheel import WheelBuilder

from asktell.cli import main

ROOT = Path(__file__).parent.parent


@pytest.fixture(params=["auto", "ei", "lcb"])
def strategy(request):
    return request.param


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in `tmp_path`. Returns its output, or its messages if it is expected to fail."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return invoke


def place(kind, tmp_path):
    """A place for a new study. PostgreSQL is tested when ASKTELL_TEST_POSTGRESQL holds a server's URL."""
    if kind != "postgresql":
        yield str(tmp_path / "study.db") if kind == "sqlite" else None
        return
    if not (url := os.environ.get("ASKTELL_TEST_POSTGRESQL")):
        pytest.skip("ASKTELL_TEST_POSTGRESQL is not set")
    schema = f"test_{uuid.uuid4().hex}"
    yield f"{url}?options=-csearch_path%3D{schema}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def storage(request, tmp_path):
    yield from place(request.param, tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    yield from place(request.param, tmp_path)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, one that another user can reach."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def postgresql(tmp_path):
    yield from place("postgresql", tmp_path)


@pytest.fixture(scope="session")
def installed_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (wheel,) = WheelBuilder(str(ROOT / "examples/asktell-cmaes")).build(directory=str(folder), versions=["standard"])
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--target",
        folder / "site",
    ]
    subprocess.run([*install, wheel], check=True)
    return folder / "site"


@pytest.fixture
def plugin(installed_plugin, monkeypatch):
    """The CMA-ES example, installed by pip."""
    monkeypatch.syspath_prepend(installed_plugin)
