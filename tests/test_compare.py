import threading

import attrs
import moocore
import numpy as np
import pytest
from botorch.test_functions import BraninCurrin, ConstrainedBraninCurrin, Hartmann
from botorch.test_functions.synthetic import ConstrainedGramacy
from helpers import SQUARE, bowl
from scipy import stats

import asktell
from asktell import AsktellError, Choice, Comparison, Limit, Linear
from asktell.strategies import LCB


def test_branin_protocol():
    result = asktell.compare("branin", progress=False)
    regret = result.summary["median regret"]
    assert max(regret["lcb"], regret["ei"]) <= 0.029
    assert regret["random"] > 0.5
    assert result.curves["lcb"].shape == (20, 22)
    assert (result.curves["lcb"][:, :2] == result.curves["random"][:, :2]).all()
    assert len(result.plot().axes[0].lines) == 3


def test_compare_on_other_problems():
    result = asktell.compare(Hartmann(3, negate=True), {"bold": LCB(3), "random": "random"}, budget=8, seeds=2)
    assert (result.direction, result.optimum) == ("maximize", pytest.approx(3.86278))
    assert (np.diff(result.curves["bold"]) >= 0).all()
    assert (result.curves["bold"][:, :2] == result.curves["random"][:, :2]).all()
    own = asktell.compare(bowl, ["sobol"], space=SQUARE, budget=5, seeds=[7], first=[{"x": 0.3, "y": 0.7}])
    assert own.summary["median"].tolist() == [0]
    assert "<table" in own._repr_html_()


def test_batches():
    sizes = []

    @attrs.frozen
    class Counting:
        def propose(self, context, n):
            sizes.append((n, len(context.pending)))
            return context.region.sample(n, context.rng)

    asktell.compare("branin", [Counting()], budget=12, seeds=1, batch=4)
    assert sizes == [(4, 0), (4, 0), (2, 0)]


def test_a_finite_space_is_used_up():
    result = asktell.compare(lambda c: c, ["random"], space={"c": Choice(range(5))}, budget=9, seeds=3, batch=2)
    assert result.curves["random"][:, 4:].tolist() == [[0] * 5] * 3


def test_noise_is_judged_by_the_true_function():
    seen = []

    def noisy(x, y):
        seen.append((bowl(x, y) + rng.normal(0, 0.3), bowl(x, y)))
        return seen[-1][0]

    rng = np.random.default_rng(0)
    options = {"space": SQUARE, "budget": 20, "seeds": 1, "optimum": 0}
    (curve,) = asktell.compare(noisy, ["random"], noiseless=bowl, **options).curves["random"]
    assert curve.tolist() == [min(seen[: i + 1])[1] for i in range(20)]
    with pytest.raises(AsktellError, match="noiseless="):
        asktell.compare(noisy, ["random"], **options)


def test_limits():
    result = asktell.compare(ConstrainedGramacy(), ["ei", "random"], budget=25, seeds=2)
    assert (np.nan_to_num(result.curves["random"], nan=9) >= result.optimum).all()
    assert result.summary["median regret"]["ei"] < result.summary["median regret"]["random"]


@pytest.mark.parametrize(
    "problem", [BraninCurrin(), BraninCurrin(negate=True, noise_std=0.1), ConstrainedBraninCurrin()]
)
def test_several_objectives_of_botorch(problem):
    result = asktell.compare(problem, ["ei"], budget=30, seeds=1)
    assert (result.direction, result.optimum) == ("maximize", problem.max_hv)
    assert problem.max_hv / 3 < result.curves["ei"][0, -1] < problem.max_hv


def test_hypervolume_of_own_objectives():
    def f(x, y):
        seen.append([x, -y * x])
        return {"cost": x, "gain": y * x}

    seen = []
    direction = {"cost": "minimize", "gain": "maximize"}
    limit = Limit("cost", high=0.8)
    result = asktell.compare(f, ["sobol"], space=SQUARE, direction=direction, constraints=[limit], budget=15, seeds=1)
    feasible = [point for point in seen if point[0] <= 0.8]
    corner = [result.reference["cost"], -result.reference["gain"]]
    assert (np.array(feasible) < corner).all()
    assert result.curves["sobol"][0, -1] == pytest.approx(moocore.hypervolume(feasible, ref=corner))


def test_differences():
    luck = np.random.default_rng(0).uniform(0.9, 1.1, (2, 15, 1))
    steps = np.arange(1, 201)
    curves = {"quick": luck[0] / (3 * steps), "slow": luck[1] / steps}
    (row,) = Comparison("f", curves, list(range(15)), "minimize", 0).differences(0.8).to_dict("records")
    interval = stats.ttest_rel(curves["slow"][:, -1], curves["quick"][:, -1]).confidence_interval(0.8)
    assert (row["lead low"], row["lead high"]) == pytest.approx(interval)
    assert 2.5 < row["saving low"] < row["saving"] < row["saving high"] < 3.5


def test_seeds_in_parallel_give_the_same_curves():
    serial, parallel = (asktell.compare("branin", ["random"], budget=5, seeds=3, workers=n) for n in (1, 2))
    assert (serial.curves["random"] == parallel.curves["random"]).all()


def test_a_function_that_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(AsktellError, match="workers=1"):
        asktell.compare(lambda x, y: lock and x, ["random"], space=SQUARE, workers=2)


def test_added_constraints_void_the_problems_optimum_and_starts():
    result = asktell.compare("branin", "random", budget=3, seeds=1, constraints=[Linear({"x1": 1, "x2": 1}, high=3)])
    assert result.optimum is None
    assert np.isfinite(result.curves["random"]).all()


def test_partial_starting_points_are_completed_alike():
    curves = asktell.compare("branin", ["random", "sobol"], budget=1, seeds=2, first=[{"x1": 0}]).curves
    assert (curves["random"] == curves["sobol"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [1, 1]}, "each seed once"),
        ({"space": SQUARE}, "space of its own"),
        ({"reference": {"value": 1}}, "several objectives"),
        ({"first": {"x1": 0, "x2": 0}}, "list of points"),
        ({"problem": Hartmann}, r"Hartmann\(\)"),
        ({"strategies": LCB}, r"LCB\(\)"),
        ({"problem": bowl, "space": SQUARE, "noiseless": bowl, "optimum": 5}, "Correct optimum="),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(AsktellError, match=message):
        asktell.compare(**{"problem": "branin", "strategies": ["random"], "budget": 2, "seeds": 1} | options)


def test_a_broken_function_is_not_compared():
    with pytest.raises(AsktellError, match="ZeroDivisionError"):
        asktell.compare(lambda x, y: 1 / 0, ["random"], space=SQUARE)
