"""How an evaluation sends its progress to the run, and hears whether to stop. Only the run touches the study."""

import os
import pickle
import secrets
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Client, Listener
from typing import Any

import attrs

from asktell.loop.calling import Progress
from asktell.loop.workers import Inline

type Send = Callable[[Progress], bool]
BACKLOG = 128  # workers that may connect at the same moment
POLL = 0.5  # seconds after which a Dask queue is asked again, so that its thread can end
ANSWER_WAIT = 900  # seconds for a run's answer over Dask: longer than it waits for its study


def open_channel(executor: Executor, answer: Send, stack: ExitStack) -> Send:
    """A function that the executor's workers can call in place of `answer`, until the stack closes."""
    if isinstance(executor, Inline | ThreadPoolExecutor):
        return answer
    if type(executor).__module__.startswith("distributed."):
        return _serve_dask(executor._client, answer, stack)  # type: ignore[attr-defined]
    return _serve_locally(answer, stack)


@attrs.frozen
class _Local:
    """A socket or pipe of this machine, which only holders of the key can use."""

    address: Any
    key: bytes

    def __call__(self, progress: Progress | None) -> bool:
        try:
            with Client(self.address, authkey=self.key) as connection:
                connection.send(progress)
                return connection.recv()
        except OSError, EOFError:
            return False  # a worker on another machine cannot reach the run, and so finishes its trial


def _serve_locally(answer: Send, stack: ExitStack) -> Send:
    key = secrets.token_bytes(32)
    address = None  # on Windows, a named pipe
    if os.name == "posix":
        # A socket's path may have only about 100 characters, and a cluster's TMPDIR can use them up.
        parent = "/tmp" if os.access("/tmp", os.W_OK) else None
        address = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)), "run")
    listener = stack.enter_context(Listener(address, backlog=BACKLOG, authkey=key))

    def serve() -> None:
        while True:
            with suppress(Exception), listener.accept() as connection:
                if (progress := connection.recv()) is None:
                    return
                connection.send(answer(progress))

    threading.Thread(target=serve, daemon=True).start()
    send = _Local(listener.address, key)
    stack.callback(send, None)
    return send


@attrs.frozen
class _Dask:
    """Queues on the scheduler: one for the run, and one for each evaluation."""

    name: str

    def __call__(self, progress: Progress) -> bool:
        from distributed import Queue, get_client

        client = get_client()
        answers = Queue(f"{self.name}-{progress.trial_id}", client)
        Queue(self.name, client).put(pickle.dumps(progress))
        return answers.get(timeout=ANSWER_WAIT)


def _serve_dask(client: Any, answer: Send, stack: ExitStack) -> Send:
    from distributed import Queue

    name = f"asktell-{secrets.token_hex(8)}"
    requests = Queue(name, client)
    closed = threading.Event()

    def serve() -> None:
        while not closed.is_set():
            with suppress(TimeoutError):
                progress = pickle.loads(requests.get(timeout=POLL))
                Queue(f"{name}-{progress.trial_id}", client).put(answer(progress))

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    stack.callback(server.join, 2 * POLL)
    stack.callback(closed.set)
    return _Dask(name)
