"""What the headers and marks in a user's own sheets mean."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.values import finite, is_number, normal_text, plain

MEANINGS = ("failed", "blank")  # of a mark, besides a number
PARTS = ("columns", "marks")


@attrs.frozen(slots=False)
class Vocabulary:
    """It is stored with a study.

    Attributes:
        columns: By the user's header, the study's column that it stands for.
        marks: By a cell's text, the number that it stands for, or one of `MEANINGS`.
    """

    columns: Mapping[str, str] = attrs.Factory(dict)
    marks: Mapping[str, float | str] = attrs.Factory(dict)

    @classmethod
    def of(cls, given: Any) -> "Vocabulary":
        """From the `sheets` argument."""
        if not isinstance(given, Mapping) or not all(isinstance(part, Mapping) for part in given.values()):
            example = {"columns": {"Yield (%)": "yield"}, "marks": {"n.d.": 0}}
            raise InvalidType(f"sheets must be like {example}, not {given!r:.80}.")
        for part in given.keys() - set(PARTS):
            raise unknown("part of sheets", part, PARTS)
        columns = {str(header): str(name) for header, name in given.get("columns", {}).items()}
        marks = {str(mark): _meaning(mark, meaning) for mark, meaning in given.get("marks", {}).items()}
        return cls(columns, marks)

    @cached_property
    def _by_bare_mark(self) -> dict[str, float | str]:
        return {_bare(mark): meaning for mark, meaning in self.marks.items()}

    def meaning(self, cell: Any) -> float | str | None:
        """What a cell stands for, or None if it is no mark."""
        return self._by_bare_mark.get(_bare(cell)) if self.marks else None

    def check(self, parameters: Sequence[str], outcomes: Sequence[str]) -> None:
        """Refuses a header that stands for no column of the study."""
        known = [*parameters, *outcomes, *(f"{name} sem" for name in outcomes), "id", "status", "reason"]
        for header, name in self.columns.items():
            if name not in known:
                raise unknown(f"column, for the header {header!r},", name, known)
            if header in known and header != name:
                raise InvalidValue(f"{header!r} is a column of the study, and cannot stand for {name!r}. Remove that.")


def _bare(mark: Any) -> str:
    """Equal for "N.D." and "n. d.", or "<5" and "< 5"."""
    return "".join(normal_text(str(mark)).casefold().split())


def _meaning(mark: Any, meaning: Any) -> float | str:
    if is_number(plain(meaning)):
        return finite(meaning, f"The mark {mark!r}")
    if (word := str(meaning).strip().lower() or "blank") in MEANINGS:
        return word
    raise InvalidValue(
        f'The mark {mark!r} must stand for a number, "failed" or "blank", not {meaning!r:.80}. In TOML, put a mark '
        'in quotes: "n.d." = 0.'
    )
