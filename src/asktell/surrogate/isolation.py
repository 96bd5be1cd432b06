"""Keeps model work and the caller's global settings from affecting each other."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from asktell.errors import InvalidValue

THREADED_FROM = 600  # results; smaller matrices are slower on several threads than on one
_turn = threading.RLock()  # the settings are global


@cache
def _blas(scipy_parts: tuple[bool, ...]) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, so the controller looks again once a part that loads it has been imported."""
    return ThreadpoolController().select(internal_api="openblas")


def check_device(device: str) -> None:
    """Refuses a device that torch cannot compute on here."""
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InvalidValue(
            f"device={device!r} cannot be used here ({str(error).splitlines()[0]}). "
            "Use device='cpu', or install a build of torch that supports your GPU."
        ) from None


def _cpu_by_default() -> AbstractContextManager[object]:
    """Undoes a caller's `set_default_device`. Only then, since a device context slows every call into torch."""
    return nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")


@contextmanager
def _threads_for(size: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(threads if size >= THREADED_FROM else 1)
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def isolated(size: int) -> Iterator[None]:
    """Gradients on, new tensors on the CPU, and threads to suit `size` results; all restored afterwards."""
    with (
        _turn,
        _blas(tuple(part in sys.modules for part in ("scipy.linalg", "scipy.special"))).limit(limits=1),
        _threads_for(size),
        _cpu_by_default(),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        yield


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """For users' models and acquisitions, which may draw from torch's global generator."""
    gpus = [] if device == "cpu" else [torch.device(device)]
    with _turn, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
