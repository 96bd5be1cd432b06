"""What one call of the user's function came to, and what that makes of its trial."""

from collections.abc import Mapping
from typing import Any

import attrs

from asktell.errors import EvaluationError, InvalidValue
from asktell.loop.calling import Result
from asktell.study import transitions
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.values import FrozenDict, is_number, plain, to_json


@attrs.frozen
class Evaluation:
    """What the function returned for a trial, or what it raised."""

    trial: Trial
    returned: Any = None
    error: BaseException | None = None

    def checked(self, definition: Definition) -> Evaluation:
        """This evaluation, with an error if what it returned is no result."""
        try:
            self.finish(definition, self.trial)
        except InvalidValue as invalid:
            error = EvaluationError(f"The result {self.returned!r:.500} cannot be used. {invalid}")
            return attrs.evolve(self, error=error)
        return self

    @property
    def reason(self) -> str:
        """The error in a line."""
        if isinstance(self.error, EvaluationError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"

    def finish(self, definition: Definition, trial: Trial) -> Trial:
        """The trial, complete or failed."""
        if self.error is not None:
            return transitions.failed(trial, self.reason)
        told = unpacked(definition, self.returned)
        return transitions.with_more(definition, trial, told.result, told.sem, told.notes)

    def record(self, definition: Definition, current: Trial) -> Trial:
        """What to store, given the trial as it is now: someone may have told or discarded it meanwhile."""
        finished = self.finish(definition, current)
        if transitions.keeps_result(current, finished):
            return finished
        late = self.reason if self.error else dict(finished.outcomes)
        return attrs.evolve(current, notes=FrozenDict(current.notes | {"late result": late}))


def unpacked(definition: Definition, returned: Any) -> Result:
    """What a function returned or yielded, with all that is no outcome among the notes."""
    given = returned if isinstance(returned, Result) else Result(returned)
    result, notes = _split_notes(definition, given.result)
    if isinstance(given.notes, Mapping):
        notes = (notes or {}) | {str(name): _storable(value) for name, value in given.notes.items()}
    return Result(result, given.sem, notes or given.notes)


def _split_notes(definition: Definition, returned: Any) -> tuple[Any, dict[str, Any] | None]:
    """The result, and as notes whatever else came with it that cannot be an outcome."""
    if not isinstance(returned, Mapping) or any(name not in returned for name in definition.outcomes):
        return returned, None
    outcomes = {}
    notes = {}
    for name, value in returned.items():
        is_measurement = value is None or is_number(plain(value))
        if name in definition.outcomes or (definition.named and is_measurement):
            outcomes[name] = value
        else:
            notes[str(name)] = _storable(value)
    return outcomes, notes


def _storable(value: Any) -> Any:
    """JSON data as it is, and anything else, such as a path, as text. A note must never cost a result."""
    try:
        to_json(value, "A note")
    except InvalidValue:
        return str(value)
    return value
