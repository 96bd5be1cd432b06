"""The names of a table's columns, and how values are spelt in its cells."""

from collections.abc import Iterable
from typing import Any

from asktell.definition import Definition
from asktell.sheets.cells import fold, readings
from asktell.space.parameters import Choice
from asktell.values import is_number


class Columns:
    """Parameters keep their names. Any other column that would clash with an earlier one gets a prefix."""

    def __init__(self, definition: Definition, outcomes: Iterable[str]) -> None:
        self.taken = list(definition.space.names)
        self.outcomes = {name: self.claim(name, "outcome") for name in dict.fromkeys([*definition.outcomes, *outcomes])}
        self.id, self.status, self.reason = (self.claim(name, "trial") for name in ("id", "status", "reason"))
        self.sem = {name: self.claim(f"{name} sem", "trial") for name in self.outcomes}

    def claim(self, name: str, prefix: str) -> str:
        while name in self.taken:
            name = f"{prefix} {name}"
        self.taken.append(name)
        return name


def spellings(choice: Choice) -> list[Any]:
    """A cell for each value. Text is quoted only where it would otherwise look like another value."""

    def look(value: Any) -> Any:
        found = readings(str(value))
        return found.get(".", fold(value))

    others = {look(value) for value in choice.values if not isinstance(value, str)}
    return [
        value
        if is_number(value)
        or isinstance(value, bool)
        or (isinstance(value, str) and value.strip() and look(value) not in others)
        else repr(value)
        for value in choice.values
    ]
