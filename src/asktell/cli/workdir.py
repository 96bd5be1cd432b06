"""A folder for each trial of a program."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from asktell.cli.placeholders import Template
from asktell.cli.process import STDERR, STDOUT
from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer

TRIAL_ID = "{id}"


class Workdir:
    """Where trials run. Only the trial's number goes into a path, so no value can lead a write elsewhere.

    Attributes:
        templates: What is written into each folder.
    """

    def __init__(self, pattern: str, templates: Sequence[Template]) -> None:
        self.templates = templates
        self._pattern = pattern
        self._parts = str(Path(pattern).expanduser()).split(TRIAL_ID)
        self._files = [STDOUT, STDERR, *(template.name for template in templates)]
        if len(self._parts) == 1 or re.search("[{}]", "".join(self._parts)):
            raise InvalidValue(
                f"Cannot use --workdir {pattern!r}. It needs {{id}}, the trial's number, and takes no other braces, "
                "as in 'runs/{id}'."
            )
        folded = [name.casefold() for name in self._files]  # as Windows and macOS see them
        for template in templates:
            if folded.count(template.name.casefold()) > 1:
                raise InvalidValue(f"A trial's folder would get two files called {template.name!r}. Rename a template.")

    def check_unused(self, optimizer: Optimizer) -> None:
        """Refuses to go on if a trial that is yet to be asked would replace a file, such as another study's."""
        wildcard = "*".join(map(glob.escape, self._parts))
        numbered = re.compile("([0-9]+)".join(map(re.escape, self._parts)))
        folders = sorted(glob.glob(wildcard))
        known = {trial.id for trial in optimizer.trials}  # read second, as another run may be adding to both
        for folder in folders:
            match = numbered.fullmatch(folder)
            if match is None or int(match[1]) in known:
                continue
            for name in self._files:
                if Path(folder, name).exists():
                    raise InvalidValue(
                        f"{Path(folder, name)} is not from this study, and was kept. "
                        f"Move its folder, or choose another --workdir than {self._pattern!r}."
                    )

    def prepare(self, trial_id: int, values: Mapping[str, Any]) -> Path:
        """The trial's folder, with its templates filled in. All else that an interrupted try left there stays."""
        folder = Path(str(trial_id).join(self._parts))
        folder.mkdir(parents=True, exist_ok=True)
        for template in self.templates:
            template.write(folder, values)
        return folder
