"""Which run evaluates which trial, and what becomes of the trials of a run that has ended."""

import secrets
import threading
import time
from collections.abc import Callable, Collection

import attrs

from asktell.errors import warn
from asktell.study import transitions
from asktell.study.storage.base import LOCK_WAIT, Change
from asktell.study.study import Study
from asktell.study.trial import Claim, Trial, now

FATAL_DEATHS = 2  # one death may be bad luck; two on one trial are its doing
RENEWAL = 0.5  # seconds between two checks that a run still has its lock
PROBE = 0.05  # seconds between two looks at a lock that seems to have no holder


def _lock_name(run: int) -> str:
    return f"run-{run}"


def after_death(trial: Trial, reason: str) -> Trial:
    """A pending trial once a process has died over it: waiting for another try, or failed."""
    deaths = 1 + (trial.claim.deaths if trial.claim else 0)
    trial = attrs.evolve(trial, claim=Claim(None, deaths=deaths))
    return transitions.failed(trial, reason) if deaths >= FATAL_DEATHS else trial


class Claims:
    """One run's hold on trials. A lock shows other runs that it is alive, from `open` to `close`."""

    def __init__(self, study: Study, in_process: bool) -> None:
        self._study = study
        self._run = secrets.randbits(48)  # never reused, so a free lock can only mean a run that has ended
        self.claim = Claim(self._run, in_process)
        self._lock = study.storage.locks.get(_lock_name(self._run))
        self._closed = threading.Event()
        self._keeper = threading.Thread(target=self._keep_lock, daemon=True)

    def open(self) -> None:
        """Takes the run's lock, and keeps taking it again if a server drops it."""
        self._lock.acquire()
        self._keeper.start()

    def _keep_lock(self) -> None:
        while not self._closed.wait(RENEWAL):
            self._lock.acquire()
        self._lock.remove()

    def close(self) -> None:
        """Lets go of the lock."""
        self._closed.set()
        if self._keeper.ident is None:
            self._lock.remove()
        else:
            self._keeper.join(timeout=2 * RENEWAL)  # it may be stuck on a server that does not answer

    def pending(self) -> list[tuple[Trial, Claim]]:
        """The pending trials of all runs. Those asked by hand are not ours to touch or count."""
        trials = (self._study.trials[i] for i in sorted(self._study.pending))
        return [(trial, trial.claim) for trial in trials if trial.claim is not None]

    def _waiting(self, running: Collection[int]) -> list[Trial]:
        return [trial for trial, claim in self.pending() if claim.run in (None, self._run) and trial.id not in running]

    def take(self, running: Collection[int], check: Callable[[], None]) -> Trial | None:
        """A trial that waits for a worker, now claimed by this run. `check` raises if the rules are not in hand."""

        def decide(change: Change) -> tuple[Trial | None, list[Trial]]:
            check()
            withdrawn = []
            for trial in self._waiting(running):
                if objection := self._study.definition.objection(trial.params):
                    withdrawn.append(transitions.discarded(trial, f"Ruled out since it was asked. {objection}"))
                    change.entries.append(withdrawn[-1])
                    continue
                deaths = trial.claim.deaths if trial.claim else 0
                taken = attrs.evolve(trial, claim=attrs.evolve(self.claim, deaths=deaths), started=now())
                change.entries.append(taken)
                return taken, withdrawn
            return None, withdrawn

        with self._study.guard:
            if not self._waiting(running):
                return None
        taken, withdrawn = self._study.write(decide)
        for trial in withdrawn:
            warn(f"Trial {trial.id} was discarded. {trial.reason}")
        return taken

    def release(self, died: bool, wait: float) -> None:
        """Leaves this run's pending trials to the next one."""
        with self._study.guard:
            if not any(claim.run == self._run for _, claim in self.pending()):
                return
        self._release({self._run}, died, wait)

    def release_dead_runs(self) -> None:
        """Frees the trials of runs that ended without doing so."""
        with self._study.reading():
            runs = {claim.run for _, claim in self.pending() if claim.run not in (None, self._run)}
        dead = self._dead_among({run for run in runs if run is not None})
        if not dead:
            return
        for trial in self._release(dead, died=True, wait=LOCK_WAIT):
            if trial.status == "failed":
                warn(f"Trial {trial.id} failed at {trial.params}. {trial.reason}")
        for run in dead:
            self._study.storage.locks.get(_lock_name(run)).remove()

    def _dead_among(self, runs: set[int]) -> set[int]:
        """Those whose lock stays free for the whole lease."""
        locks = self._study.storage.locks
        deadline = time.monotonic() + locks.lease
        while True:
            runs = {run for run in runs if not locks.is_held(_lock_name(run))}
            if not runs or time.monotonic() >= deadline:
                return runs
            time.sleep(PROBE)

    def _release(self, runs: set[int], died: bool, wait: float) -> list[Trial]:
        reason = "The process died twice while it evaluated this trial."

        def decide(change: Change) -> list[Trial]:
            released = [
                after_death(trial, reason)
                if died and claim.in_process
                else attrs.evolve(trial, claim=Claim(None, deaths=claim.deaths))
                for trial, claim in self.pending()
                if claim.run in runs
            ]
            change.entries += released
            return released

        return self._study.write(decide, wait)
