"""The worker's side of an evaluation: calling the user's function, and following it step by step."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from contextvars import ContextVar
from typing import Any, NamedTuple

import attrs

from asktell.errors import InvalidValue
from asktell.study.trial import Trial
from asktell.values import is_number, plain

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


class Outdated(Result):
    """A report that later ones have overtaken. It is stored, but is no reason to stop."""


class Progress(NamedTuple):
    """A message from an evaluation to its run, which answers whether to stop. Without a step, it has just begun."""

    trial_id: int
    step: float | None = None
    result: Any = None
    may_replace: bool = False  # earlier reports of its step or later
    may_stop: bool = True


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
    previous = None
    with closing(generator):
        while True:
            try:
                last = next(generator)
            except StopIteration as end:
                return last if end.value is None else end.value
            step = last.step if isinstance(last, Result) and last.step is not None else step + 1
            result = _portable(last.result if isinstance(last, Result) else last)
            if send(Progress(trial_id, plain(step), result, previous in (None, step), not isinstance(last, Outdated))):
                return last
            previous = step


def _portable(result: Any) -> Any:
    """A result as plain numbers and text, which any process can take in. A tensor may hold a whole graph."""
    if isinstance(result, Mapping):
        return {str(name): _portable(value) for name, value in result.items()}
    value = plain(result)
    return value if value is None or is_number(value) else f"{value!s:.200}"
