"""An external program as the function to optimize."""

import tempfile
import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import attrs

from asktell.cli.placeholders import Command, values_of
from asktell.cli.process import Process
from asktell.cli.results import ResultReader, report_in
from asktell.cli.workdir import Workdir
from asktell.errors import EvaluationError, InvalidValue
from asktell.loop.calling import Outdated, Result, current_trial

type Evaluating = Generator[Result, None, Any]


@attrs.frozen
class Program:
    """Runs a command for each trial. Making it refuses one that would ignore a parameter.

    Attributes:
        names: Those of the parameters.
        command: What to run.
        reader: Finds the result in its output.
        workdir: Where it runs and its output is kept; None for the calling folder, and no output.
        timeout: The seconds that a trial may take.
        stop_early: Whether its lines may be reports.
    """

    names: Sequence[str]
    command: Command
    reader: ResultReader
    workdir: Workdir | None = None
    timeout: float | None = None
    stop_early: bool = False
    _cancelled: threading.Event = attrs.field(factory=threading.Event, init=False)

    def __attrs_post_init__(self) -> None:
        used = set(self.command.used)
        for template in self.workdir.templates if self.workdir else ():
            used.update(template.used)
        for name in self.names:
            if name not in used:
                raise InvalidValue(
                    f"The command never uses {name!r}. Put {{{name}}} among its arguments, or in a --template."
                )

    def __call__(self, /, **_: Any) -> Evaluating:
        """Yields the current trial's reports, and returns its result. Closing the generator ends the program."""
        trial = current_trial()
        values = values_of(trial, self.names)
        arguments = self.command.filled(values)
        folder = self.workdir.prepare(trial.id, values) if self.workdir else None
        with ExitStack() as stack:
            logs = folder or stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            process = Process(arguments, folder, Path(logs), self.timeout, self._cancelled)
            try:
                with closing(process):
                    return (yield from self._follow(process))
            except EvaluationError as error:
                raise EvaluationError(f"{error} {process.last_words()}".strip()) from None

    def _follow(self, process: Process) -> Evaluating:
        last_report = None
        if self.stop_early:
            for lines in process.bursts():
                reports = [report for report in map(report_in, lines) if report]
                for last_report in reports:
                    is_news = last_report is reports[-1] and not process.is_ending()
                    yield last_report if is_news else Outdated(last_report.result, step=last_report.step)
        process.finish()
        return self.reader.read(process.stdout, last_report)

    def stop(self) -> None:
        """Ends every command that is still running."""
        self._cancelled.set()
