"""Constraints under `fixed=`, on told points and over huge ranges."""

import pytest

from asktell import Allowed, Choice, Integer, Linear, Optimizer, Real, SpaceExhausted


def new(space, *constraints, strategy="random"):
    return Optimizer(space, constraints=constraints, strategy=strategy, seed=0)


def mixture(space, total=1):
    return Linear(dict.fromkeys(space, 1), low=total, high=total)


@pytest.mark.parametrize("strategy", ["random", "sobol"])
def test_a_fixed_child_is_checked_when_a_repair_moves_its_parent(strategy):
    space = {"n": Integer(0, 20), "m": Integer(0, 20), "mode": Choice(["hot", "warm", "cold"], when={"n": range(9)})}
    cool_when_large = Allowed(lambda p: p.get("mode") != "hot" or p["m"] < 6)
    opt = new(space, Linear({"n": 1, "m": 1}, high=12), cool_when_large, strategy=strategy)
    asked = [trial.params for trial in opt.ask(40, fixed={"mode": "hot"})]
    assert all(p["mode"] == "hot" and p["m"] < 6 for p in asked)
    assert len({(p["n"], p["m"]) for p in asked}) == 40


def test_a_fixed_child_counts_in_a_linear_when_a_repair_moves_its_parent():
    space = {"n": Integer(0, 20), "x": Real(0, 20), "extra": Real(0, 10, when={"n": range(9)})}
    opt = new(space, Linear({"n": 1, "x": 1, "extra": 1}, high=12))
    for trial in opt.ask(40, fixed={"extra": 5}):
        assert sum(trial.params.values()) <= 12 + 1e-9


def test_constraints_see_a_fixed_value_to_its_last_digit():
    space = {"x": Real(-2, 3), "y": Real(0, 1)}
    assert new(space, Allowed(lambda p: p["x"] <= 0.1)).ask(fixed={"x": 0.1}).params["x"] == 0.1
    with pytest.raises(ValueError, match="rules it out"):
        new(space, Allowed(lambda p: p["x"] > 0.1)).ask(fixed={"x": 0.1, "y": 0})


def test_a_fixed_zero_meets_a_bound_of_zero():
    opt = new({"x": Real(-0.7, 1.9), "y": Real(0, 1)}, Linear({"x": 1}, high=0))
    assert opt.ask(fixed={"x": 0}).params["x"] == 0


def test_fixed_values_that_leave_one_mixture_exhaust_the_space():
    space = {name: Real(0, 1) for name in "abc"}
    opt = new(space, mixture(space))
    with pytest.raises(SpaceExhausted, match="found 1 "):
        opt.ask(3, fixed={"a": 0.2, "b": 0.3})
    assert opt.ask(fixed={"a": 0.2, "b": 0.3}).params["c"] == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize(
    ("parameter", "linear", "told", "feasible"),
    [
        (Real(295, 305), Linear({"a": 1, "b": -1}, low=0, high=0), (297, 303), False),
        (Real(295, 305), Linear({"a": 1, "b": -1}, low=0, high=0), (300, 300.1), True),
        (Real(295, 305), mixture("ab", 600), (300, 303), False),
        (Real(0, 1), mixture("ab"), (0.5, 0.505), True),
        (Real(0, 1), mixture("ab"), (0.5, 0.515), False),
        (Real(0, 1), mixture("ab", 0.005), (0, 0), False),
        (Real(1e-6, 1, log=True), Linear({"a": 1, "b": -1}, low=0, high=0), (1e-5, 1e-3), False),
        (Real(1.7e9, 1.7e9 + 60), Linear({"a": 1, "b": -1}, high=0), (1.7e9 + 2, 1.7e9), False),
        (Real(1, 1e15, log=True), Linear({"a": 1, "b": 1}, high=10), (5, 6), False),
        (Real(0, 1), Linear({"a": 1, "b": 1}, high=0.3), (0.1, 0.2), True),
    ],
)
def test_told_points_get_slack_by_their_ranges(parameter, linear, told, feasible):
    opt = new({"a": parameter, "b": parameter}, linear)
    opt.tell(dict(zip("ab", told, strict=True)), 1.0)
    assert opt.trials[0].feasible == feasible


@pytest.mark.parametrize("huge", [Integer(1, 2**32), Integer(1, 2**40, log=True), Real(0, 1e7, step=0.001)])
@pytest.mark.parametrize("weight", [0, 1e6])
def test_a_huge_grid_can_be_bounded_below(huge, weight):
    opt = new({"n": huge, "x": Real(0, 1)}, Linear({"n": 1, "x": weight}, low=5e6))
    assert all(trial.params["n"] + weight * trial.params["x"] >= 5e6 - 1e-6 for trial in opt.ask(5))


def test_a_bound_beyond_a_huge_grid_is_refused():
    with pytest.raises(ValueError, match="no point"):
        new({"n": Integer(1, 2**32)}, Linear({"n": 1}, low=2**33))
