"""What telling, failing, discarding and correcting do to a trial. Nothing here touches a study."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown, warn
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.values import FrozenDict, finite, number, to_json

NOT_FINITE = "the result was not finite"


def _told(definition: Definition, result: Any) -> dict[str, float | None]:
    """A result by outcome. None stands for not measured; NaN and infinity stay."""
    if result is None:
        return {}
    if not isinstance(result, Mapping):
        if len(definition.outcomes) > 1:
            raise InvalidType(f"The result must be a dict of {definition.outcomes}, not {result!r:.80}.")
        return {definition.outcomes[0]: number(result, "The result")}
    if not definition.named and list(result) != ["value"]:
        raise InvalidType(
            "A result given as a dict needs a named objective: create the Optimizer with "
            f"direction={{{next(iter(result), 'loss')!r}: {definition.direction!r}}}, or tell a number."
        )
    if missing := [name for name in definition.outcomes if name not in result]:
        raise InvalidValue(
            f"The result lacks {missing}; it has {list(result)}. Give every objective and limit, with None for one "
            "that was not measured."
        )
    return {
        str(name): None if value is None else number(value, f"Outcome {name!r} (text belongs in notes=)")
        for name, value in result.items()
    }


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _standard_errors(definition: Definition, sem: Any, outcomes: Mapping[str, Any]) -> FrozenDict:
    if not isinstance(sem, Mapping):
        if len(definition.objectives) > 1:
            raise InvalidType(f"With several objectives sem is a dict, like {{{definition.outcomes[0]!r}: 0.1}}.")
        sem = {definition.outcomes[0]: sem}
    for name, value in sem.items():
        if name not in outcomes and name not in definition.outcomes:
            raise unknown("outcome in sem", name, outcomes)
        if finite(value, "sem") < 0:
            raise InvalidValue(f"sem cannot be negative, but is {value}.")
    return FrozenDict({name: float(value) for name, value in sem.items()})


def _notes(notes: Any) -> dict[str, Any]:
    if not isinstance(notes, Mapping):
        raise InvalidType(f"notes must be a dict, like {{'comment': {notes!r:.80}}}.")
    return json.loads(to_json(notes, "notes"))


def placed(
    definition: Definition, trial: Trial, params: Mapping[str, Any], report: Callable[[str], None] = warn
) -> Trial:
    """The trial with some or all of its parameters replaced by what was really run. `report` takes any warning."""
    space = definition.space
    given, outside = space.accept(params)
    accepted = space.complete(trial.params | given)
    if repr(accepted) == repr(trial.params):  # == would hold True and 1 equal
        return trial
    if outside := [name for name in outside if name in accepted]:
        values = ", ".join(f"{name!r} = {accepted[name]!r}" for name in outside)
        report(f"Told {values}: outside the bounds or off the grid. It informs the model, but will not be suggested.")
    return attrs.evolve(trial, params=accepted, allowed=True)  # until the rules have judged the new point


def with_result(
    definition: Definition, trial: Trial, result: Any, sem: Any = None, params: Any = None, notes: Any = None
) -> Trial:
    """The trial as it stands with this result, whatever it held before."""
    told = _told(definition, result)
    measured = [value for name in definition.objectives if (value := told.get(name)) is not None]
    complete = bool(measured) and all(map(math.isfinite, measured))
    outcomes = FrozenDict({name: _finite_or_none(value) for name, value in told.items()})
    trial = attrs.evolve(
        trial,
        status="complete" if complete else "failed",
        outcomes=outcomes,
        sem=trial.sem if sem is None else _standard_errors(definition, sem, outcomes),
        notes=trial.notes if notes is None else FrozenDict(trial.notes | _notes(notes)),
        reason="" if complete else (trial.status == "failed" and trial.reason) or NOT_FINITE,
    )
    return definition.judge(trial if params is None else placed(definition, trial, params))


def with_more(definition: Definition, trial: Trial, result: Any, sem: Any, notes: Any) -> Trial:
    """As `with_result`, but a complete trial keeps what the result leaves out, and a stopped one its last report."""
    if trial.status == "complete" and isinstance(result, Mapping):
        if result and result.keys().isdisjoint([*definition.outcomes, *trial.outcomes]):
            raise unknown("outcome", next(iter(result)), [*definition.outcomes, *trial.outcomes])
        given = {name: value for name, value in result.items() if value is not None}
        result = dict.fromkeys(definition.outcomes) | trial.outcomes | given
        sem = {**trial.sem, **sem} if isinstance(sem, Mapping) else sem
    told = with_result(definition, trial, result, sem, notes=notes)
    if trial.status == "stopped":
        again = stopped(told, trial.reason)
        if all(again.outcomes.get(name) == trial.outcomes.get(name) for name in definition.objectives):
            return again  # `break`, and then `tell`
    return told


def keeps_result(old: Trial, new: Trial) -> bool:
    """Whether `new` has the result of `old`, and at most fills its gaps."""
    if old.status != "complete":
        return old.status in ("pending", "stopped") or same_result(old, new)
    measured = [name for name, value in old.outcomes.items() if value is not None]
    return (
        (old.status, old.params) == (new.status, new.params)
        and all(old.outcomes[name] == new.outcomes.get(name) for name in measured)
        and all(old.sem.get(name) == new.sem.get(name) for name in measured)
    )


def same_result(one: Trial, other: Trial) -> bool:
    """Whether they differ in no more than notes and reasons."""
    return (one.status, one.outcomes, one.params, one.sem) == (other.status, other.outcomes, other.params, other.sem)


def once(old: Trial, new: Trial) -> Trial:
    """`new`, unless it would overwrite a different result."""
    if keeps_result(old, new):
        return new
    raise InvalidValue(
        f"Trial {old.id} is already {old.status}{f' with {old.outcomes}' if old.outcomes else ''}. "
        "Use correct() to replace a mistaken entry, or tell its params as a dict to add a replicate."
    )


def failed(trial: Trial, reason: str) -> Trial:
    """The trial, marked so. One that has already failed keeps its reason unless given another."""
    if trial.status == "failed":
        return attrs.evolve(trial, reason=str(reason) or trial.reason)
    return attrs.evolve(trial, status="failed", value=None, feasible=False, reason=str(reason))


def stopped(trial: Trial, reason: str) -> Trial:
    """The trial, ended early at the outcomes that it holds. If they would fail it, it has diverged, and has none."""
    outcomes = FrozenDict(dict.fromkeys(trial.outcomes)) if trial.status == "failed" else trial.outcomes
    return attrs.evolve(trial, status="stopped", outcomes=outcomes, value=None, feasible=False, reason=str(reason))


def discarded(trial: Trial, reason: str) -> Trial:
    """The trial, withdrawn."""
    return attrs.evolve(trial, status="discarded", value=None, feasible=False, reason=str(reason) or trial.reason)
