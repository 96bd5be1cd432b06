import json

import attrs
import numpy as np
import pytest
import torch
from botorch import acquisition as stock
from botorch import fit_gpytorch_mll
from botorch.exceptions import ModelFittingError
from botorch.models import SingleTaskGP
from botorch.test_functions import Hartmann
from click.testing import CliRunner
from gpytorch.mlls import ExactMarginalLogLikelihood
from helpers import SQUARE, bowl, loop, points
from scipy.spatial.distance import pdist

import asktell
from asktell import AsktellError, AsktellWarning, Limit, Optimizer, StrategyError
from asktell.cli import main
from asktell.strategies import LCB, Bayes
from asktell.testing import check_strategy


class Minimizing(stock.AnalyticAcquisitionFunction):
    """In the style of older tutorials: written for minimizing, and returning batch x 1."""

    def __init__(self, model):
        super().__init__(model)
        self.maximize = False

    def forward(self, X):
        posterior = self.model.posterior(X)
        return -(posterior.mean - 2 * posterior.variance.sqrt()).squeeze(-1)


def single_task_gp(X, Y, variance=None):
    model = SingleTaskGP(X, Y, None if variance is None else torch.full_like(Y, variance))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def log_nei(model, context):
    return stock.qLogNoisyExpectedImprovement(model, torch.as_tensor(context.X))


@pytest.mark.parametrize(
    "bayes",
    [
        Bayes(lambda model, context: Minimizing(model), maximize=False),
        Bayes(log_nei),
        Bayes(lambda model, context: stock.qUpperConfidenceBound(model, 2.0)),
        Bayes(lambda model, context: stock.LogExpectedImprovement(model, context.Y.max()), single_task_gp),
        Bayes(log_nei, lambda X, Y: single_task_gp(X, Y, 1e-4)),
    ],
)
def test_botorch_parts_work_in_batches(bayes):
    opt = Optimizer(SQUARE, strategy=bayes, seed=0)
    for _ in range(6):
        batch = opt.ask(4)
        assert pdist(points(batch)).min() > 0.01
        for trial in reversed(batch):
            opt.tell(trial, bowl(**trial.params))
    assert opt.best.value < 1e-3
    assert opt.predict({"x": 0.3, "y": 0.6})["value"].mean == pytest.approx(0.01, abs=0.02)


def test_acquisition_for_the_other_direction_is_refused():
    opt = loop(Optimizer(SQUARE, strategy=Bayes(lambda model, context: Minimizing(model))), bowl, 2)
    with pytest.raises(AsktellError, match="wrong way"):
        opt.ask()
    assert len(opt.trials) == 2


def test_failing_surrogate_is_stood_in_for():
    def broken(X, Y):
        raise ModelFittingError("no luck")

    with pytest.warns(AsktellWarning, match="no luck") as caught:
        opt = loop(Optimizer(SQUARE, strategy=Bayes(lambda m, c: Minimizing(m), broken, False), seed=0), bowl, 20)
    assert [warning.category for warning in caught].count(AsktellWarning) == 1
    assert opt.best.value < 1e-3


@pytest.mark.parametrize("name", ["auto", "ei", "lcb", "random", "sobol", "cmaes"])
def test_conformance(name, plugin):
    check_strategy(name)


def test_cmaes_plugin_optimizes(plugin):
    assert loop(Optimizer(SQUARE, strategy="cmaes", seed=0), bowl, 200).best.value < 1e-5


@attrs.define
class Custom:
    function: object
    calls: int = 0

    def propose(self, context, n):
        self.calls += 1
        return self.function(self, context, (n, context.dim))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda self, context, shape: np.random.random(shape), "np.random"),
        (lambda self, context, shape: np.full(shape, 1 / self.calls), "reopened"),
        (lambda self, context, shape: np.full(shape, 2), "unit cube"),
        (lambda self, context, shape: np.zeros(shape[1]), "shape"),
        (lambda self, context, shape: np.resize(context.X[-1], shape), "IndexError"),
    ],
)
def test_conformance_suite_catches(function, message):
    with pytest.raises(AssertionError, match=message):
        check_strategy(Custom(function))


def test_undeclared_support_and_bad_output_are_refused():
    nans = Custom(lambda self, context, shape: np.full(shape, np.nan))
    with pytest.raises(AsktellError, match="several objectives"):
        Optimizer(SQUARE, strategy=nans, direction={"a": "minimize", "b": "minimize"})
    with pytest.raises(AsktellError, match="limits"):
        Optimizer(SQUARE, strategy=nans, direction={"a": "minimize"}, constraints=[Limit("b", low=0)])
    with pytest.raises(StrategyError, match="finite numbers"):
        Optimizer(SQUARE, strategy=nans).ask()


def test_broken_and_clashing_plugins_harm_no_other(tmp_path, monkeypatch):
    (info := tmp_path / "bad-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[asktell.strategies]\nbroken = missing:Thing\nsobol = json:loads\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(StrategyError, match="'broken' from bad.*No module named 'missing'"):
        Optimizer(SQUARE, strategy="broken")
    with pytest.raises(StrategyError, match="claimed by bad .* and by asktell"):
        Optimizer(SQUARE, strategy="sobol")
    assert len(Optimizer(SQUARE).ask(2)) == 2
    listed = json.loads(CliRunner().invoke(main, ["strategies", "--json"]).stdout)
    assert [item["name"] for item in listed if not item["works"]] == ["broken", "sobol"]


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
