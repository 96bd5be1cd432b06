"""What the headers and marks in a user's own sheets mean."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.values import finite, is_number, normal_text, plain

MEANINGS = ("failed", "blank")  # of a mark, besides a number
QUOTE = 'In TOML, put a mark in quotes: "n.d." = 0.'
PARTS = ("columns", "marks")


@attrs.frozen(slots=False)
class Vocabulary:
    """It is stored with a study.

    Attributes:
        columns: By the user's header, the study's column that it stands for.
        marks: By a result's text, the number that it stands for, or one of `MEANINGS`. By a column's name, such marks
            for that column alone.
    """

    columns: Mapping[str, str] = attrs.Factory(dict)
    marks: Mapping[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, given: Any) -> Vocabulary:
        """From the `sheets` argument."""
        if not isinstance(given, Mapping) or not all(isinstance(part, Mapping) for part in given.values()):
            example = {"columns": {"Yield (%)": "yield"}, "marks": {"n.d.": 0}}
            raise InvalidType(f"sheets must be like {example}, not {given!r:.80}.")
        for part in given.keys() - set(PARTS):
            raise unknown("part of sheets", part, PARTS)
        columns = {str(header): str(name) for header, name in given.get("columns", {}).items()}
        return cls(columns, _marks(given.get("marks", {})))

    @cached_property
    def _meanings(self) -> dict[tuple[str | None, str], float | str]:
        """By column, or None for any result, and by bare mark."""
        scopes: dict[str | None, Any] = {
            name: marks for name, marks in self.marks.items() if isinstance(marks, Mapping)
        }
        scopes[None] = {mark: meaning for mark, meaning in self.marks.items() if mark not in scopes}
        return {(name, _bare(mark)): meaning for name, marks in scopes.items() for mark, meaning in marks.items()}

    def meaning(self, cell: Any, column: str, is_result: bool) -> float | str | None:
        """What a cell stands for, or None if it is no mark."""
        if not self.marks:
            return None
        general = self._meanings.get((None, _bare(cell))) if is_result else None
        return self._meanings.get((column, _bare(cell)), general)

    def check(self, parameters: Sequence[str], outcomes: Sequence[str]) -> None:
        """Refuses a header that stands for no column of the study."""
        known = [*parameters, *outcomes, *(f"{name} sem" for name in outcomes), "id", "status", "reason"]
        for name, meaning in self.marks.items():
            if isinstance(meaning, Mapping) and name not in [*parameters, *outcomes]:
                raise InvalidValue(f"There is no column {name!r} to have marks of its own. {QUOTE}")
        for header, name in self.columns.items():
            if name not in known:
                raise unknown(f"column, for the header {header!r},", name, known)
            if header in known and header != name:
                raise InvalidValue(f"{header!r} is a column of the study, and cannot stand for {name!r}. Remove that.")


def _bare(mark: Any) -> str:
    """Equal for "N.D." and "n. d.", or "<5" and "< 5"."""
    return "".join(normal_text(str(mark)).casefold().split())


def _marks(given: Mapping[Any, Any], may_nest: bool = True) -> dict[str, Any]:
    marks: dict[str, Any] = {}
    meanings: dict[str, Any] = {}
    for mark, meaning in given.items():
        is_column = may_nest and isinstance(meaning, Mapping)
        marks[str(mark)] = _marks(meaning, may_nest=False) if is_column else _meaning(mark, meaning)
        if meanings.setdefault(_bare(mark), meaning) != meaning:
            raise InvalidValue(f"The mark {mark!r} has two meanings, as case and spaces do not count. Remove one.")
    return marks


def _meaning(mark: Any, meaning: Any) -> float | str:
    if is_number(plain(meaning)):
        return finite(meaning, f"The mark {mark!r}")
    if (word := str(meaning).strip().lower() or "blank") in MEANINGS:
        return word
    raise InvalidValue(f'The mark {mark!r} must stand for a number, "failed" or "blank", not {meaning!r:.80}. {QUOTE}')
