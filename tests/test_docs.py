"""The manual's examples, and those in examples/, run as written."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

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
