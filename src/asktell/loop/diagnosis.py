"""Showing failures, and telling a broken function from a region that fails.

Only a point that once worked can tell them apart. So after a suspicious streak of failures such a point is run
again, as a control. Until any point has worked, the length of the streak has to decide.
"""

import math
import re
import traceback
from collections.abc import Hashable
from typing import Any

from asktell.errors import EvaluationError, warn
from asktell.loop.evaluation import Evaluation
from asktell.study import transitions
from asktell.study.storage.base import Change
from asktell.study.study import Study
from asktell.study.trial import Trial

SHORTEST_STREAK = 5  # a handful of trials is what a broken function may cost
CLOSING_STREAK = 3  # where nothing failed before, this many make the budget's last trial a control
LONGEST_STREAK = 20  # however common failures are. NaN is deliberate, so it always gets this many before any success
NONE_STREAK = 8  # None may be deliberate, or a forgotten `return`
FALSE_ALARM = 1e-4  # the chance that a streak and its control all fail at the study's usual rate


class Diagnosis:
    """Watches the evaluations of one run."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._shown: set[Hashable] = set()
        self._streak: list[Evaluation] = []
        self._control: int | None = None  # the id of the one under way
        self._failed_control: Evaluation | None = None
        self._controls_tell = True  # until one shows that the function cannot repeat a point

    def observe(self, evaluation: Evaluation, stored: Trial) -> None:
        """Takes in an evaluation, and the trial that it has become."""
        has_values = any(value is not None for value in stored.outcomes.values())
        if stored.status == "stopped" and has_values:
            # The function can yield results, but may yet raise later on.
            self._streak = [other for other in self._streak if other.error is not None or self._failed_control]
            return
        failed = stored.status != "complete"
        if evaluation.trial.id == self._control:
            self._control = None
            if failed and _describe(evaluation)[0] not in {_describe(other)[0] for other in self._streak}:
                self._controls_tell = False
                self._show(evaluation)
                self._study.write(lambda change: self._withdraw(change, [evaluation], "A repeat of a point failed."))
                return
            self._failed_control = evaluation if failed else None
        if failed:
            self._streak.append(evaluation)
            self._show(evaluation)
        elif not self._failed_control:
            self._streak.clear()

    def _show(self, evaluation: Evaluation) -> None:
        kind, text = _describe(evaluation)
        if kind not in self._shown:
            self._shown.add(kind)
            trial = evaluation.trial
            warn(f"Trial {trial.id} failed at {trial.params}. Further failures like it are not shown.\n{text}")

    def control_point(self, is_last: bool) -> dict[str, Any] | None:
        """The point to run as a control, if one is due. `is_last` says that the budget has room for one trial."""
        if self._control is not None or not self._controls_tell or len(self._streak) < self._suspicious_length(is_last):
            return None
        return self._working_point()

    def expect(self, control: Trial) -> None:
        """Notes that this trial is the control."""
        self._control = control.id

    def _suspicious_length(self, is_last: bool) -> int:
        counts = self._study.counts
        failed_before = counts["failed"] - len(self._streak)
        if failed_before <= 0 or not counts["complete"]:
            return CLOSING_STREAK if is_last else SHORTEST_STREAK
        rate = failed_before / (failed_before + counts["complete"])
        length = math.ceil(math.log(FALSE_ALARM) / math.log(rate)) - 1  # rate^(length + 1) <= FALSE_ALARM
        return min(max(length, SHORTEST_STREAK), LONGEST_STREAK)

    def _working_point(self) -> dict[str, Any] | None:
        """The latest complete point that may still be run. One that a run evaluated says most of the function."""
        with self._study.guard:
            complete = [trial for trial in self._study.trials.values() if trial.status == "complete"]
        complete.sort(key=lambda trial: (trial.claim is not None, trial.id), reverse=True)
        objection = self._study.definition.objection
        return next((trial.params for trial in complete if not objection(trial.params)), None)

    @property
    def is_broken(self) -> bool:
        """Whether no evaluation should be started. One that is under way may yet clear a new function."""
        if self._failed_control:
            return True
        if len(self._streak) < SHORTEST_STREAK:
            return False
        if not self._controls_tell:
            return len(self._streak) >= LONGEST_STREAK
        return len(self._streak) >= max(map(_tolerated, self._streak)) and self._working_point() is None

    def conclude(self) -> None:
        """At the end of a run: if the function is broken, withdraws the trials that it spoiled, and raises."""
        never_worked = bool(self._streak) and not self._study.counts["complete"]
        is_deliberate = any(_tolerated(evaluation) == LONGEST_STREAK for evaluation in self._streak)
        if not (self.is_broken or (never_worked and not is_deliberate)):
            return
        self._study.write(lambda change: self._withdraw(change, self._streak, "The function was broken."))
        evidence = ""
        remedy = "Fix the cause, and run again."
        if self._failed_control:
            evidence = f", among them a repeat of {self._failed_control.trial.params}, which had worked"
        elif self._controls_tell:
            evidence = ", and none has worked"
            remedy += " If just these points fail, first tell the study of one that works."
        first = self._streak[0]
        raise EvaluationError(
            f"The function seems to be broken: {len(self._streak)} evaluations failed in a row{evidence}. "
            f"They have been discarded, and cost no budget. {remedy}\nThe first failure was: {_gist(first)}"
        ) from first.error

    def _withdraw(self, change: Change, evaluations: list[Evaluation], why: str) -> None:
        for evaluation in evaluations:
            trial = self._study.trials[evaluation.trial.id]
            if trial.status in ("failed", "stopped"):
                change.entries.append(transitions.discarded(trial, f"{why} {_gist(evaluation)}"))


def _tolerated(evaluation: Evaluation) -> int:
    """How many failures of this sort may come before any success."""
    if evaluation.error is not None:
        return SHORTEST_STREAK
    return NONE_STREAK if evaluation.returned is None else LONGEST_STREAK


def _gist(evaluation: Evaluation) -> str:
    if evaluation.error is not None:
        return evaluation.reason
    if evaluation.returned is None:
        return "The function returned None. Does it lack a `return`?"
    return f"The function returned {evaluation.returned!r:.200}, which is not finite."


def _describe(evaluation: Evaluation) -> tuple[Hashable, str]:
    """What makes two failures alike, and the text to show."""
    error = evaluation.error
    if error is None:
        return _tolerated(evaluation), _gist(evaluation)
    if isinstance(error, EvaluationError):  # ours, with no traceback of interest; its first words name its kind
        return tuple(evaluation.reason.split()[:2]), evaluation.reason
    text = "".join(traceback.format_exception(error)).rstrip()  # a worker's own frames come as the cause
    return (type(error).__name__, *re.findall(r'File ".*", line \d+', text)), text
