"""The executors that `run` uses when it is given none."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from asktell.errors import EvaluationError


class WorkerDied(EvaluationError):
    """A worker process was killed, or crashed."""


class Inline(Executor):
    """Evaluates at once, in the caller's thread."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def _exit_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            threading.Event().wait(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Processes(Executor):
    """A process per concurrent task. A shared pool would lose every task when one process dies."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._all: list[Any] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        import loky

        if not self._idle:
            self._all.append(loky.ProcessPoolExecutor(1, initializer=_exit_with, initargs=(os.getpid(),)))
            self._idle.append(self._all[-1])
        worker = self._idle.pop()
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def relay(inner: Future[Any]) -> None:
            error = inner.exception()
            if isinstance(error, loky.BrokenProcessPool):
                cause = str(error.__cause__ or "").strip('"\n').rpartition("\n")[2]  # a remote traceback's last line
                future.set_exception(WorkerDied(f"The worker process died. {error} {cause}".strip()))
                return
            self._idle.append(worker)
            future.set_exception(error) if error else future.set_result(inner.result())

        try:
            worker.submit(fn, *args, **kwargs).add_done_callback(relay)
        except loky.BrokenProcessPool:  # it died while idle
            return self.submit(fn, *args, **kwargs)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for worker in self._all:
            worker.shutdown(kill_workers=worker not in self._idle)


def capacity(executor: Executor) -> int:
    """The size of a standard-library or loky pool. Other executors do not say, and need `workers=`."""
    return getattr(executor, "_max_workers", 1)


class Supervisors(ThreadPoolExecutor):
    """Threads that only wait for other processes."""


def shares_process(executor: Executor) -> bool:
    """Whether a function that crashes takes the caller down with it."""
    return isinstance(executor, Inline | ThreadPoolExecutor) and not isinstance(executor, Supervisors)


def is_death(error: BaseException | None) -> bool:
    """Whether an executor reports that a worker died. Dask's error goes by its name, as Dask is optional."""
    return isinstance(error, WorkerDied) or type(error).__name__ == "KilledWorker"
