"""Keeps model work and the caller's global settings from affecting each other."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (so that its BLAS is loaded before the controller looks)
import torch
from threadpoolctl import ThreadpoolController

from asktell.errors import InvalidValue

THREADED_FROM = 600  # results; smaller matrices are slower on several threads than on one
_turn = threading.RLock()  # the settings are global


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def check_device(device: str) -> None:
    try:
        torch.empty(0, dtype=torch.float64, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InvalidValue(
            f"device={device!r} cannot be used here ({str(error).splitlines()[0]}). "
            "Use device='cpu', or install a build of torch that supports your GPU."
        ) from None


@contextmanager
def isolated(seed: int, size: int, device: str = "cpu") -> Iterator[None]:
    """Gradients on, torch seeded and threads to suit `size` results; all restored afterwards."""
    check_device(device)
    gpus = [] if device == "cpu" else [torch.device(device)]
    with _turn, _blas().limit(limits=1), torch.inference_mode(False), torch.random.fork_rng(gpus):
        threads = torch.get_num_threads()
        try:
            torch.default_generator.manual_seed(seed)
            if gpus:
                with torch.cuda.device(gpus[0]):
                    torch.cuda.manual_seed(seed)
            torch.set_num_threads(threads if size >= THREADED_FROM else 1)
            with torch.enable_grad():
                yield
        finally:
            torch.set_num_threads(threads)
