"""Inputs that are ordinary for users and hard for optimizers."""

import itertools
import pickle
import random

import numpy as np
import pytest
import threadpoolctl
import torch
from helpers import BRANIN, SQUARE, bowl, loop, points
from scipy.spatial.distance import pdist

from asktell import AsktellWarning, Choice, Limit, Linear, Optimizer, Real, SpaceExhausted
from asktell.problems import branin


@pytest.fixture
def make(strategy):
    return lambda space=SQUARE, **options: Optimizer(space, strategy=strategy, seed=0, **options)


def closest(opt):
    return min(bowl(**trial.params) for trial in opt.trials)


def test_constant_objective_gives_distinct_points(make):
    assert pdist(points(loop(make(), lambda x, y: 1.0, 20).trials)).min() > 0.01


@pytest.mark.parametrize("position", [0, 3, 8])
def test_one_huge_result(make, position):
    calls = itertools.count()
    assert loop(make(), lambda x, y: 1e50 if next(calls) == position else bowl(x, y), 25).best.value < 1e-3


def test_a_converged_search_does_not_take_ordinary_results_for_outliers():
    opt = loop(Optimizer(SQUARE, strategy="sobol", seed=0), bowl, 6)
    for step in range(1, 12):
        opt.tell({"x": 0.3 + step * 1e-5, "y": 0.7}, (step * 1e-5) ** 2)
    far = opt.trials[0]
    assert opt.predict(far)["value"].mean == pytest.approx(far.value, rel=0.01)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1, 1e9), (1e300, 0)])
def test_scale_and_offset(make, scale, offset):
    assert closest(loop(make(), lambda x, y: bowl(x, y) * scale + offset, 25)) < 1e-3


def test_failures_next_to_the_optimum(make):
    opt = loop(make(), lambda x, y: np.nan if x > 2 / 3 else (x - 0.62) ** 2 + (y - 0.4) ** 2, 30)
    assert sum(trial.status == "failed" for trial in opt.trials[10:]) <= 20 / 3
    assert opt.best.value < 1e-3


def test_optimum_on_the_border_of_failure(strategy):
    def f(x, y):
        return np.nan if x > 0.6 else (y - 0.4) ** 2 - x

    runs = [loop(Optimizer(SQUARE, strategy=strategy, seed=seed), f, 40) for seed in range(3)]
    assert max(opt.best.value for opt in runs) < -0.58
    assert np.mean([trial.status == "failed" for opt in runs for trial in opt.trials[10:]]) <= 0.4


def test_random_failures_do_not_fence_off_the_optimum(make):
    rng = np.random.default_rng(5)
    assert loop(make(), lambda x, y: None if rng.random() < 0.2 else bowl(x, y), 32).best.value < 1e-3


def test_slope_reaches_the_edge_without_repeats(make):
    xs = points(loop(make({"x": Real(0, 1)}), lambda x: x, 20).trials)
    assert xs.min() == 0
    assert pdist(xs).min() > 1e-9


def test_grid_is_exhausted(make):
    opt = loop(make({"a": Choice(list("abcd")), "b": Choice([1, 2, 3])}), lambda a, b: ord(a) * b, 12)
    assert len({tuple(trial.params.values()) for trial in opt.trials}) == 12
    with pytest.raises(SpaceExhausted):
        opt.ask()


def test_asks_without_tells_spread(make):
    opt = loop(make(BRANIN), branin, 15)
    assert pdist(points([opt.ask() for _ in range(8)]) / 15).min() >= 0.01


def test_one_point_told_many_times(make):
    opt, rng = make(), np.random.default_rng(0)
    for _ in range(20):
        opt.tell({"x": 0.5, "y": 0.5}, rng.normal())
    assert len(opt.trials) == 20
    asked = [opt.ask() for _ in range(5)]
    assert pdist(points(asked)).min() > 0.01
    assert pdist(points([opt.trials[0], *asked])).min() > 1e-9


def test_tiny_log_range(make):
    opt = loop(make({"x": Real(1e-19, 1e-14, log=True)}), lambda x: (np.log10(x) + 17.3) ** 2, 15)
    assert abs(np.log10(opt.best.params["x"]) + 17.3) < 0.1


