"""The worker's side of an evaluation: calling the user's function, and following it step by step."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from contextvars import ContextVar
from typing import Any, NamedTuple

import attrs

from asktell.errors import InvalidValue
from asktell.study.trial import Trial

_current: ContextVar[Trial] = ContextVar("trial")


@attrs.frozen
class Result:
    """What a function in `run` may return or yield, to give more than its result.

    Attributes:
        result: A number or a dict of outcomes.
        sem: The result's known standard error, or a dict of them by outcome.
        notes: JSON data to keep with the trial.
        step: When it is yielded, the step that it reports. By default, one more than the last.
    """

    result: Any
    sem: float | Mapping[str, float] | None = None
    notes: Mapping[str, Any] | None = None
    step: float | None = attrs.field(default=None, kw_only=True)


class Progress(NamedTuple):
    """A message from an evaluation to its run, which answers whether to stop. Without a step, it has just begun."""

    trial_id: int
    step: float | None = None
    result: Any = None
    is_first: bool = False


def current_trial() -> Trial:
    """Within a function that `run` is evaluating, its trial."""
    try:
        return _current.get()
    except LookupError:
        raise InvalidValue("current_trial() works only inside a function that Optimizer.run is evaluating.") from None


def call(f: Callable[..., Any], trial: Trial, send: Callable[[Progress], bool], is_timed: bool) -> Any:
    """What the function returns; of a generator, what it yields last."""
    token = _current.set(trial)
    try:
        if is_timed:
            send(Progress(trial.id))
        returned = f(**trial.params)
        return _follow(returned, trial.id, send) if isinstance(returned, Generator) else returned
    finally:
        _current.reset(token)


def _follow(generator: Generator[Any, Any, Any], trial_id: int, send: Callable[[Progress], bool]) -> Any:
    """Reports each value until the run says to stop. A value that the generator returns is its result."""
    last = None
    step: float = 0
    is_first = True
    with closing(generator):
        while True:
            try:
                last = next(generator)
            except StopIteration as end:
                return last if end.value is None else end.value
            step = last.step if isinstance(last, Result) and last.step is not None else step + 1
            if send(Progress(trial_id, step, last, is_first)):
                return last
            is_first = False
