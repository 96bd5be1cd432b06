"""The loop of `Optimizer.run`: keep every worker busy, and tell each result as it arrives."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any

import attrs
from tqdm.auto import tqdm

from asktell import results
from asktell.asker import Asker
from asktell.errors import EvaluationError, InvalidType, InvalidValue, SpaceExhausted, warn
from asktell.study import Study
from asktell.trial import Trial
from asktell.values import finite, whole
from asktell.workers import Inline, Processes, WorkerDied, capacity

EARLY_ERRORS = 5  # if this many evaluations raise before any returns, the function itself is broken


@attrs.frozen
class Annotated:
    """A result that comes with notes."""

    result: Any
    notes: dict[str, Any]


def _call(f: Callable[..., Any], params: dict[str, Any]) -> Any:
    return f(**params)  # here, so that no parameter's name can clash with an executor's own arguments


class Run:
    def __init__(
        self,
        study: Study,
        asker: Asker,
        f: Callable[..., Any],
        budget: int,
        workers: int,
        executor: Executor | None,
        timeout: float | None,
        first: Iterable[Mapping[str, Any]],
    ) -> None:
        if not callable(f):
            raise InvalidType(f"f must be a function that takes the parameters by name, not {f!r:.80}.")
        if executor is not None and not hasattr(executor, "submit"):
            raise InvalidType(f"executor must be a concurrent.futures executor, not {executor!r:.80}.")
        self._study, self._asker, self._f, self._executor = study, asker, f, executor
        self._budget, self._workers = whole(budget, "budget", least=0), whole(workers, "workers", least=1)
        if executor is not None and workers == 1:
            self._workers = capacity(executor)
        self._deadline = math.inf if timeout is None else time.monotonic() + finite(timeout, "timeout")
        self._first = self._untried([first] if isinstance(first, Mapping) else first)
        self._waiting: deque[Trial] = deque()
        self._running: dict[Future[Any], Trial] = {}
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()
        self._retried: set[int] = set()
        self._errors: list[BaseException] = []
        self._returned = self._exhausted = False

    def _untried(self, first: Iterable[Mapping[str, Any]]) -> deque[dict[str, Any]]:
        points = [self._asker.accept_fixed(point) for point in first]
        held = [trial.params for trial in self._study.all() if trial.status != "discarded"] if points else []
        untried: deque[dict[str, Any]] = deque()
        for point in points:
            match = next((params for params in held if params | point == params), None)
            held.remove(match) if match is not None else untried.append(point)
        return untried

    def go(self, progress: bool) -> None:
        with ExitStack() as stack:
            self._slot = next(slot for slot in itertools.count() if self._claim(slot, stack))
            self._take_over(own=True)
            pool = self._executor or stack.enter_context(Processes() if self._workers > 1 else Inline())
            bar = stack.enter_context(tqdm(total=self._budget, initial=self._finished(), disable=not progress))
            stack.callback(self._salvage)
            while self._start(pool):
                self._finish(self._done.get())
                while not self._done.empty():
                    self._finish(self._done.get())
                bar.update(self._finished() - bar.n)
                self._check_errors(EARLY_ERRORS)
            self._check_errors(1)

    def _claim(self, slot: int, stack: ExitStack) -> bool:
        """Holds a slot's lock until `stack` closes. A slot that is free has no live run."""
        with ExitStack() as attempt:
            if held := attempt.enter_context(self._study.storage.lock(f"run-{slot}", wait=False)):
                stack.push(attempt.pop_all())
        return held

    def _pending(self) -> list[Trial]:
        """The pending trials of all runs. Those asked by hand are not ours to touch or count."""
        trials = (self._study.trials[i] for i in sorted(self._study.pending))
        return [trial for trial in trials if trial.runner is not None]

    def _take_over(self, own: bool = False) -> None:
        """Adopts what dead runs left pending; with `own`, also what the last holder of this slot left."""
        with self._study.reading():
            slots = {trial.runner for trial in self._pending() if trial.runner is not None} - {self._slot}
        with ExitStack() as stack:
            dead = {slot for slot in slots if self._claim(slot, stack)} | ({self._slot} if own else set())
            with self._study.writing() as change:
                change.entries += [attrs.evolve(t, runner=self._slot) for t in self._pending() if t.runner in dead]
            self._waiting += [trial for trial in change.entries if isinstance(trial, Trial)]

    def _finished(self) -> int:
        return self._study.counts["complete"] + self._study.counts["failed"]

    def _room(self) -> int:
        return self._budget - self._finished() - len(self._pending())

    def _ask(self, n: int) -> None:
        while n and not self._exhausted:
            try:
                fixed = self._first.popleft() if self._first else {}
                self._waiting += self._asker.ask(1 if fixed else n, fixed, self._slot, self._room)
                break
            except SpaceExhausted:
                n, self._exhausted = 1, n == 1
        if not self._waiting:
            self._take_over()

    def _start(self, pool: Executor) -> bool:
        """Gives each free worker a trial. Returns whether any is under way."""
        while (free := self._workers - len(self._running)) and time.monotonic() < self._deadline:
            if not self._waiting:
                self._ask(free)
            if not self._waiting or self._finished() + len(self._running) >= self._budget:
                break
            trial = self._waiting.popleft()
            future = pool.submit(_call, self._f, dict(trial.params))
            self._running[future] = trial
            future.add_done_callback(self._done.put)
        return bool(self._running)

    def _finish(self, future: Future[Any]) -> None:
        trial, error = self._running[future], future.exception()
        if isinstance(error, KeyboardInterrupt | CancelledError):
            raise error
        if isinstance(error, BrokenExecutor):
            raise EvaluationError(f"The executor broke ({error}). Run again to finish its trials.") from error
        if isinstance(error, WorkerDied) and trial.id not in self._retried:
            self._retried.add(trial.id)
            self._waiting.appendleft(trial)
        else:
            self._tell(trial, error, None if error else future.result())
        del self._running[future]  # only now, so that Ctrl-C at any earlier moment finds it again

    def _tell(self, trial: Trial, error: BaseException | None, value: Any) -> None:
        result, notes = (value.result, value.notes) if isinstance(value, Annotated) else (value, None)

        def finish(old: Trial) -> Trial:
            nonlocal error
            if error is None:
                try:
                    return self._keep(old, results.with_result(self._study.definition, old, result, notes=notes))
                except InvalidValue as invalid:
                    error = EvaluationError(f"The result {result!r:.500} cannot be used. {invalid}")
            reason = str(error) if isinstance(error, EvaluationError) else f"{type(error).__name__}: {error}"
            return self._keep(old, results.failed(old, reason))

        self._study.update(trial.id, finish)
        if error is None:
            self._returned = True
        elif not self._returned:
            self._errors.append(error)

    def _keep(self, old: Trial, new: Trial) -> Trial:
        if old.status == "pending" or results.same_result(old, new):
            return new
        warn(f"Trial {old.id} was {old.status} while it ran. The run's own result is kept in its notes.")
        return attrs.evolve(old, notes=type(old.notes)(old.notes | {"late result": dict(new.outcomes)}))

    def _check_errors(self, count: int) -> None:
        if not self._returned and len(self._errors) >= count and (count > 1 or not self._study.counts["complete"]):
            error = self._errors[0]
            raise EvaluationError(
                f"The first {len(self._errors)} evaluations all failed. Fix the cause, and discard those trials so "
                f"that their points are not avoided. The first error was {type(error).__name__}: {error}"
            ) from error

    def _salvage(self) -> None:
        """However the run ends, results that are in are told. Other trials stay pending for the next run."""
        for future, trial in self._running.items():
            if not future.cancel() and future.done() and future.exception() is None:
                self._tell(trial, None, future.result())
