"""Target values, few ingredients of many, and one setting for a whole batch."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, stats

from asktell import AtMost, Choice, Integer, Limit, Linear, Optimizer, Pool, Real, SpaceExhausted, Target, compare
from asktell.acquisition.improvement import log_gain

SQUARE = {"x": Real(0, 1), "y": Real(0, 1)}
PARTS = list("abcdefgh")
MIXTURE = [AtMost(3, PARTS), Linear(dict.fromkeys(PARTS, 1), low=1, high=1)]


def acidity(x, y):
    return 4 + 5 * x**2 + np.sin(3 * y)


@pytest.mark.parametrize("strategy", ["auto", "ei", "lcb"])
def test_a_target_is_met_and_the_outcome_itself_is_shown(strategy):
    opt = Optimizer(SQUARE, direction=Target(7.4), strategy=strategy, seed=0)
    opt.run(acidity, 14, progress=False)
    assert opt.best.value == pytest.approx(7.4, abs=0.03)
    assert opt.best == min(opt.trials, key=lambda trial: abs(trial.value - 7.4))
    assert opt.recommend().value == pytest.approx(7.4, abs=0.03)
    assert opt.predict(opt.trials[0])["value"].mean == pytest.approx(opt.trials[0].value, abs=0.1)


@pytest.mark.parametrize(("mean", "sigma", "distance"), [(0.3, 1, 0.5), (-2, 0.4, 1), (0.1, 2, 1e-6), (3, 0.5, 0.01)])
def test_the_gain_toward_a_target_is_its_integral(mean, sigma, distance):
    def weighted(y):
        return (distance - abs(y)) * stats.norm.pdf(y, mean, sigma)

    expected = integrate.quad(weighted, -distance, distance, points=[0], epsabs=0)[0]
    moments = torch.tensor([[mean + 1], [sigma]], dtype=torch.float64)
    assert log_gain(*moments, -distance, 1.0).item() == pytest.approx(np.log(expected), abs=1e-4)


@pytest.mark.parametrize("strategy", ["auto", "lcb"])
def test_a_target_composes_with_objectives_limits_batches_and_storage(strategy, tmp_path):
    def measure(x, y):
        return {"pH": acidity(x, y), "cost": x, "haze": y}

    problem = {"direction": {"pH": Target(7.4), "cost": "minimize"}, "constraints": [Limit("haze", high=0.8)]}
    whole = Optimizer(SQUARE, strategy=strategy, seed=0, **problem)
    Optimizer(SQUARE, strategy=strategy, seed=0, storage=tmp_path / "s.db", **problem)
    for _ in range(5):
        for opt in (whole, Optimizer.open(tmp_path / "s.db")):
            for trial in opt.ask(4):
                opt.tell(trial, measure(**trial.params))
    assert opt.trials == whole.trials
    assert opt.objectives["pH"] == Target(7.4)
    assert min(abs(trial.outcomes["pH"] - 7.4) for trial in opt.pareto) < 0.3
    assert opt.hypervolume({"pH": 4.4, "cost": 1}) == pytest.approx(opt.hypervolume({"pH": 10.4, "cost": 1}))


def test_a_plug_in_sees_nearer_as_higher():
    class Spy:
        def propose(self, context, n):
            seen.append(context.Y[:, 0])
            return context.region.sample(n, context.rng)

    seen = []
    opt = Optimizer(SQUARE, direction=Target(5), strategy=Spy())
    for x, value in enumerate([1, 4, 5.5, 8]):
        opt.tell({"x": x / 4, "y": 0}, value)
    opt.ask()
    assert np.argsort(seen[0]).tolist() == [0, 3, 1, 2]


def test_a_target_composes_with_stopping_sources_and_comparing():
    def settling(x, y):
        for step in range(1, 9):
            yield acidity(x, y) + 0.2 / step

    source = Optimizer(SQUARE, strategy="sobol", seed=0)
    source.run(acidity, 30, progress=False)
    opt = Optimizer(SQUARE, direction=Target(7.4), learn_from=[source], seed=0)
    assert acidity(**opt.ask().params) == pytest.approx(7.4, abs=0.5)
    opt.run(settling, 14, progress=False)
    assert any(trial.status == "stopped" for trial in opt.trials)
    assert opt.best.value == pytest.approx(7.4, abs=0.1)
    result = compare(acidity, ["random"], space=SQUARE, direction=Target(7.4), budget=8, seeds=2, progress=False)
    assert (np.diff(result.curves["random"]) <= 0).all()
    assert 0 < result.curves["random"].min() < 1


@pytest.mark.parametrize("strategy", ["auto", "ei", "lcb", "sobol", "random"])
@pytest.mark.parametrize("part", [Real(0, 1), Real(0, 1, step=0.05), Real(-0.7, 1.1)])
def test_no_suggestion_has_too_many_ingredients(strategy, part):
    opt = Optimizer(dict.fromkeys(PARTS, part), constraints=MIXTURE, strategy=strategy, seed=1)
    for fixed in ({}, {"a": 0.2}, {"b": 0}):
        for trial in opt.ask(5, fixed=fixed):
            amounts = np.array(list(trial.params.values()))
            assert np.count_nonzero(amounts) <= 3
            assert amounts.sum() == pytest.approx(1)
            assert opt.tell(trial, amounts @ np.arange(8)).feasible


def test_the_best_few_ingredients_are_found():
    ideal = np.array([0, 0.5, 0, 0, 0.3, 0, 0.2, 0])
    opt = Optimizer(dict.fromkeys(PARTS, Real(0, 1)), constraints=MIXTURE, seed=0)
    opt.run(lambda **parts: ((np.array(list(parts.values())) - ideal) ** 2).sum(), 35, progress=False)
    assert list(opt.best.params.values()) == pytest.approx(ideal, abs=0.05)


def test_random_ingredients_are_drawn_evenly():
    switches = Optimizer(dict.fromkeys(PARTS, Integer(0, 1)), constraints=[AtMost(2, PARTS)], strategy="random", seed=0)
    assert len(switches.ask(37)) == 1 + 8 + 28
    with pytest.raises(SpaceExhausted):
        switches.ask()
    opt = Optimizer(dict.fromkeys(PARTS, Real(0, 1)), constraints=[AtMost(2, PARTS)], strategy="random", seed=0)
    amounts = np.array([list(trial.params.values()) for trial in opt.ask(1000)])
    assert stats.kstest(amounts[amounts > 0], "uniform").pvalue > 0.001
    assert stats.chisquare((amounts > 0).sum(0)).pvalue > 0.001


def test_at_most_is_stored_and_judges_told_points(tmp_path):
    Optimizer(SQUARE, constraints=[AtMost(1, ["x", "y"])], storage=tmp_path / "s.db")
    opt = Optimizer.open(tmp_path / "s.db")
    assert opt.violations(opt.tell({"x": 0.1, "y": 0.1}, 0)) == ["breaks at most 1 of x, y"]
    assert opt.tell({"x": 0.1, "y": 0}, 1) == opt.best
    with pytest.raises(ValueError, match="rules it out"):
        opt.ask(fixed={"x": 0.5, "y": 0.5})


@pytest.mark.parametrize(
    ("parameter", "names", "message"),
    [
        (Real(0.1, 1), ["x", "z"], "can be 0"),
        (Real(0.1, 1, log=True), ["x", "z"], "can be 0"),
        (Choice(["a", "b"]), ["x", "z"], "can be 0"),
        (Real(0, 1), ["x", "w"], "Unknown parameter 'w'"),
        (Real(0, 1), ["x", "x"], "twice"),
        (Real(0, 1), "xz", "list of parameter names"),
    ],
)
def test_an_at_most_that_cannot_work_is_refused(parameter, names, message):
    with pytest.raises(ValueError, match=message):
        Optimizer({**SQUARE, "z": parameter}, constraints=[AtMost(1, names)])


@pytest.mark.parametrize("strategy", ["auto", "lcb", "sobol"])
def test_a_batch_shares_one_value_which_changes_between_batches(strategy):
    opt = Optimizer({**SQUARE, "ligand": Choice(list("abc"))}, strategy=strategy, seed=0)
    for _ in range(3):
        plate = opt.ask(5, shared=["x"], fixed={"ligand": "b"})
        assert len({trial.params["x"] for trial in plate}) == 1
        assert len({trial.params["y"] for trial in plate}) == 5
        for trial in plate:
            opt.tell(trial, acidity(trial.params["x"], trial.params["y"]))
    assert len({trial.params["x"] for trial in opt.trials}) > 1


def plates(opt, shared, count=3):
    """The first trial of each plate. The best heat is 105."""
    firsts = []
    for _ in range(count):
        plate = opt.ask(6, shared=shared)
        firsts.append(plate[0].params)
        for trial in plate:
            opt.tell(trial, baked(**trial.params))
    return firsts


def baked(heat, x, y, gas=None):
    return (x - 0.3) ** 2 + (y - 0.3) ** 2 + 3 * ((heat - 105) / 100) ** 2


@pytest.mark.parametrize("heat", [Real(20, 120), Integer(20, 120, step=50)])
def test_the_first_plates_spread_their_shared_value(heat):
    firsts = plates(Optimizer({"heat": heat} | SQUARE, seed=0), ["heat"])
    assert np.diff(sorted(first["heat"] for first in firsts)).min() > 25


@pytest.mark.parametrize("gases", [["N2", "air"], list("ABCDEF")])
def test_the_first_plates_vary_a_shared_choice_too(gases):
    opt = Optimizer({"heat": Real(20, 120), "gas": Choice(gases)} | SQUARE, seed=0)
    firsts = plates(opt, ["heat", "gas"])
    assert len({first["gas"] for first in firsts}) == min(len(gases), 3)
    assert np.diff(sorted(first["heat"] for first in firsts)).min() > 20


@pytest.mark.parametrize("fate", ["measured", "failed", "pending"])
def test_the_second_plate_differs_whatever_became_of_the_first(fate):
    opt = Optimizer({"heat": Real(20, 120)} | SQUARE, seed=0)
    first = opt.ask(6, shared=["heat"])
    for trial in first:
        if fate == "measured":
            opt.tell(trial, trial.params["x"], params={"heat": trial.params["heat"] + trial.id / 5})
        elif fate == "failed":
            opt.fail(trial)
    assert abs(opt.ask(6, shared=["heat"])[0].params["heat"] - first[0].params["heat"]) > 25


def test_plates_are_not_spread_over_what_a_source_knows():
    source = pd.DataFrame(np.random.default_rng(0).random((60, 3)) * [100, 1, 1] + [20, 0, 0], columns=["heat", *"xy"])
    opt = Optimizer({"heat": Real(20, 120)} | SQUARE, learn_from=[source.assign(value=baked(**source))], seed=0)
    assert [first["heat"] for first in plates(opt, ["heat"])] == pytest.approx([105] * 3, abs=15)


def test_a_source_at_one_measured_heat_leaves_the_plates_to_spread():
    source = pd.DataFrame(np.random.default_rng(0).random((30, 3)) + np.array([40, 0, 0]), columns=["heat", *"xy"])
    opt = Optimizer({"heat": Real(20, 120)} | SQUARE, learn_from=[source.assign(value=baked(**source))], seed=3)
    assert np.diff(sorted(first["heat"] for first in plates(opt, ["heat"]))).min() > 20


def test_a_plate_finds_the_few_settings_that_have_room():
    rng = np.random.default_rng(0)
    heats = [50.0] * 100 + [90.0] * 100 + np.linspace(20.05, 120, 150).tolist()
    opt = Optimizer(Pool(pd.DataFrame({"heat": heats, "x": rng.random(350), "y": rng.random(350)})), seed=0)
    assert {first["heat"] for first in plates(opt, ["heat"], 4)} == {50, 90}


def test_a_plate_is_not_staked_on_a_space_filling_point():
    for seed in range(3):
        opt = Optimizer({**SQUARE, "z": Real(0, 1)}, direction="maximize", seed=seed)
        for x in (0.1, 0.4, 0.7):
            opt.tell({"x": x, "y": 0.5, "z": 0.5}, x)
        assert opt.ask(4, shared=["x"])[0].params["x"] > 0.6


def test_a_large_pool_keeps_to_a_rows_labels_when_it_seeks_neighbours():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((25_000, 3)), columns=list("abc")).assign(kind=rng.choice(list("pqrstu"), 25_000))
    region = Optimizer(Pool(rows)).region
    x = region.rows[0]
    distances = np.linalg.norm(region.rows[:, :3] - x[:3], axis=1) + (region.rows[:, 3] != x[3])
    nearest = set(map(tuple, region.rows[np.argsort(distances)[:50]]))
    assert len(nearest & set(map(tuple, region.nearest_rows(x, 50)))) > 40


def test_a_shared_value_has_room_for_the_batch():
    rows = pd.DataFrame({"heat": [1, 2, 3, 4, 4, 4, 5], "dose": [1, 1, 1, 1, 2, 3, 1]})
    opt = Optimizer(Pool(rows), seed=0)
    assert [trial.params["heat"] for trial in opt.ask(3, shared="heat")] == [4, 4, 4]
    with pytest.raises(SpaceExhausted):
        opt.ask(2, shared=["heat"])
    assert len(opt.trials) == 3


def test_what_cannot_be_shared_is_refused():
    opt = Optimizer({"mode": Choice(["a", "b"]), "x": Real(0, 1, when={"mode": "a"})})
    for shared, message in (["z"], "Unknown parameter"), (["x"], "Share or fix"), ({"x": 1}, "use fixed="):
        with pytest.raises(ValueError, match=message):
            opt.ask(2, shared=shared)
    assert not opt.trials
