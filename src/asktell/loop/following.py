"""The run's side of an evaluation under way: storing its reports, and timing it."""

import time

from asktell.errors import EvaluationError, StorageError, warn
from asktell.loop.calling import Progress
from asktell.loop.evaluation import unpacked
from asktell.loop.reporting import report
from asktell.study.study import Study


class Follower:
    """Answers the messages of a run's evaluations, from any thread."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._began: dict[int, float] = {}
        self._errors: dict[int, EvaluationError] = {}
        self._spared: int | None = None
        self._has_warned = False

    def spare(self, trial_id: int) -> None:
        """Lets this trial run to its end, whatever it reports."""
        self._spared = trial_id

    def expect(self, trial_id: int) -> None:
        """Forgets any earlier evaluation of this trial."""
        self._began.pop(trial_id, None)
        self._errors.pop(trial_id, None)

    def seconds_running(self, trial_id: int) -> float:
        """Since its function was called. Starting a process and importing its modules do not count."""
        now = time.monotonic()
        return now - self._began.get(trial_id, now)

    def error(self, trial_id: int) -> EvaluationError | None:
        """Why a report of this trial was refused, if one was."""
        return self._errors.get(trial_id)

    def answer(self, progress: Progress) -> bool:
        """Whether the evaluation is to stop."""
        if progress.step is None:
            self._began[progress.trial_id] = time.monotonic()
            return False
        try:
            result = unpacked(self._study.definition, progress.result).result
            may_stop = progress.may_stop and progress.trial_id != self._spared
            return report(self._study, progress.trial_id, result, progress.step, progress.may_replace, may_stop)
        except StorageError as error:  # the evaluation is worth more than its curve
            if not self._has_warned:
                self._has_warned = True
                warn(f"{error} Reports are lost until it can be written, and no trial is stopped early.")
            return False
        except Exception as error:  # whatever it is, the evaluation waits for an answer
            cause = f"The report {progress.result!r:.200} cannot be used. {error}"
            self._errors[progress.trial_id] = EvaluationError(cause)
            return True
