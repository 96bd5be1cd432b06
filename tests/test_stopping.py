"""Reports, stopping early, and what `run` offers its function."""

import math
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context

import numpy as np
import optuna
import psutil
import pytest
from distributed import Client
from helpers import SQUARE, bowl, python

import asktell
from asktell import AsktellError, Limit, Optimizer, Result
from asktell.integrations.optuna import AsktellSampler

STEPS = 12


def new(storage=None, strategy="random", **options):
    return Optimizer(SQUARE, strategy=strategy, seed=0, storage=storage, **options)


def training(x, y):
    for step in range(1, STEPS + 1):
        yield bowl(x, y) + 0.2 / step


def train(opt, f=training):
    trial = opt.ask()
    for step, loss in enumerate(f(**trial.params), 1):
        if opt.report(trial, loss, step=step):
            break
    return opt.tell(trial, loss)


def seasoned(storage=None, **options):
    """A study with three finished trials, and a hopeless one that is pending."""
    opt = new(storage, **options)
    for x in (0.3, 0.4, 0.5):
        curve = list(enumerate(training(x, 0.7), 1))
        opt.tell({"x": x, "y": 0.7}, curve[-1][1], curve=curve)
    return opt, opt.ask()


def steps_spent(opt):
    return sum(len(trial.curve) for trial in opt.trials)


def test_a_stopped_trial(storage):
    opt, trial = seasoned(storage)
    assert opt.report(trial, 5.0, step=1)
    assert opt.report(trial, 5.0, step=1)  # the same again is harmless
    stopped = opt.tell(trial, 5.0, notes={"epochs": 1})
    assert (stopped.status, stopped.value, stopped.curve, stopped.notes) == ("stopped", None, ((1, 5),), {"epochs": 1})
    assert (Optimizer.open(storage) if storage else opt).trials[3] == stopped
    assert opt.tell(trial, 4.0).status == "complete"
    with pytest.raises(AsktellError, match="no more reports"):
        opt.report(trial, 3.0, step=2)


def test_a_later_report_overrules_the_advice_for_good():
    opt, trial = seasoned()
    assert [opt.report(trial, 5.0, step=step) for step in range(1, 10)] == [True] + [False] * 8
    assert opt.tell(trial, 5.0).status == "complete"


def test_what_already_beats_the_best_is_never_stopped():
    opt = new()
    for start in (-9, -8, -7):
        opt.tell({"x": 0, "y": 0}, start + 10, curve=[(1, start), (5, start + 10)])
    assert not opt.report(opt.ask(), 0.5, step=1)
    assert opt.report(opt.ask(), 1.5, step=1)


def test_divergence_stops_even_the_first_trial():
    opt = new()
    assert opt.report(trial := opt.ask(), math.nan, step=0.5)
    assert opt.tell(trial, math.nan).status == "stopped"
    assert opt.ask().id == 1


@pytest.mark.parametrize(
    ("step", "message"), [("2", "number"), (math.nan, "finite"), (0.5, "increase"), (1, "increase")]
)
def test_bad_steps_change_nothing(step, message):
    opt = new()
    opt.report(trial := opt.ask(), 1.0, step=1)
    with pytest.raises(AsktellError, match=message):
        opt.report(trial, 2.0, step=step)
    assert opt.trials[0].curve == ((1, 1),)


def test_stopped_trials_teach_the_search(strategy):
    opt = new(strategy=strategy)
    for _ in range(30):
        train(opt)
    assert all(trial.status == "stopped" for trial in opt.trials[5:] if bowl(**trial.params) > 0.05)
    assert "stopped" in [trial.status for trial in opt.trials]
    assert opt.best.status == "complete"
    assert bowl(**opt.best.params) < 1e-3


def test_decisions_survive_reopening(tmp_path):
    class Reopening:
        def __getattr__(self, name):
            return getattr(Optimizer.open(tmp_path / "s.db"), name)

    new(tmp_path / "s.db", "auto")
    steady = new(strategy="auto")
    assert [train(Reopening()) for _ in range(9)] == [train(steady) for _ in range(9)]
    assert "stopped" in [trial.status for trial in steady.trials]


def test_slow_starters_that_win_are_let_finish():
    def reversing(x, y):
        for step in range(1, STEPS + 1):
            yield 2 + (x - 0.5) * math.tanh(step - 8) - step / STEPS

    opt = new()
    trials = [train(opt, reversing) for _ in range(30)]
    assert opt.best == min(trials, key=lambda trial: trial.params["x"])


