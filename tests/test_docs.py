"""The manual's examples, and those in examples/, run as written."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from asktell import Optimizer

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|toml|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(text, namespace)
        elif language == "toml":
            Path("space.toml").write_text(text)
        elif text.startswith("asktell"):
            subprocess.run(["sh", "-ec", text], check=True)


@pytest.mark.parametrize(
    ("name", "works"),
    [
        ("branin", lambda made: made["opt"].best.value < 0.5),
        ("tune_digits", lambda made: made["opt"].best.value > 0.97),
        ("own_acquisition", lambda made: made["result"].summary["median"].idxmax() == "random"),
    ],
)
def test_example(name, works):
    assert works(runpy.run_path(ROOT / f"examples/{name}.py"))


def test_training_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opt = runpy.run_path(str(ROOT / "examples/train_network.py"), run_name="__main__")["opt"]
    assert {trial.status for trial in opt.trials} == {"complete", "stopped"}
    assert opt.best.value < 0.3  # half the variance of the data
    assert all(Path(f"network/{trial.id}.pt").exists() for trial in opt.trials)


def test_simulator_example(cli, tmp_path):
    shutil.copytree(ROOT / "examples/simulator", tmp_path, dirs_exist_ok=True)
    for line in Path("run.sh").read_text().splitlines():
        if line.startswith("asktell"):
            cli(*shlex.split(line)[1:])
    best = Optimizer.open("study.db").best
    assert 30 < best.params["angle"] < 42  # drag lowers it from 45
    assert f"angle = {best.params['angle']}" in Path(f"runs/{best.id}/throw.in").read_text()
