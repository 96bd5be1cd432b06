import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client
from helpers import SQUARE, bowl, python, wait_until

from asktell import AsktellError, AsktellWarning, Optimizer


def new(storage=None):
    return Optimizer(SQUARE, strategy="random", seed=0, storage=storage)


def statuses(opt):
    return [trial.status for trial in opt.trials]


def test_budget_first_and_trials_asked_by_hand(storage):
    opt, first = new(storage), [{"x": 0.1, "y": 0.2}, {"x": 0.9}]
    opt.ask()
    opt.run(bowl, 1, first=first)
    opt.run(bowl, 5, first=first)
    assert statuses(opt) == ["pending"] + ["complete"] * 5
    assert [trial.params["x"] in (0.1, 0.9) for trial in opt.trials] == [
        False,
        True,
        True,
        False,
        False,
        False,
    ]


def test_errors_fail_their_trial():
    answers, opt = iter([lambda: 1 / 0, lambda: 1.0, lambda: "good", lambda: None]), new()
    opt.run(lambda x, y: next(answers)(), 4)
    assert statuses(opt) == ["failed", "complete", "failed", "failed"]
    assert opt.trials[0].reason == "ZeroDivisionError: division by zero"
    assert "'good'" in opt.trials[2].reason


@pytest.mark.parametrize(("budget", "spent"), [(50, 5), (2, 2)])
def test_broken_function_stops_the_run(budget, spent):
    opt = new()
    with pytest.raises(AsktellError, match="unexpected keyword") as caught:
        opt.run(lambda z: z, budget)
    assert isinstance(caught.value.__cause__, TypeError)
    assert statuses(opt) == ["discarded"] * spent


def test_timeout():
    opt = new()
    opt.run(lambda x, y: time.sleep(0.05) or x, 10_000, timeout=0.3)
    assert set(statuses(opt)) == {"complete"}
    assert len(opt.trials) <= 7


def test_interrupted_trial_is_taken_up_again(storage):
    def interrupt(x, y):
        raise KeyboardInterrupt

    opt = new(storage)
    opt.run(bowl, 2)
    with pytest.raises(KeyboardInterrupt):
        opt.run(interrupt, 3)
    assert statuses(opt) == ["complete", "complete", "pending"]
    opt.run(bowl, 3)
    assert statuses(opt) == ["complete"] * 3


def test_result_of_a_trial_discarded_meanwhile_is_kept():
    opt = new()
    with pytest.warns(AsktellWarning, match="discarded while"):
        opt.run(lambda x, y: (opt.discard(0), 3.0)[1], 1)
    assert opt.trials[0].notes == {"late result": {"value": 3.0}}


def test_free_workers_do_not_wait_for_a_slow_one():
    opt, slow = new(), threading.Lock()

    def f(x, y):
        if slow.acquire(blocking=False):
            wait_until(lambda: statuses(opt).count("complete") == 9)
        return x

    with ThreadPoolExecutor(2) as executor:
        opt.run(f, 10, executor=executor)
    assert statuses(opt) == ["complete"] * 10


def test_runs_share_a_budget(database):
    calls = []
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda _: new(database).run(lambda x, y: calls.append(x) or time.sleep(0.02) or x, 20),
                range(3),
            )
        )
    assert len(calls) == len(set(calls)) == 20
    assert statuses(Optimizer.open(database)) == ["complete"] * 20


def test_killed_worker_costs_no_other_trial(tmp_path):
    def f(x, y):
        with (tmp_path / str(x)).open("a") as log:
            log.write("+")
        if x == 0 or (x == 1 and (tmp_path / str(x)).read_text() == "+"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        return x

    opt = new()
    opt.run(f, 8, workers=3, first=[{"x": 0}, {"x": 1}])
    assert statuses(opt) == ["failed"] + ["complete"] * 7
    assert "died" in opt.trials[0].reason
    assert [(tmp_path / str(trial.params["x"])).read_text() for trial in opt.trials] == ["++"] * 2 + ["+"] * 6


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_restart_takes_over(database, how):
    code = """
import signal, sys, time, asktell
signal.signal(signal.SIGINT, signal.default_int_handler)
f = lambda x, y: time.sleep(100 * (x > 0)) or 1
asktell.Optimizer.open(sys.argv[1]).run(f, 9, workers=2, first=[{"x": 0}])
"""
    opt = new(database)
    with python(code, database) as process:
        wait_until(lambda: statuses(opt) == ["complete", "pending", "pending"])
        children = psutil.Process(process.pid).children()
        opt.run(bowl, 4)  # the live run's trials are left to it
        assert statuses(opt) == ["complete", "pending", "pending", "complete"]
        process.send_signal(how)
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    opt.run(bowl, 4)
    assert statuses(opt) == ["complete"] * 4


def test_dask_cluster():
    opt = new()
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        opt.run(
            lambda x, y: time.sleep(0.05) or os.getpid(),
            12,
            workers=2,
            executor=client.get_executor(pure=False),
        )
    assert len({trial.value for trial in opt.trials} - {os.getpid(), None}) == 2