def test_jitter_and_uneven_steps():
    rng = np.random.default_rng(0)
    opt = new()
    for _ in range(40):
        trial = opt.ask()
        for step in np.cumsum(rng.uniform(0.5, 1.5, rng.integers(15, 25))):
            if opt.report(trial, loss := bowl(**trial.params) + 0.1 / step + rng.normal(0, 0.01), step=step):
                break
        opt.tell(trial, loss)
    assert steps_spent(opt) < 400
    assert bowl(**opt.best.params) < min(bowl(**trial.params) for trial in opt.trials) + 0.03


def test_several_objectives_and_a_limit():
    def f(x, y):
        for step in range(1, STEPS + 1):
            yield {"loss": x + y + 1 / step, "size": 1 - x + y, "memory": x}

    opt = new(direction={"loss": "minimize", "size": "minimize"}, constraints=[Limit("memory", low=0.3)])
    opt.run(f, 40)
    whole = new(direction=opt.objectives, constraints=[Limit("memory", low=0.3)])
    whole.run(lambda x, y: list(f(x, y))[-1], 40)
    assert steps_spent(opt) < 0.8 * 40 * STEPS
    assert opt.hypervolume({"loss": 2, "size": 2}) > 0.98 * whole.hypervolume({"loss": 2, "size": 2})


@pytest.mark.parametrize("way", ["inline", "threads", "workers", "pool", "dask"])
def test_a_generator_is_stopped_and_closed(way, tmp_path):
    def f(x, y):
        try:
            for _ in range(STEPS):
                yield Result(5.0, notes={"id": asktell.current_trial().id})
        except GeneratorExit:
            (tmp_path / "closed").touch()
            raise

    opt, trial = seasoned()
    opt.discard(trial)
    if way == "dask":
        with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            opt.run(f, 5, workers=2, executor=client.get_executor(pure=False))
    elif way == "pool":
        with ProcessPoolExecutor(1, get_context("fork")) as executor:
            opt.run(training, 4, executor=executor, first=[{"x": 1, "y": 0}])
        assert opt.trials[-1].status == "stopped"
        return
    else:
        opt.run(f, 5, workers=1 if way == "inline" else 2, executor=ThreadPoolExecutor(2) if way == "threads" else None)
    assert [(t.status, t.curve, t.notes) for t in opt.trials[4:]] == [("stopped", ((1, 5),), {"id": i}) for i in (4, 5)]
    assert (tmp_path / "closed").exists()


def test_a_bad_yield_fails_its_trial():
    opt = new()
    opt.tell({"x": 0, "y": 0}, 1)
    with pytest.warns(UserWarning, match="'soon' cannot be used"):
        opt.run(lambda x, y: (value for value in [1.0, "soon", 0.5]), 2)
    assert opt.trials[1].status == "failed"


def test_a_kill_loses_no_report_and_the_trial_starts_over(tmp_path):
    code = """
import os, sys, asktell
def f(x, y):
    yield from [9, 8, 7]
    os.kill(os.getpid(), 9)
asktell.Optimizer.open(sys.argv[1]).run(f, 1, progress=False)
"""
    opt = new(tmp_path / "s.db")
    python(code, tmp_path / "s.db").wait()
    assert opt.trials[0].curve == ((1, 9), (2, 8), (3, 7))
    opt.run(lambda x, y: (value for value in [2, 1]), 1)
    assert (opt.best.value, opt.best.curve) == (1, ((1, 2), (2, 1)))


def test_result_with_error_and_notes():
    opt = new()
    opt.run(lambda x, y: Result(1.5, sem=0.1, notes={"by": "me"}), 1)
    assert (opt.best.value, opt.best.sem, opt.best.notes) == (1.5, {"value": 0.1}, {"by": "me"})
    with pytest.raises(AsktellError, match="only inside"):
        asktell.current_trial()


@pytest.mark.filterwarnings("ignore:Trial 0 failed")
def test_trial_timeout(tmp_path):
    def f(x, y):
        (tmp_path / str(x)).write_text(str(os.getpid()))
        time.sleep(100 * x)
        return x

    opt = new()
    opt.run(f, 2, trial_timeout=0.2, first=[{"x": 1}, {"x": 0}])
    assert [(t.status, t.reason) for t in opt.trials] == [("failed", "Timed out after 0.2 s."), ("complete", "")]
    assert not psutil.pid_exists(int((tmp_path / "1.0").read_text()))
    with pytest.raises(AsktellError, match="your executor"):
        opt.run(f, 3, trial_timeout=1, executor=ThreadPoolExecutor(1))


