"""The file that trials are written to. Only a sheet that the study wrote, and has been told, is replaced."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from asktell.errors import InvalidValue
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.tables.columns import Columns
from asktell.tables.export import to_frame
from asktell.tables.formats.findings import describe
from asktell.tables.formats.write import check_writable, write_sheet
from asktell.tables.importing import Plan
from asktell.tables.reading import read_table


class OutFile:
    """A path that may be written. Making it refuses one whose file holds anything that the study does not."""

    def __init__(self, study: Study, path: Path) -> None:
        check_writable(path)
        self.path = path
        self._columns = Columns(study.definition, study.all())
        self._definition = study.definition
        self._written = False
        self._stamp = _stamp(path)
        if path.exists() and path.stat().st_size and (objection := _objection(study, path)):
            raise InvalidValue(f"{path} was kept. Choose another name. {objection}")

    def write(
        self, trials: Sequence[Trial], with_times: bool = False, predictions: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        """Replaces the file. It does not touch the study, so it can be called during a write."""
        if _stamp(self.path) != self._stamp:
            raise InvalidValue(f"{self.path} was saved just now, so it was kept. Try again.")
        write_sheet(to_frame(self._definition, trials, self._columns, with_times, predictions), self.path)
        self._stamp = _stamp(self.path)
        self._written = True

    def retract(self) -> None:
        """Removes what was written, so that nobody runs trials that the study failed to save."""
        if self._written and _stamp(self.path) == self._stamp:
            self.path.resolve().unlink()


def _stamp(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _objection(study: Study, path: Path) -> str | None:
    """What would be lost with the file."""
    try:
        table = read_table(study, path)
    except InvalidValue as error:
        return f"It may hold untold results: {error}"
    with study.reading():
        plan = Plan(study, table, study.next_id, correct=False)
    sheet = table.sheets[0]
    if plan.faults:
        return f"It may hold untold results:\n{describe(plan.faults)}"
    if plan.changed:
        return "It holds untold results or edits, which `asktell tell` records."
    if len(table.sheets) + len(table.other_tabs) > 1:
        return "It has several tabs."
    if table.columns.id not in sheet.frame or table.columns.status not in sheet.frame:
        return "It is not a sheet that this study wrote."
    if sheet.extras:
        return f"It holds {' and '.join(sheet.extras)}."
    if plan.passed_over:
        return f"Its row {plan.passed_over[0].number} has no result, and holds something that the study does not."
    return None
