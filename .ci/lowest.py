"""Prints pip constraints that hold each direct dependency at the lowest version that pyproject.toml admits."""

import re
import tomllib
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parent.parent
FLOOR = re.compile(r"(?P<name>[\w.-]+)[^;]*>=\s*(?P<version>[\w.]+)")


def main() -> None:
    """Leaves out what constraints.txt pins: torch, whose other versions each take gigabytes."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
        floor = FLOOR.match(requirement)
        if floor and floor["name"] not in pinned:
            print(f"{floor['name']}=={floor['version']}")


if __name__ == "__main__":
    main()
