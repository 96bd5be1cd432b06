"""Constraints, pools, conditions, noise and several objectives."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import BRANIN, SQUARE, bowl, loop, points
from scipy import stats

from asktell import (
    Allowed,
    AsktellError,
    Choice,
    Integer,
    Limit,
    Linear,
    Optimizer,
    Pool,
    Real,
    SpaceExhausted,
)
from asktell.problems import branin


class Stubborn:
    def propose(self, context, n):
        return np.full((n, context.dim), 1.5)


def random_problem(rng):
    """A space, its allowed values, constraints, and a point that meets them."""
    kinds = [
        (Real(-2, 3), None),
        (Real(0.01, 10, log=True), None),
        (Real(0, 1, step=0.05), [i / 20 for i in range(21)]),
        (Integer(-3, 30, step=3), list(range(-3, 31, 3))),
        (Integer(1, 200, log=True), list(range(1, 201))),
        (Choice([1, 2.5, 10], ordered=True), [1, 2.5, 10]),
    ]
    chosen = {f"p{i}": kinds[k] for i, k in enumerate(rng.integers(len(kinds), size=rng.integers(3, 6)))}
    space = {name: parameter for name, (parameter, _) in chosen.items()}
    space |= {"kind": Choice(["a", "b", None]), "child": Choice([0, 1], when={"kind": ["a", None]})}
    space["grandchild"] = Real(0, 1, when={"child": [1]})
    space["stages"] = Integer(0, 9)
    space["mode"] = Choice(["hot", "warm", "cold"], when={"stages": range(5)})
    witness = Optimizer(space, strategy="random", seed=0).ask(fixed={"stages": 2, "mode": "hot"}).params
    constraints = [Linear({"stages": 1}, high=5)]  # a repair can bring `mode` into being
    for equality in rng.random(rng.integers(3)) < 0.5:
        weights = {str(name): int(rng.choice([-2, 1, 1, 3])) for name in rng.choice([*chosen, "grandchild"], 3)}
        total = sum(weight * witness.get(name, 0) for name, weight in weights.items())
        constraints.append(Linear(weights, low=total if equality else None, high=total if equality else total + 1))
    rule = Allowed(lambda p: p["kind"] == witness["kind"] or (p["p0"] > 0.5 and p.get("mode") != "hot"))
    return space, {name: values for name, (_, values) in chosen.items()}, constraints, rule, witness


@pytest.mark.parametrize("seed", range(30))
def test_every_ask_is_valid_and_new(seed):
    rng = np.random.default_rng(seed)
    space, levels, linear, rule, witness = random_problem(rng)
    strategy = ["auto", "ei", "lcb", "random", "sobol", Stubborn()][seed % 6]
    opt = Optimizer(space, constraints=[*linear, rule], strategy=strategy, seed=seed)
    for _ in range(7):
        held = rng.choice([None, "mode", "mode", rng.choice(list(witness))])
        fixed = {held: witness[held]} if held else {}
        for trial in opt.ask(rng.integers(1, 4), fixed=fixed):
            p = trial.params
            assert fixed.items() <= p.items()
            assert ("mode" in p) == (p["stages"] < 5)
            assert ("child" in p, "grandchild" in p) == (p["kind"] != "b", p.get("child") == 1)
            for name, values in levels.items():
                assert p[name] in values if values else space[name].low <= p[name] <= space[name].high
            for constraint in linear:
                total = sum(weight * p.get(name, 0) for name, weight in constraint.weights.items())
                assert constraint.interval[0] - 1e-9 <= total <= constraint.interval[1] + 1e-9
            assert rule.rule(p)
            if rng.random() < 0.8:
                opt.tell(trial, p["p0"] - p["p1"] if rng.random() < 0.9 else None)
    assert len({str(trial.params) for trial in opt.trials}) == len(opt.trials)
    assert all(trial.feasible for trial in opt.trials if trial.status == "complete")


def test_all_points_of_a_sparse_integer_region_are_found():
    space = {f"n{i}": Integer(0, 10) for i in range(8)}
    opt = Optimizer(space, constraints=[Linear(dict.fromkeys(space, 1), low=2, high=2)], strategy="random", seed=0)
    assert (points(opt.ask(36)).sum(1) == 2).all()
    with pytest.raises(SpaceExhausted):
        opt.ask()


def test_random_mixtures_are_uniform():
    space = {name: Real(0, 1) for name in "abcde"}
    opt = Optimizer(space, constraints=[Linear(dict.fromkeys(space, 1), low=1, high=1)], strategy="random", seed=0)
    assert stats.kstest(points(opt.ask(1000))[:, 0], stats.beta(1, 4).cdf).statistic < 0.06


def test_optimum_on_a_linear_constraint(strategy):
    opt = Optimizer(SQUARE, constraints=[Linear({"x": 1, "y": 1}, high=0.6)], strategy=strategy, seed=0)
    opt.tell({"x": 0.3, "y": 0.7}, 0)  # the best value, but not feasible
    assert loop(opt, bowl, 20).best.value == pytest.approx(0.08, abs=1e-3)


def test_mixed_conditional_optimum(strategy):
    space = {"kind": Choice(list("abc")), "n": Integer(1, 50), "x": Real(0, 1, when={"kind": ["b"]})}
    opt = Optimizer(space, strategy=strategy, seed=0)
    loop(opt, lambda kind, n, x=None: (n - 17) ** 2 / 500 + (0.5 if x is None else (x - 0.2) ** 2), 35)
    assert opt.best.params == {"kind": "b", "n": 17, "x": pytest.approx(0.2, abs=0.05)}
    assert opt.ask(fixed={"x": 0.9}).params["kind"] == "b"


def test_pool_rows_are_asked_once(strategy):
    rows = list(itertools.product([0.1, 0.25, 1 / 3], ["Pd", "Ni"], [1, 7]))[1:]
    table = pd.DataFrame(rows + rows[:3], columns=["x", "metal", "n"]).assign(note="unused")
    opt = Optimizer(Pool(table, columns=["x", "metal", "n"]), strategy=strategy, seed=0)
    opt.tell(dict(zip(["x", "metal", "n"], rows[0], strict=True)), 1)
    assert opt.ask(fixed={"metal": "Ni", "n": 7}).params["metal"] == "Ni"
    opt.run(lambda x, metal, n: x * n, 100, progress=False)
    assert sorted(repr(tuple(trial.params.values())) for trial in opt.trials) == sorted(map(repr, rows))


@pytest.mark.parametrize("strategy", ["auto", Stubborn()])
def test_large_pool(strategy):
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 2)), columns=["x", "y"])
    opt = loop(
        Optimizer(Pool(table), strategy=strategy, constraints=[Allowed(lambda p: p["x"] < 0.9)], seed=0),
        bowl,
        20,
    )
    assert len(opt.to_pandas().merge(table).query("x < 0.9").drop_duplicates("x")) == 20
    assert strategy != "auto" or opt.best.value < 1e-4


def test_intervals_cover_new_results():
    rng, covered = np.random.default_rng(0), []
    for seed in range(6):
        opt = loop(Optimizer(BRANIN, strategy="random", seed=seed), lambda **p: branin(**p) + rng.normal(0, 10), 80)
        for trial in opt.ask(100):
            prediction = opt.predict(trial.params)["value"]
            covered.append(prediction.low <= branin(**trial.params) + rng.normal(0, 10) <= prediction.high)
    assert 0.85 <= np.mean(covered) <= 0.95


def test_recommendation_is_not_a_lucky_draw():
    rng = np.random.default_rng(0)
    opt = loop(Optimizer(SQUARE, strategy="sobol", seed=0), lambda x, y: bowl(x, y) + rng.normal(0, 0.02), 60)
    lucky = opt.tell({"x": 0.7, "y": 0.4}, -0.3, sem=0.5)
    assert opt.best == lucky
    assert bowl(**opt.recommend().params) < 0.02


def test_estimates_do_not_change_asks(strategy):
    watched, plain = (loop(Optimizer(SQUARE, strategy=strategy, seed=0), bowl, 12) for _ in range(2))
    assert watched.recommend() == watched.best
    assert watched.predict({"x": 0.4, "y": 0.6})["value"].mean == pytest.approx(0.02, abs=0.01)
    assert watched.ask(3) == plain.ask(3)


def test_front_with_a_limit_in_batches(strategy):
    direction = {"gain": "maximize", "cost": "minimize"}
    opt = Optimizer(SQUARE, direction=direction, constraints=[Limit("x", high=0.8)], strategy=strategy, seed=0)
    for _ in range(8):
        for trial in opt.ask(4):
            x, y = trial.params.values()
            opt.tell(trial, {"gain": x, "cost": x**2 + (y - 0.3) ** 2, "x": x})
    assert all(trial.feasible and trial.value is None for trial in opt.pareto)
    best = 0.8 - 0.8**3 / 3  # the integral of 1 - x^2
    assert 0.93 * best < opt.hypervolume({"gain": 0, "cost": 1}) < best
    assert set(opt.predict(opt.pareto[0])) == {"gain", "cost", "x"}


def test_six_objectives_beat_random_search():
    space, corners = {name: Real(0, 1) for name in "abcd"}, np.random.default_rng(0).uniform(0.1, 0.5, (6, 4))
    volumes = []
    for strategy in ("auto", "random"):
        opt = Optimizer(space, direction=dict.fromkeys("uvwxyz", "minimize"), strategy=strategy, seed=0)
        loop(opt, lambda **p: dict(zip("uvwxyz", ((corners - list(p.values())) ** 2).sum(1), strict=True)), 25)
        volumes.append(opt.hypervolume(dict.fromkeys("uvwxyz", 0.4)))
    assert volumes[0] > 1.5 * volumes[1]


def test_nothing_feasible_and_missing_outcomes():
    opt = Optimizer(SQUARE, direction={"loss": "minimize"}, constraints=[Limit("time", low=1, high=2)])
    assert not opt.tell(opt.ask(), {"loss": 0, "time": 3}).feasible
    with pytest.raises(AsktellError, match="No trial is feasible"):
        opt.recommend()
    with pytest.raises(AsktellError, match="lacks .'time'"):
        opt.tell(opt.ask(), {"loss": 1})
