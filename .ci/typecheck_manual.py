"""Runs mypy on the Python examples of the README and the manual, as a user's editor would."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def as_program(page: str) -> str:
    """A page's examples as one program, each on the lines that it has in the page."""
    program = ""
    for block in PYTHON_BLOCK.finditer(page):
        lines_before = page.count("\n", 0, block.start(1))
        program += "\n" * (lines_before - program.count("\n"))
        program += block[1]
    return program


def main() -> int:
    """Checks every page, and returns mypy's exit status."""
    with tempfile.TemporaryDirectory() as folder:
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            program = as_program(page.read_text(encoding="utf-8"))
            Path(folder, f"{page.stem}_md.py").write_text(program, encoding="utf-8")
        # The project's settings, less the one that asks for annotations: examples need none.
        command = [sys.executable, "-m", "mypy", "--allow-untyped-defs", "--check-untyped-defs", folder]
        return subprocess.run(command, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
