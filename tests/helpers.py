import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np

from asktell import Real

SQUARE = {"x": Real(0, 1), "y": Real(0, 1)}
BRANIN = {"x1": Real(-5, 10), "x2": Real(0, 15)}


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.7) ** 2


def loop(opt, f, n):
    for _ in range(n):
        trial = opt.ask()
        opt.tell(trial, f(**trial.params))
    return opt


def points(trials):
    return np.array([list(trial.params.values()) for trial in trials])


def python(code, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], text=True, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


@contextmanager
def unprivileged(folder, mode):
    """Gives the folder that mode and, since root may do anything, acts as another user in root's group."""
    is_root = os.geteuid() == 0
    folder.chmod(mode)
    try:
        if is_root:
            os.setresuid(65534, 65534, 0)
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        folder.chmod(0o775)
