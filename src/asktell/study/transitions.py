"""What telling, failing, discarding and correcting do to a trial. Nothing here touches a study."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown, warn
from asktell.study.definition import Definition
from asktell.study.trial import NOTHING, Trial
from asktell.values import FrozenDict, finite, number, to_json


def _outcomes(definition: Definition, result: Any) -> FrozenDict:
    """The told outcomes by name, with None for NaN and infinity."""
    if result is None:
        return NOTHING
    if not isinstance(result, Mapping):
        if len(definition.outcomes) > 1:
            raise InvalidType(f"The result must be a dict of {definition.outcomes}, not {result!r:.80}.")
        result = {definition.outcomes[0]: number(result, "The result")}
    elif not definition.named and list(result) != ["value"]:
        raise InvalidType(
            "A result given as a dict needs a named objective: create the Optimizer with "
            f"direction={{{next(iter(result), 'loss')!r}: {definition.direction!r}}}, or tell a number."
        )
    if missing := [name for name in definition.outcomes if name not in result]:
        raise InvalidValue(f"The result lacks {missing}; it has {list(result)}. Give every objective and limit.")
    values = {
        str(name): math.nan if value is None else number(value, f"Outcome {name!r} (text belongs in notes=)")
        for name, value in result.items()
    }
    return FrozenDict({name: value if math.isfinite(value) else None for name, value in values.items()})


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
    outcomes = _outcomes(definition, result)
    complete = all(outcomes.get(name) is not None for name in definition.outcomes)
    trial = attrs.evolve(
        trial,
        status="complete" if complete else "failed",
        outcomes=outcomes,
        sem=trial.sem if sem is None else _standard_errors(definition, sem, outcomes),
        notes=trial.notes if notes is None else FrozenDict(trial.notes | _notes(notes)),
        reason="" if complete else (trial.status == "failed" and trial.reason) or "the result was not finite",
    )
    return definition.judge(trial if params is None else placed(definition, trial, params))


def same_result(one: Trial, other: Trial) -> bool:
    return (one.status, one.outcomes, one.params, one.sem) == (other.status, other.outcomes, other.params, other.sem)


def once(old: Trial, new: Trial) -> Trial:
    """`new`, unless it would overwrite a different result."""
    if old.status == "pending" or same_result(old, new):
        return new
    raise InvalidValue(
        f"Trial {old.id} is already {old.status}{f' with {old.outcomes}' if old.outcomes else ''}. "
        "Use correct() to replace a mistaken entry, or tell its params as a dict to add a replicate."
    )


def failed(trial: Trial, reason: str) -> Trial:
    if trial.status == "failed":
        return attrs.evolve(trial, reason=str(reason) or trial.reason)
    return attrs.evolve(trial, status="failed", value=None, feasible=False, reason=str(reason))


def discarded(trial: Trial, reason: str) -> Trial:
    return attrs.evolve(trial, status="discarded", value=None, feasible=False, reason=str(reason))
