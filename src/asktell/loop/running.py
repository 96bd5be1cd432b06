"""The loop of `Optimizer.run`: keep every worker busy, and tell each result as it arrives."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

import attrs

from asktell.errors import EvaluationError, InvalidType, InvalidValue, SpaceExhausted, StorageError, warn
from asktell.insight import front
from asktell.loop.asking import Asker, Request
from asktell.loop.calling import call
from asktell.loop.channels import open_channel
from asktell.loop.claims import Claims, after_death
from asktell.loop.diagnosis import Diagnosis
from asktell.loop.evaluation import Evaluation
from asktell.loop.following import Follower
from asktell.loop.progress_bar import ProgressBar
from asktell.loop.termination import Termination
from asktell.loop.workers import Inline, Processes, capacity, is_death, refuse_while_importing_main, shares_process
from asktell.study.storage.base import LOCK_WAIT
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.values import finite, whole

OUTAGE_WAIT = 300.0  # seconds for which a study that cannot be written is tried again: enough for a reboot
TICK = 0.5  # seconds between two tries, and the longest wait at a stretch, during which Windows hears no Ctrl-C
PARTING_WAIT = 5.0  # seconds that an interrupted run waits for the study


@attrs.frozen
class Plan:
    """The arguments of `Optimizer.run`."""

    f: Callable[..., Any]
    budget: int
    workers: int | None
    executor: Executor | None
    timeout: float | None
    first: Iterable[Mapping[str, Any]]
    progress: bool
    trial_timeout: float | None
    callback: Callable[[Trial], Any] | None

    def __attrs_post_init__(self) -> None:
        if not callable(self.f):
            raise InvalidType(f"f must be a function that takes the parameters by name, not {self.f!r:.80}.")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InvalidType(f"executor must be a concurrent.futures executor, not {self.executor!r:.80}.")
        if self.trial_timeout is not None and finite(self.trial_timeout, "trial_timeout") <= 0:
            raise InvalidValue(f"trial_timeout must be a positive number of seconds, not {self.trial_timeout}.")
        if self.trial_timeout is not None and self.executor is not None:
            raise InvalidValue(
                "trial_timeout cannot end an evaluation in your executor. Use workers= alone, or a limit within f."
            )

    def concurrency(self) -> int:
        """How many evaluations run at once."""
        if self.workers is not None:
            return whole(self.workers, "workers", least=1)
        return 1 if self.executor is None else capacity(self.executor)


class Run:
    """One call of `Optimizer.run`.

    An evaluation stays in `_running` until its result is stored, and all else is read from the study. So any step
    can be cut short, by an outage or by Ctrl-C, and be taken again.
    """

    def __init__(self, study: Study, asker: Asker, plan: Plan) -> None:
        refuse_while_importing_main()
        self._study = study
        self._asker = asker
        self._plan = plan
        self._budget = whole(plan.budget, "budget", least=0)
        self._workers = plan.concurrency()
        self._deadline = math.inf if plan.timeout is None else time.monotonic() + finite(plan.timeout, "timeout")
        self._first = self._untried([plan.first] if isinstance(plan.first, Mapping) else plan.first)
        needs_processes = self._workers > 1 or plan.trial_timeout is not None
        self._executor = plan.executor or (Processes() if needs_processes else Inline())
        self._follower = Follower(study)
        self._claims = Claims(study, in_process=shares_process(self._executor))
        self._diagnosis = Diagnosis(study)
        self._running: dict[Future[Any], Trial] = {}
        self._wake: SimpleQueue[Any] = SimpleQueue()
        self._has_started = False
        self._exhausted = False
        self._refusal: Exception | None = None  # why no more trials can be started
        self._termination = Termination()

    def _untried(self, first: Iterable[Mapping[str, Any]]) -> deque[dict[str, Any]]:
        points = [self._asker.accept_fixed(point) for point in first]
        held = [trial.params for trial in self._study.all() if trial.status != "discarded"] if points else []
        untried: deque[dict[str, Any]] = deque()
        for point in points:
            match = next((params for params in held if params | point == params), None)
            if match is None:
                untried.append(point)
            else:
                held.remove(match)
        return untried

    def go(self) -> None:
        """Runs to the end. However that comes, the results that are in are stored."""
        with self._termination, ExitStack() as stack:
            stack.callback(self._claims.close)
            self._claims.open()
            if self._plan.executor is None:
                stack.enter_context(self._executor)
            self._send = open_channel(self._executor, self._follower.answer, stack)
            try:
                self._evaluate_all()
            except BaseException as error:
                self._abandon(error, died=isinstance(error, SystemExit) and not self._termination.requested)
                raise
        self._diagnosis.conclude()

    def _evaluate_all(self) -> None:
        with self._study.reading():
            if self._finished() >= self._budget:
                return
        self._claims.release_dead_runs()
        with ProgressBar(total=self._budget, initial=self._finished(), disable=not self._plan.progress) as bar:
            while True:
                self._outlast_outages(self._tell_finished)
                if self._plan.progress:
                    bar.set_postfix(self._tally(), refresh=False)
                bar.update(self._finished() - bar.n)
                try:
                    self._outlast_outages(self._start_trials)
                except Exception as error:
                    self._refusal = error  # the evaluations under way are still worth waiting for
                if not self._running:
                    break
                while not any(future.done() for future in self._running):
                    with suppress(Empty):
                        self._wake.get(timeout=TICK)
                    self._end_overdue()
        if self._refusal:
            raise self._refusal

    def _outlast_outages(self, step: Callable[[], None]) -> None:
        """Takes a step, again and again while the study cannot be reached and there is hope or work under way."""
        deadline = time.monotonic() + OUTAGE_WAIT
        shown: list[str] | None = None
        while True:
            try:
                return step()
            except StorageError as error:
                is_working = not all(future.done() for future in self._running)
                if not self._has_started or (time.monotonic() > deadline and not is_working):
                    raise
                if shown != (unsaved := self._unsaved()):
                    shown = unsaved
                    warn("\n".join([f"{error} The run keeps trying.", *unsaved]))
            time.sleep(TICK)

    def _finished(self) -> int:
        return sum(self._study.counts[status] for status in ("complete", "failed", "stopped"))

    def _tally(self) -> dict[str, Any]:
        """What the progress bar shows."""
        with self._study.guard:
            best = front.pareto(self._study)
            counts = {status: self._study.counts[status] for status in ("failed", "stopped")}
        if len(self._study.definition.objectives) > 1:
            return {"front": len(best), **counts}
        return {"best": f"{best[0].value:.6g}" if best else "none", **counts}

    def _end_overdue(self) -> None:
        limit = self._plan.trial_timeout
        if limit is None or not isinstance(self._executor, Processes):
            return
        for future, trial in self._running.items():
            if self._follower.seconds_running(trial.id) > limit:
                self._executor.end(future, EvaluationError(f"Timed out after {limit:g} s."))

    def _room(self) -> int:
        return self._budget - self._finished() - len(self._claims.pending())

    def _free_workers(self) -> int:
        """How many evaluations may be started now."""
        if self._refusal or time.monotonic() >= self._deadline or self._diagnosis.is_broken:
            return 0
        claims = [trial.claim for trial in self._running.values() if trial.claim]
        if any(claim.in_process and claim.deaths for claim in claims):
            return 0  # it may kill this process again, and the trials beside it would share the blame
        unfinished = sum(trial.id in self._study.pending for trial in self._running.values())
        return max(0, min(self._workers - len(self._running), self._budget - self._finished() - unfinished))

    def _start_trials(self) -> None:
        while free := self._free_workers():
            trials = self._resume() or self._ask(free)
            if not trials:
                self._claims.release_dead_runs()
                trials = self._resume()
            if not trials:
                return
            for trial in trials:
                self._submit(trial)

    def _resume(self) -> list[Trial]:
        running = {trial.id for trial in self._running.values()}
        trial = self._claims.take(running, check=self._asker.check_ready)
        return [trial] if trial else []

    def _ask(self, n: int) -> list[Trial]:
        def ask(n: int, fixed: Mapping[str, Any]) -> list[Trial]:
            return self._asker.ask(Request(n, fixed, self._claims.claim, self._room))

        if point := self._diagnosis.control_point(is_last=self._room() == 1):
            if trials := ask(1, point):
                self._diagnosis.expect(trials[0])
                self._follower.spare(trials[0].id)
            return trials
        while self._first:
            with suppress(SpaceExhausted):
                if trials := ask(1, self._first[0]):
                    self._first.popleft()
                return trials
            self._first.popleft()
        for size in [] if self._exhausted else dict.fromkeys([n, 1]):  # the space may still hold fewer than n
            with suppress(SpaceExhausted):
                return ask(size, {})
        self._exhausted = True
        return []

    def _submit(self, trial: Trial) -> None:
        self._has_started = True
        self._follower.expect(trial.id)
        future = self._executor.submit(call, self._plan.f, trial, self._send, self._plan.trial_timeout is not None)
        self._termination.check()
        self._running[future] = trial
        future.add_done_callback(self._wake.put)

    def _tell_finished(self) -> None:
        for future in [future for future in self._running if future.done()]:
            error = future.exception()
            if isinstance(error, KeyboardInterrupt | CancelledError):
                raise error
            if isinstance(error, BrokenExecutor):
                raise EvaluationError(f"The executor broke ({error}). Run again to finish its trials.") from error
            self._tell(future, LOCK_WAIT)

    def _tell(self, future: Future[Any], wait: float) -> None:
        error = future.exception()
        trial = self._running[future]
        evaluation = Evaluation(trial, None if error else future.result(), error or self._follower.error(trial.id))
        evaluation = evaluation.checked(self._study.definition)

        def edit(current: Trial) -> Trial:
            if is_death(error) and current.status == "pending":
                return after_death(current, evaluation.reason)
            if error and current.status == "stopped":
                return current  # it only failed to wind down
            return evaluation.record(self._study.definition, current)

        stored = self._study.update(evaluation.trial.id, edit, wait)
        del self._running[future]
        if "late result" in stored.notes:
            warn(f"Trial {stored.id} was {stored.status} while it ran. The run's own result is kept in its notes.")
        elif stored.status != "pending":
            self._diagnosis.observe(evaluation, stored)
        if stored.status != "pending" and self._plan.callback:
            self._call_back(self._plan.callback, stored)

    def _call_back(self, callback: Callable[[Trial], Any], trial: Trial) -> None:
        try:
            if callback(trial):
                self._deadline = -math.inf
        except Exception as error:
            self._refusal = self._refusal or error

    def _returned(self) -> list[Future[Any]]:
        """The evaluations whose results are in, and not yet stored."""
        return [f for f in self._running if f.done() and not f.cancelled() and f.exception() is None]

    def _unsaved(self) -> list[str]:
        trials = self._running
        return [f"Not saved: trial {trials[f].id} at {trials[f].params} gave {f.result()!r}." for f in self._returned()]

    def _abandon(self, error: BaseException, died: bool) -> None:
        """Stores the results that are in, or adds them to the error. Other trials wait for the next run."""
        for future in self._running:
            future.cancel()
        try:
            with suppress(StorageError):
                for future in self._returned():
                    self._tell(future, PARTING_WAIT)
                self._claims.release(died, PARTING_WAIT)
        finally:
            if unsaved := self._unsaved():
                if isinstance(error, StorageError):
                    raise StorageError("\n".join([str(error), *unsaved])) from None
                warn("\n".join(unsaved))
