"""The names of a table's columns, and how choices are spelt in its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from asktell.space.choice import Choice
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.tables.formats.cells import fold, legible, readings
from asktell.values import is_number

LINE_END = re.compile("[\r\n]")
PREDICTED = {"mean": "predicted", "low": "low", "high": "high"}


class Columns:
    """The table of a study's trials. Parameters keep their names; any other column that would clash gets a prefix.

    Attributes:
        names: Every column.
        outcomes: The column of each outcome; and so `sem` and `notes`.
        times: The columns that only an export has. Their names leave "started" and "duration" to the user.
        predicted: By outcome, the column of each part of its `Prediction`. Only a sheet to fill in has them.
        choices: For each `Choice`, the cell and the value of all that it offers or a trial holds.
    """

    def __init__(self, definition: Definition, trials: Sequence[Trial]) -> None:
        outcomes = dict.fromkeys([*definition.outcomes, *(name for trial in trials for name in trial.outcomes)])
        notes = dict.fromkeys(name for trial in trials for name in trial.notes)
        self.names = list(definition.space.names)
        self.outcomes = {name: self._claim(name, "outcome") for name in outcomes}
        self.id = self._claim("id", "trial")
        self.status = self._claim("status", "trial")
        self.reason = self._claim("reason", "trial")
        self.sem = {name: self._claim(f"{name} sem", "trial") for name in outcomes}
        self.step = self._claim("trial step", "trial")
        self.started = self._claim("trial started (UTC)", "trial")
        self.finished = self._claim("trial finished (UTC)", "trial")
        self.duration = self._claim("trial duration (s)", "trial")
        self.times = [self.step, self.started, self.finished, self.duration]
        self.predicted = {
            name: {part: self._claim(f"{name} {word}", "trial") for part, word in PREDICTED.items()}
            for name in definition.outcomes
        }
        # A header that was once a note, in whatever case, now stands for the parameter or outcome of that name.
        own = set(map(fold, [*definition.space.names, *definition.outcomes]))
        self.notes = {name: self._claim(f"note {name}" if fold(name) in own else name, "note") for name in notes}
        self.choices: dict[str, list[tuple[Any, Any]]] = {}
        for name, parameter in definition.space.by_name.items():
            if isinstance(parameter, Choice):
                held = [trial.params[name] for trial in trials if name in trial.params]
                values = list({repr(value): value for value in [*parameter.values, *held]}.values())
                self.choices[name] = list(zip(_spellings(values), values, strict=True))

    def _claim(self, name: str, prefix: str) -> str:
        column = LINE_END.sub(" ", legible(name)).strip() or prefix  # as a file gives it back
        while column in self.names:
            column = f"{prefix} {column}"
        self.names.append(column)
        return column


def _look(value: Any) -> Any:
    """What a spreadsheet may turn the value's text into."""
    return readings(str(value)).get(".", fold(value))


def _spellings(values: Sequence[Any]) -> list[Any]:
    """A cell for each value. Text is quoted only where it would otherwise be lost, or look like another value."""
    other_types = {_look(value) for value in values if not isinstance(value, str)}
    quoted_forms = {repr(value) for value in values if isinstance(value, str)}
    trimmed = Counter(value.strip() for value in values if isinstance(value, str))
    looks = Counter(map(_look, values))

    def needs_quotes(text: str) -> bool:
        look = _look(text)
        lost = not text.strip() or legible(text) != text or "\r" in text
        bare = text.strip()
        padding_matters = text != bare and (trimmed[bare] > 1 or bare.startswith("'"))
        same_number = is_number(look) and looks[look] > 1
        return lost or padding_matters or same_number or look in other_types or text in quoted_forms

    def spell(value: Any) -> Any:
        if isinstance(value, str):
            return legible(repr(value)) if needs_quotes(value) else value
        return value if is_number(value) or isinstance(value, bool) else legible(repr(value))

    return [spell(value) for value in values]