def test_steps_are_as_typed(make):
    opt = make({"x": Real(8, 9.8, step=0.1)})
    opt.run(lambda x: (x - 9) ** 2, 30, progress=False)
    assert sorted(t.params["x"] for t in opt.trials) == [float(f"{n // 10}.{n % 10}") for n in range(80, 99)]


def test_equal_bounds_are_a_constant(make):
    opt = loop(make(SQUARE | {"z": Real(2.5, 2.5)}), lambda x, y, z: bowl(x, y), 25)
    assert {trial.params["z"] for trial in opt.trials} == {2.5}
    assert opt.best.value < 1e-3


def test_choices_come_back_as_given(make, tmp_path):
    values = [None, True, 1, "1", (1, 2)]
    loop(make({"c": Choice(values)}, storage=tmp_path / "s.db"), lambda c: len(repr(c)), 5)
    stored = [trial.params["c"] for trial in Optimizer.open(tmp_path / "s.db").trials]
    assert sorted(map(repr, stored)) == sorted(map(repr, values))


def test_mixture(make):
    space, target = {f"w{i}": Real(0, 1) for i in range(10)}, np.arange(10) / 45
    opt = make(space, constraints=[Linear(dict.fromkeys(space, 1), low=1, high=1)])
    W = points(loop(opt, lambda **w: ((list(w.values()) - target) ** 2).sum(), 40).trials)
    assert W.min() >= 0
    assert np.abs(W.sum(1) - 1).max() < 1e-9
    assert opt.best.value < min(trial.value for trial in opt.trials[:10]) / 2


def test_small_feasible_disc(make):
    radius = (0.02 / np.pi) ** 0.5
    opt = make(direction={"sum": "minimize"}, constraints=[Limit("distance", high=radius)])
    loop(opt, lambda x, y: {"sum": x + y, "distance": np.hypot(x - 0.7, y - 0.6)}, 30)
    assert opt.best.value < 1.3 - radius * 2**0.5 + 0.05


def test_global_state_neither_matters_nor_changes(make):
    def reseeding(x, y):
        np.random.seed(1), torch.manual_seed(1), random.seed(1)
        return bowl(x, y)

    def state():
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        generators = pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist(), random.getstate()
        return generators, pools, torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled()

    disturbed, before = loop(make(), reseeding, 12), state()
    assert loop(make(), bowl, 12).trials == disturbed.trials
    assert state() == before


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradient_modes(make, mode):
    with mode():
        inside = loop(make(), bowl, 12)
    assert inside.trials == loop(make(), bowl, 12).trials


def test_pickled_halfway(make):
    opt = loop(make(), bowl, 9)
    assert loop(pickle.loads(pickle.dumps(opt)), bowl, 7).trials == loop(opt, bowl, 7).trials


def test_results_outside_the_bounds(make):
    opt = make()
    with pytest.warns(AsktellWarning, match="outside"):
        for x, y in itertools.product([-0.2, 0.5, 1.2], [-0.1, 1.1, 1.3]):
            opt.tell({"x": x, "y": y}, bowl(x, y))
    asked = loop(opt, bowl, 5).trials[9:]
    assert (np.abs(points(asked) - 0.5) <= 0.5).all()
    assert min(trial.value for trial in asked) < 0.01  # five points alone would not get there


def test_directions_mirror(make):
    low, high = loop(make(), bowl, 15), loop(make(direction="maximize"), lambda x, y: -bowl(x, y), 15)
    assert (points(low.trials) == points(high.trials)).all()


@pytest.mark.parametrize("told", [0, 1, 2])
def test_few_results_are_enough(make, told):
    assert pdist(points(loop(make(), bowl, told).ask(8))).min() > 1e-3


def test_failed_factorization_falls_back_and_says_so_once(make, monkeypatch):
    opt = loop(make(), bowl, 6)
    monkeypatch.setattr(torch, "cholesky_inverse", lambda factor: factor * np.nan)
    with pytest.warns(AsktellWarning, match="last good") as caught:
        loop(opt, bowl, 19)
    assert len(caught) == 1
    assert opt.best.value < 1e-2
