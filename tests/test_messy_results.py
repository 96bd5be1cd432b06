"""Results that are mistyped, missing, skewed or constant."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import SQUARE, bowl, loop, points
from scipy import stats

from asktell import AsktellError, AsktellWarning, Choice, Limit, Optimizer, Pool, Real
from asktell.acquisition import LogHypervolumeImprovement
from asktell.space.space import Space
from asktell.strategies import Bayes
from asktell.surrogate import classifier
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.likelihood import Assumptions

CUBE = {name: Real(0, 1) for name in "abc"}
TWO = {"yield": "maximize", "cost": "minimize"}


def peak(a, b, c):
    return 90 * math.exp(-((a - 0.35) ** 2 + (b - 0.6) ** 2 + (c - 0.45) ** 2) / 0.2)


@pytest.mark.parametrize("seed", range(2))
def test_a_mistyped_result_is_named_and_does_no_harm(strategy, seed):
    rng = np.random.default_rng(seed)
    opt = Optimizer(CUBE, direction="maximize", strategy=strategy, seed=seed)
    opt.tell(dict.fromkeys("abc", 0.3), 10 * peak(0.3, 0.3, 0.3))
    loop(opt, lambda **p: peak(**p) + rng.normal(), 40)
    with pytest.warns(AsktellWarning, match="Trial 0 looks wrong"):
        assert peak(**opt.recommend().params) > 89
    opt.correct(0, peak(0.3, 0.3, 0.3))
    assert not opt.model().suspects


@pytest.mark.filterwarnings("ignore:Trial .* looks wrong")
def test_noise_with_heavy_tails():
    def loss(seed):
        rng = np.random.default_rng(seed)
        opt = loop(Optimizer(CUBE, direction="maximize", seed=seed), lambda **p: peak(**p) + rng.standard_cauchy(), 45)
        return 90 - peak(**opt.recommend().params)

    assert np.median([loss(seed) for seed in range(20, 25)]) < 1


@pytest.mark.filterwarnings("error")
def test_a_true_narrow_peak_is_believed(strategy):
    def f(x, y):
        return bowl(x, y) - 10 * math.exp(-((x - 0.6) ** 2 + (y - 0.5) ** 2) / 0.02**2)

    opt = loop(Optimizer(SQUARE, strategy=strategy, seed=0), f, 14)
    opt.tell({"x": 0.61, "y": 0.5}, f(0.61, 0.5))
    assert f(**loop(opt, f, 15).recommend().params) < -9


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("levels", [np.logspace(-7, 1, 9), np.r_[0, np.logspace(-6, 1, 8)]])
def test_levels_over_decades(pool, levels):
    space = dict.fromkeys("abc", Choice(levels, ordered=True))
    if pool:
        space = Pool(pd.MultiIndex.from_product([levels] * 3, names=list("abc")).to_frame(index=False))
    opt = Optimizer(space, seed=0)
    loop(opt, lambda **p: ((np.log10(np.maximum(list(p.values()), 1e-7)) - [-5, -2, -4]) ** 2).sum(), 30)
    assert opt.best.value < 1e-9


def test_evenly_spaced_levels_keep_their_scale():
    assert not Choice(range(1, 200), ordered=True).log
    assert not Choice([0, 0.5, 20, 40, 60], ordered=True).log


def test_a_constant_objective_changes_nothing(strategy):
    def run(**extra):
        opt = Optimizer(SQUARE, direction=TWO | dict.fromkeys(extra, "minimize"), strategy=strategy, seed=0)
        return points(loop(opt, lambda x, y: {"yield": x - y * y, "cost": x * x, **extra}, 10).trials)

    assert run(waste=0) == pytest.approx(run())


def test_one_doubtful_result_widens_no_other_interval():
    rng = np.random.default_rng(0)
    opt = Optimizer({"x": Real(0, 1)})
    for _ in range(40):
        opt.tell({"x": 0.3}, rng.normal(1, 0.05))
    opt.tell({"x": 0.9}, 3, sem=5)
    prediction = opt.predict({"x": 0.3})["value"]
    assert prediction.high - prediction.low == pytest.approx(0.16, abs=0.04)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_a_region_of_huge_results_is_predicted(direction):
    opt = Optimizer({"x": Real(0, 1)}, direction=direction)
    for x in np.linspace(0, 1, 21):
        opt.tell({"x": x}, 5000 if x > 0.89 else (x - 0.3) ** 2)
    far, near = (opt.predict({"x": x})["value"] for x in (0.95, 0.42))
    assert 1 < far.low < 5000 < far.high
    assert near.low < 0.12**2 < near.high < 1


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_of_skewed_results(sign):
    def f(x, y):
        return sign * math.exp(5 * x * y + rng.normal(0, 0.5))

    rng = np.random.default_rng(0)
    opt = loop(Optimizer(SQUARE, strategy="sobol", seed=0), f, 60)
    with warnings.catch_warnings(action="ignore"):
        intervals = [(opt.predict(trial)["value"], f(**trial.params)) for trial in opt.ask(300)]
    assert 0.83 < np.mean([p.low <= value <= p.high for p, value in intervals]) < 0.97
    assert np.mean([sign * p.low > 0 and sign * p.high > 0 for p, _ in intervals]) > 0.9


def test_huge_constant_results(strategy):
    opt = loop(Optimizer(SQUARE, strategy=strategy), lambda x, y: 1e307, 6)
    assert opt.predict(opt.recommend())["value"].mean == 1e307


def test_an_unmeasured_outcome_can_be_filled_in(storage):
    opt = Optimizer(SQUARE, direction=TWO, strategy="random", storage=storage)
    trial = opt.tell(opt.ask(), {"yield": 95, "cost": None}, sem={"yield": 1})
    assert (trial.status, trial.feasible, opt.pareto) == ("complete", False, [])
    with pytest.raises(AsktellError, match="already complete"):
        opt.tell(trial, {"yield": 94, "cost": 3})
    filled = opt.tell(trial.id, {"cost": 3}, sem={"cost": 0.1})
    assert (filled.outcomes, filled.sem, opt.pareto) == ({"yield": 95, "cost": 3}, {"yield": 1, "cost": 0.1}, [filled])
    assert opt.tell(trial, {"yield": 95, "cost": None}) == filled
    with pytest.raises(AsktellError, match="lacks"):
        opt.tell(opt.ask(), {"yield": 95})
    for result in ({"yield": None, "cost": None}, {"yield": 95, "cost": math.nan}):
        assert opt.tell(opt.ask(), result).status == "failed"


@pytest.mark.parametrize("with_ids", [True, False])
def test_blank_cells_beside_filled_ones(tmp_path, with_ids):
    opt = Optimizer(SQUARE, direction=TWO, constraints=[Limit("time", high=9)], strategy="random", seed=0)
    asked = opt.ask(3)
    sheet = opt.to_pandas().assign(**{"yield": [95, None, 80], "cost": [None, None, 2], "time": [1, 2, None]})
    sheet = sheet if with_ids else sheet.drop(columns=["id", "status"])
    sheet.to_csv(tmp_path / "s.csv", index=False, na_rep="NaN")
    told = opt.tell_table(tmp_path / "s.csv")
    assert [(t.params, t.status) for t in told] == [(pytest.approx(asked[i].params), "complete") for i in (0, 2)]
    assert not opt.pareto
    sheet.loc[0, "cost"] = 3
    assert opt.tell_table(sheet) == opt.pareto == [opt.trials[told[0].id]]
    assert not opt.tell_table(opt.to_pandas())


def hypervolume_gain(model, context):
    return LogHypervolumeImprovement(model, context.train_Y, context.train_Y.min(0).values)


@pytest.mark.parametrize("strategy", ["auto", "lcb", Bayes(hypervolume_gain)])
def test_each_model_uses_what_it_has(strategy):
    opt = Optimizer(SQUARE, direction=TWO, strategy=strategy, seed=0)
    for i in range(24):
        x, y = (trial := opt.ask()).params.values()
        opt.tell(trial, {"yield": x - (y - 0.3) ** 2, "cost": x * x if i % 3 == 2 else None})
    assert np.median([abs(trial.params["y"] - 0.3) for trial in opt.trials[14:]]) < 0.1
    assert opt.predict({"x": 0.5, "y": 0.3})["cost"].mean == pytest.approx(0.25, abs=0.05)


def test_plugins_see_only_fully_measured_trials():
    class Checking:
        supports = frozenset({"objectives"})

        def propose(self, context, n):
            assert (context.ids.tolist(), context.partial.ids.tolist()) == ([1], [0])
            return context.rng.random((n, 2))

    opt = Optimizer(SQUARE, direction=TWO, strategy=Checking())
    opt.tell({"x": 0, "y": 0}, {"yield": 1, "cost": None})
    opt.tell({"x": 0, "y": 1}, {"yield": 1, "cost": 2})
    assert opt.ask().id == 2


def test_classifier_agrees_with_rejection_sampling():
    inputs = InputTransform(Space({"x": Real(0, 1)}))
    X = np.array([[0.1], [0.3], [0.45], [0.6], [0.8]])
    worked = X[:, 0] < 0.5
    regression = Fitter({}, 0).fit("", inputs, X, worked.astype(float), np.full(5, 0.3), Assumptions())
    grid = inputs.tensor(np.array([[0.2], [0.5], [0.55], [0.7]]))
    latent = classifier.classifier(regression, worked)
    mean, sigma = latent.marginals(grid)

    features = inputs(inputs.tensor(np.vstack([X, grid])))
    K = latent.kernel(features, features).numpy()
    prior_mean = np.full(9, classifier.OPTIMISM * K.diagonal()[:5].mean() ** 0.5)
    positive = np.random.default_rng(0).multivariate_normal(prior_mean, K, 400_000) > 0
    weights = np.where(worked, positive[:, :5], np.where(positive[:, :5], classifier.ACCIDENT, 1)).prod(1)
    assert stats.norm.cdf(mean / sigma) == pytest.approx(weights @ positive[:, 5:] / weights.sum(), abs=0.15)


def test_a_typo_does_not_make_the_recommendation_feasible():
    opt = Optimizer({"x": Real(0, 1)}, direction={"gain": "maximize"}, constraints=[Limit("cost", high=1)])
    for x in np.linspace(0, 1, 15):
        opt.tell({"x": x}, {"gain": x, "cost": 0.09 if 0.9 < x < 1 else 2 * x})
    with pytest.warns(AsktellWarning, match="Trial 13 looks wrong"):
        assert opt.recommend().params["x"] == pytest.approx(0.5)


def test_an_objective_that_was_never_measured():
    opt = loop(Optimizer(SQUARE, direction=TWO, seed=0), lambda x, y: {"yield": x, "cost": None}, 6)
    assert list(opt.predict(opt.trials[0])) == ["yield"]
    with pytest.raises(AsktellError, match="Did you mean 'cost'"):
        opt.tell(0, {"cots": 2})
    assert opt.tell_table(pd.DataFrame({"id": [0], "cost": [2]})) == opt.pareto == opt.trials[:1]
