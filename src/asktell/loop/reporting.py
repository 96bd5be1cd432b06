"""Storing a trial's reports, and stopping it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue
from asktell.loop.stopping import is_hopeless
from asktell.study import transitions
from asktell.study.curves import Curve, Report
from asktell.study.definition import Definition
from asktell.study.storage.base import Change
from asktell.study.study import Study
from asktell.study.trial import NOTHING, Trial
from asktell.values import finite, plain

MAX_REPORTS = 1_000_000  # of one trial: a thousand epochs of a thousand batches


def _step(step: Any) -> float:
    number = finite(step, "step")
    return plain(step) if isinstance(plain(step), int) else number


def _backwards(trial_id: int, step: float, last: float) -> InvalidValue:
    return InvalidValue(f"Steps must increase, but trial {trial_id} reports step {step} after step {last}.")


def _report(definition: Definition, trial: Trial, step: Any, result: Any) -> tuple[Report, Trial]:
    """The report, and the trial as it would be if this were its result."""
    told = transitions.with_result(definition, trial, result)
    stored = told.outcomes if isinstance(result, Mapping) else told.outcomes.get(definition.outcomes[0])
    return Report(trial.id, _step(step), stored), told


def report(
    study: Study, trial: Trial | int, result: Any, step: Any, may_replace: bool = False, may_stop: bool = True
) -> bool:
    """Stores a report, and says whether the trial is now stopped. With `may_replace`, its step may go back."""

    def decide(change: Change) -> bool:
        old = study.find(trial)
        if old.status not in ("pending", "stopped"):
            raise InvalidValue(f"Trial {old.id} is already {old.status}, and takes no more reports.")
        new, told = _report(study.definition, old, step, result)
        curve = study.curves.get(old.id, Curve(study.definition.outcomes[0]))
        if curve.steps and new.step <= curve.steps[-1] and not may_replace:
            if (new.step, new.result) != (curve.steps[-1], curve.results[-1]):
                raise _backwards(old.id, new.step, curve.steps[-1])
            return old.status == "stopped"
        if len(curve.steps) >= MAX_REPORTS:
            raise InvalidValue(f"A trial takes at most {MAX_REPORTS:,} reports. Report less often.")
        change.entries.append(new)
        if old.status == "stopped":
            change.entries.append(attrs.evolve(old, status="pending", outcomes=NOTHING, reason=""))
            return False
        if reason := _reason_to_stop(study, curve, new, told, result) if may_stop else None:
            change.entries.append(transitions.stopped(told, reason))
        return bool(reason)

    return study.write(decide)


def _reason_to_stop(study: Study, curve: Curve, new: Report, told: Trial, result: Any) -> str | None:
    if any(form.status == "stopped" for form in study.replaced.get(new.id, ())):
        return None  # the user has overruled the advice once, and means to finish
    if told.status == "failed":
        is_unmeasured = isinstance(result, Mapping) and all(
            result[name] is None for name in study.definition.objectives
        )
        return None if is_unmeasured else f"diverged at step {new.step:g}"
    count, level = curve.after(new, study.definition.objectives)
    halfway = curve.steps[count // 2 - 1] if count > 1 else None
    hopeless = is_hopeless(study, new.id, new.step, level, count, halfway)
    return f"behind at step {new.step:g}" if hopeless else None


def reports_of(definition: Definition, trial: Trial, curve: Iterable[tuple[Any, Any]]) -> list[Report]:
    """A whole curve of (step, result) pairs, as reports."""
    try:
        pairs = [(step, result) for step, result in (curve.items() if isinstance(curve, Mapping) else curve)]
    except TypeError, ValueError:
        raise InvalidType(f"curve must hold (step, result) pairs, not {curve!r:.80}.") from None
    reports = [_report(definition, trial, step, result)[0] for step, result in pairs]
    for earlier, later in pairwise(reports):
        if later.step <= earlier.step:
            raise _backwards(trial.id, later.step, earlier.step)
    return reports


def finish(study: Study, trial: Any, edit: Callable[[Trial], Trial], curve: Any = None) -> Trial:
    """Saves what `edit` makes of a trial, or of a new one if it is a mapping, with any curve of it."""

    is_new = isinstance(trial, Mapping)
    if isinstance(curve, Iterator):
        curve = list(curve)  # `decide` may be called again

    def decide(change: Change) -> int:
        study.attach_curves()
        old = Trial(study.free_id(change), NOTHING, imported=True) if is_new else study.find(trial)
        reports = [] if curve is None else reports_of(study.definition, old, curve)
        pairs = tuple((report.step, report.result) for report in reports)
        new = edit(attrs.evolve(old, curve=pairs) if pairs else old)
        if new != old or is_new:
            change.entries += [new, *(reports if pairs != old.curve else ())]
        return new.id

    return study.save(decide)