def test_callback_ends_the_run():
    seen = []
    opt = new()
    opt.run(bowl, 100, callback=lambda given, trial: seen.append((given, trial)) or trial.value < 0.05)
    assert seen == [(opt, trial) for trial in opt.trials]
    assert [trial.value < 0.05 for trial in opt.trials] == [False] * (len(seen) - 1) + [True]


def test_times(storage):
    before = datetime.now(UTC)
    opt = new(storage)
    trial = opt.ask()
    assert trial.finished is None
    told = opt.tell(trial, 1)
    assert before <= trial.started == told.started <= told.finished <= datetime.now(UTC)
    opt.correct(trial, 2)
    assert (Optimizer.open(storage) if storage else opt).best.finished == told.finished


def test_progress_bar(capsys):
    opt, trial = seasoned()
    opt.fail(trial)
    opt.run(lambda x, y: (9 for _ in range(STEPS)), 6)
    assert f"best={0.2 / STEPS:.6g}, failed=1, stopped=2" in capsys.readouterr().err


def test_pruned_trials_teach_through_optuna():
    def objective(trial):
        for step, loss in enumerate(training(trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1))):
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    for seed in range(3):
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1)
        study = optuna.create_study(sampler=AsktellSampler(seed=seed), pruner=pruner)
        study.optimize(objective, 22)
        assert bowl(**study.best_params) < 1e-3


def test_what_can_be_returned_from_a_worker_can_be_yielded(monkeypatch, tmp_path):
    class Settings:
        pass

    (long := tmp_path / ("x" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    opt = new(direction={"loss": "minimize"})
    opt.run(lambda x, y: ({"loss": np.float32(2), "settings": Settings()} for _ in range(2)), 1, workers=2)
    assert opt.best.curve == ((1, {"loss": 2}), (2, {"loss": 2}))


def test_one_diverged_objective_is_a_failure_to_the_search():
    class Checking:
        supports = frozenset({"objectives"})

        def propose(self, context, n):
            assert (len(context.failed), len(context.partial)) == (context.next_id, 0)
            return context.rng.random((n, 2))

    opt = new(strategy=Checking(), direction={"a": "minimize", "b": "minimize"})
    assert opt.report(trial := opt.ask(), {"a": math.nan, "b": 0}, step=1)
    assert opt.tell(trial, {"a": math.nan, "b": 0}).status == "stopped"
    opt.ask()


@pytest.mark.filterwarnings("ignore:Trial .* failed")
def test_broken_generators_cost_no_budget():
    def raising(x, y):
        yield bowl(x, y)
        raise KeyError

    with pytest.raises(AsktellError, match="seems to be broken"):
        new().run(lambda x, y: (math.nan for _ in range(3)), 40)
    opt, _ = seasoned()
    with pytest.raises(AsktellError, match="which had worked"):
        opt.run(raising, 200)
    assert "failed" not in [trial.status for trial in opt.trials]


@pytest.mark.parametrize("first", [-5, 0, 1])
def test_the_verdict_does_not_depend_on_where_steps_start(first):
    opt = new()
    for level in range(9):
        opt.tell({"x": 0, "y": 0}, level, curve=[(first + i, level + 9 - i) for i in range(10)])
    assert not opt.report(opt.ask(), 9.5, step=first)


def test_what_changes_a_stopped_trial():
    opt, trial = seasoned(direction={"value": "minimize"})
    opt.report(trial, 50, step=1)
    assert opt.tell(trial, {"value": 50, "seconds": 3}).status == "stopped"
    assert opt.fail(trial).status == "failed"


@pytest.mark.filterwarnings("ignore:Trial .* failed")
@pytest.mark.parametrize(
    ("last", "status"),
    [
        ('{"step": 2, "value": 0.001}', "complete"),
        ('{"step": 3, "value": -nan}', "failed"),
        ('{"step": 3} 9%', "failed"),
    ],
)
def test_a_program_that_prints_everything_at_its_end(cli, last, status):
    opt, _ = seasoned("s.db")
    lines = ['{"step": 1, "value": 9}', '{"step": 2, "value": 4}', last]
    escaped = [line.replace("{", "{{").replace("}", "}}") for line in lines]
    cli("run", "s.db", "--budget", 4, "--stop-early", "--", "printf", "%s\\n", "{x},{y}", *escaped)
    assert opt.trials[-1].status == status
