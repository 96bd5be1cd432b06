"""`run` shows failures, and tells a broken function from a region that fails."""

import itertools
import math
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import SQUARE, bowl, python

from asktell import AsktellWarning, Optimizer
from asktell.errors import EvaluationError

pytestmark = pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")


def new(storage=None, seed=0, **options):
    return Optimizer(SQUARE, strategy="random", seed=seed, storage=storage, **options)


def counts(opt):
    return Counter(trial.status for trial in opt.trials)


@pytest.mark.parametrize("broken", [lambda: {}["typo"], lambda: None, lambda: math.nan])
@pytest.mark.parametrize("workers", [1, 4])
def test_a_function_that_breaks_midway_costs_no_budget(broken, workers):
    calls = itertools.count()
    opt = new()
    opt.run(bowl, 3)
    with ThreadPoolExecutor(workers) as executor, pytest.raises(EvaluationError, match="which had worked"):
        opt.run(lambda x, y: (next(calls), broken())[1], 100, executor=executor)
    spoiled = next(calls)
    assert 6 <= spoiled < 6 + 3 * workers
    opt.run(bowl, 10)
    assert counts(opt) == {"complete": 10, "discarded": spoiled}


def test_a_forgotten_return():
    opt = new()
    with pytest.raises(EvaluationError, match="lack a `return`"):
        opt.run(lambda x, y: None, 100)
    assert counts(opt) == {"discarded": 8}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fails", [lambda x, rng: x > 0.25, lambda x, rng: rng.random() < 0.3])
def test_a_failing_region_or_chance_is_no_broken_function(fails, seed):
    rng = random.Random(seed)
    opt = new(seed=seed)
    opt.tell({"x": 0.1, "y": 0.1}, 1)
    opt.run(lambda x, y: 1 / (not fails(x, rng)), 100)
    assert counts(opt).keys() == {"complete", "failed"}
    assert len({tuple(trial.params.values()) for trial in opt.trials}) >= 96  # few go to controls


def test_a_slow_success_clears_quick_failures():
    def f(x, y):
        time.sleep(0.3 * (x == 0))
        return 1 / (x == 0)

    opt = new()
    with ThreadPoolExecutor(2) as executor:
        opt.run(f, 8, executor=executor, first=[{"x": 0}])
    assert counts(opt).keys() == {"complete", "failed"}


def test_each_kind_of_failure_is_shown_once_with_its_traceback():
    def divide(x):
        return x / 0

    steps = itertools.cycle([abs, divide, lambda x: {}[x], lambda x: None])
    with pytest.warns(AsktellWarning) as caught:
        new().run(lambda x, y: next(steps)(x), 16)
    division, lookup, nothing = (str(warning.message) for warning in caught)
    assert "in divide" in division
    assert "KeyError" in lookup
    assert "returned None" in nothing
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os.kill(os.getpid(), 9)", "failed"), ("os.kill(os.getpid(), 15)", "complete")],
)
def test_a_point_that_kills_the_process_twice_fails(tmp_path, ending, status):
    code = f"import os, sys, asktell; asktell.Optimizer.open(sys.argv[1]).run(lambda x, y: {ending}, 1, progress=False)"
    opt = new(tmp_path / "s.db")
    for _ in range(2):
        assert python(code, tmp_path / "s.db").wait() in (-signal.SIGKILL, -signal.SIGTERM)
    opt.run(bowl, 2)
    assert [trial.status for trial in opt.trials] == [status, "complete"]


@pytest.mark.parametrize(("ending", "status"), [(SystemExit, "failed"), (KeyboardInterrupt, "complete")])
def test_exiting_counts_as_a_death_and_ctrl_c_does_not(storage, ending, status):
    def f(x, y):
        raise ending

    opt = new(storage)
    for _ in range(2):
        with pytest.raises(ending):
            opt.run(f, 1)
    opt.run(bowl, 2)
    assert [trial.status for trial in opt.trials] == [status, "complete"]


def test_extra_values_that_are_no_numbers_become_notes():
    opt = new(direction={"loss": "minimize"})
    extras = {"checkpoint": Path("a.pt"), "converged": np.True_, "history": [1, 2], "seconds": 3}
    opt.run(lambda x, y: {"loss": 0.5, **extras}, 1)
    assert opt.best.outcomes == {"loss": 0.5, "seconds": 3}
    assert opt.best.notes == {"checkpoint": "a.pt", "converged": True, "history": [1, 2]}


@pytest.mark.parametrize("masked", [np.ma.masked, np.ma.array([1.0], mask=True)])
def test_a_masked_result_fails(masked):
    opt = new()
    assert opt.tell(opt.ask(), masked).status == "failed"


def test_one_worker_means_one():
    alone = threading.Lock()

    def f(x, y):
        assert alone.acquire(blocking=False)
        time.sleep(0.01)
        alone.release()
        return x

    opt = new()
    with ThreadPoolExecutor(4) as executor:
        opt.run(f, 6, workers=1, executor=executor)
    assert counts(opt) == {"complete": 6}


def test_a_killed_dask_worker_gets_one_retry():
    from distributed import KilledWorker

    calls = Counter()

    def f(x, y):
        calls[x] += 1
        if x == 0 or calls[x] == 1:
            raise KilledWorker("task", type("Worker", (), {"address": "worker"})(), 3)
        return x

    opt = new()
    opt.run(f, 2, first=[{"x": 1}, {"x": 0}])
    assert ([trial.status for trial in opt.trials], calls) == (["complete", "failed"], {1: 2, 0: 2})


def test_a_function_that_breaks_near_the_end_of_the_budget():
    calls = itertools.count()
    opt = new()
    with pytest.raises(EvaluationError, match="which had worked"):
        opt.run(lambda x, y: 1 / (next(calls) < 3), 8)
    assert counts(opt) == {"complete": 3, "discarded": 5}


def test_a_function_that_cannot_repeat_a_point_is_not_broken(tmp_path):
    def f(x, y):
        (tmp_path / str(x)).mkdir()
        return 1 / (x < 0.3)

    opt = new()
    opt.run(f, 7, first=[{"x": x} for x in (0.1, 0.5, 0.6, 0.7, 0.8, 0.9, 0.2)])
    assert counts(opt) == {"complete": 2, "failed": 5, "discarded": 1}


def test_an_ask_that_raises_costs_no_evaluation_under_way():
    class Fragile:
        def propose(self, context, n):
            assert not len(context.X)
            return context.rng.random((n, context.dim))

    delays = iter([0, 0.2, 0.2])
    opt = Optimizer(SQUARE, strategy=Fragile())
    with ThreadPoolExecutor(3) as executor, pytest.raises(AssertionError):
        opt.run(lambda x, y: time.sleep(next(delays)) or x, 6, executor=executor)
    assert counts(opt) == {"complete": 3}


def test_a_function_that_swallows_sigterm_fails_no_trial(tmp_path):
    code = """
import os, sys, asktell
def f(x, y):
    try:
        os.kill(os.getpid(), 15)
        os.getpid()
    except BaseException:
        return None
asktell.Optimizer.open(sys.argv[1]).run(f, 3, progress=False)
"""
    opt = new(tmp_path / "s.db")
    assert python(code, tmp_path / "s.db").wait() == -signal.SIGTERM
    assert counts(opt) == {"pending": 1}
