"""The executors that `run` uses when it is given none."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pickle import PicklingError
from typing import Any

from asktell.errors import EvaluationError, InvalidType

PARENT_CHECK_SECONDS = 0.5  # an orphan is gone before a restarted run has finished its imports


class WorkerDied(EvaluationError):
    """A worker process was killed, or crashed."""


class Inline(Executor):
    """Evaluates at once, in the caller's thread."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Calls `fn`, and returns a future that is already done."""
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Processes(Executor):
    """A process per concurrent task. A shared pool would lose every task when one process dies."""

    def __init__(self) -> None:
        self._idle: list[Executor] = []
        self._all: list[Any] = []
        self._busy: dict[Future[Any], Any] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Starts `fn` in an idle process, or a new one. If that process dies, the future holds `WorkerDied`."""
        import loky

        worker = self._idle.pop() if self._idle else self._new_worker()
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def relay(task: Future[Any]) -> None:
            if self._busy.pop(future, None) is None:
                return  # it has been ended
            error = task.exception()
            if isinstance(error, loky.BrokenProcessPool):
                future.set_exception(_death(error))
                return
            self._idle.append(worker)
            if error is None:
                future.set_result(task.result())
            else:
                future.set_exception(_explained(error))

        self._busy[future] = worker
        try:
            worker.submit(fn, *args, **kwargs).add_done_callback(relay)
        except loky.BrokenProcessPool:  # it died while idle
            return self.submit(fn, *args, **kwargs)
        return future

    def end(self, future: Future[Any], error: Exception) -> None:
        """Kills the process of a task, with any that it has started, and gives its future this error."""
        if worker := self._busy.pop(future, None):
            worker.shutdown(kill_workers=True)
            future.set_exception(error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends all processes, and kills those that are still busy."""
        for worker in self._all:
            worker.shutdown(kill_workers=worker not in self._idle)

    def _new_worker(self) -> Executor:
        import loky

        start_method = multiprocessing.get_start_method(allow_none=True)
        worker = loky.ProcessPoolExecutor(1, initializer=_prepare_worker, initargs=(os.getpid(), start_method))
        self._all.append(worker)
        return worker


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


def _death(error: BaseException) -> WorkerDied:
    """loky's report of a dead process, with the last line of any traceback that came from it."""
    return WorkerDied(f"The worker process died. {error} {_last_line(error)}".strip())


def _explained(error: BaseException) -> BaseException:
    """A task's error, with its cause and remedy if loky could not send the task at all."""
    if not isinstance(error, PicklingError) or not str(error).startswith("Could not pickle the task"):
        return error
    return InvalidType(
        f"The function, or something that it uses, cannot be sent to another process ({_last_line(error)}). "
        "Define it in a module that can be imported, have it open its files, locks and connections itself, "
        "or use workers=1."
    )


def _last_line(error: BaseException) -> str:
    """Of the traceback that loky gives as an error's cause, less the notes that pickle adds."""
    traceback = str(error.__cause__ or "").partition("\nwhen serializing")[0]
    return traceback.strip('"\n').rpartition("\n")[2]


def refuse_while_importing_main() -> None:
    """A new process imports its parent's script, and would join the parent's run if nothing guards that."""
    if getattr(multiprocessing.current_process(), "_inheriting", False):  # as multiprocessing itself checks
        raise EvaluationError(
            "A process that your script started has imported the script, and reached its call of run. "
            'Put that call under `if __name__ == "__main__":`.'
        )


def _prepare_worker(parent_pid: int, parents_method: str | None) -> None:
    """Lets a new worker start processes, and makes it end with its parent."""
    # loky makes itself its workers' start method, but cannot start a plain `multiprocessing.Process`, such as a
    # DataLoader's. What a script defines came here by value, so only a fork can pass it on.
    forks = sys.platform == "linux" and parents_method != "spawn"
    multiprocessing.set_start_method("fork" if forks else "spawn", force=True)
    _exit_with(parent_pid)


def _exit_with(parent_pid: int) -> None:
    """Ends this process as soon as its parent has ended, however that happens."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        # loky gives a handle to wait on only on Windows, which is also where an orphan keeps its parent's id.
        if parent is not None and parent.sentinel is not None:
            parent.join()
        else:
            while os.getppid() == parent_pid:
                time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
