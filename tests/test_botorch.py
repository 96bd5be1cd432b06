"""Any BoTorch acquisition function on any BoTorch model."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from botorch import acquisition as stock
from botorch import fit_gpytorch_mll, models
from botorch.acquisition.multi_objective import qNoisyExpectedHypervolumeImprovement
from botorch.acquisition.objective import LinearMCObjective
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch
from botorch.acquisition.thompson_sampling import PathwiseThompsonSampling
from botorch.exceptions import ModelFittingError
from botorch.models.deterministic import GenericDeterministicModel
from botorch.models.fully_bayesian import SaasFullyBayesianSingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.transforms import Bilog
from gpytorch.mlls import ExactMarginalLogLikelihood
from helpers import SQUARE, bowl, loop, points
from scipy.spatial.distance import pdist

from asktell import AsktellError, AsktellWarning, Choice, Optimizer, StrategyError
from asktell.acquisition import LogExpectedImprovement, LogHypervolumeImprovement
from asktell.strategies import Bayes


class Minimizing(stock.AnalyticAcquisitionFunction):
    """In the style of older tutorials: written for minimizing, and returning batch x 1."""

    def __init__(self, model):
        super().__init__(model)
        self.maximize = False

    def forward(self, X):
        posterior = self.model.posterior(X)
        return -(posterior.mean - 2 * posterior.variance.sqrt()).squeeze(-1)


def single_task_gp(X, Y, variance=None):
    model = models.SingleTaskGP(X, Y, None if variance is None else torch.full_like(Y, variance))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def log_nei(model, context):
    return stock.qLogNoisyExpectedImprovement(model, context.train_X)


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


# These are set up rather than fitted, to keep the table quick.
def exact(X, Y):
    return models.SingleTaskGP(X, Y).eval()


def model_list(X, Y):
    return models.ModelListGP(*(exact(X, y) for y in Y.split(1, -1)))


def map_ensemble(X, Y):
    model = EnsembleMapSaasSingleTaskGP(X, Y, num_taus=2)
    model.covar_module.base_kernel.lengthscale = X.new_tensor([0.5, 1]).reshape(2, 1, 1)
    return model.eval()


def fully_bayesian(X, Y):
    # Only sampling the hyperparameters needs JAX.
    with mock.patch.multiple("botorch.models.fully_bayesian", _HAS_JAX=True, jnp=np, create=True):
        model = SaasFullyBayesianSingleTaskGP(X, Y)
    ones = X.new_ones(3)
    lengthscales = X.new_tensor([[0.5, 0.6], [0.8, 0.5], [1, 1]])
    model.load_mcmc_samples({"mean": 0 * ones, "outputscale": ones, "noise": ones / 1e3, "lengthscale": lengthscales})
    return model.eval()


def ensemble_list(X, Y):
    return models.ModelListGP(*(map_ensemble(X, y) for y in Y.split(1, -1)))


def transformed(X, Y):
    model = models.SingleTaskGP(X, Y, outcome_transform=Bilog())
    model.likelihood.noise = 1e-3
    return model.eval()


def variational(X, Y):
    model = models.SingleTaskVariationalGP(X, Y, inducing_points=X, learn_inducing_points=False)
    identity = torch.eye(len(X), device=X.device)
    model.posterior(X)  # sets up the variational distribution
    with torch.no_grad():  # the optimal one, in whitened coordinates
        L = torch.linalg.cholesky(model.model.covar_module(X).to_dense() + 1e-6 * identity)
        covariance = torch.linalg.inv(identity + L.T @ L / 1e-3)
        distribution = model.model.variational_strategy._variational_distribution
        distribution.variational_mean.copy_(covariance @ L.T @ Y[:, 0] / 1e-3)
        distribution.chol_variational_covar.copy_(torch.linalg.cholesky(covariance))
    return model.eval()


def log_ei(model, context):
    return stock.LogExpectedImprovement(model, context.train_Y.max())


def own_log_ei(model, context):
    return LogExpectedImprovement(model, context.train_Y.max())


def knowledge_gradient(model, context):
    return stock.qKnowledgeGradient(model, num_fantasies=4)


def active_learning(model, context):
    return stock.qNegIntegratedPosteriorVariance(model, torch.rand(16, context.dim).to(context.bounds))


def entropy_search(model, context):
    return qPredictiveEntropySearch(model, context.bounds.new_tensor([[0.3, 0.7]]), max_ep_iterations=5)


def thompson(model, context):
    return PathwiseThompsonSampling(model)


def nehvi(model, context):
    return qNoisyExpectedHypervolumeImprovement(model, [-3, -3], context.train_X)


def own_log_ehvi(model, context):
    return LogHypervolumeImprovement(model, context.train_Y, context.train_Y.min(0).values)


def scalarized_thompson(model, context):
    return PathwiseThompsonSampling(model, objective=LinearMCObjective(context.bounds[1]))


SINGLE = [(acquisition, None) for acquisition in (knowledge_gradient, active_learning, thompson, log_nei)]
SINGLE += [(acquisition, exact) for acquisition in (active_learning, thompson)]
SINGLE += [
    (acquisition, surrogate)
    for acquisition in (log_ei, own_log_ei, log_nei, thompson, active_learning)
    for surrogate in (map_ensemble, fully_bayesian, variational)
]
SINGLE += [(log_ei, model_list), (log_nei, model_list), (knowledge_gradient, map_ensemble)]
SINGLE += [(thompson, model_list), (log_nei, transformed), (entropy_search, None)]
SEVERAL = [(a, s) for a in (nehvi, own_log_ehvi, scalarized_thompson) for s in (None, exact, model_list)]
SEVERAL += [(scalarized_thompson, ensemble_list)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
@pytest.mark.parametrize(("acquisition", "surrogate"), SINGLE + SEVERAL)
def test_pairing(acquisition, surrogate, device):
    names = ["a", "b"] if (acquisition, surrogate) in SEVERAL else ["a"]
    bayes = Bayes(acquisition, surrogate, device=device)
    opt = Optimizer(SQUARE, direction=dict.fromkeys(names, "minimize"), strategy=bayes, seed=0)
    for x in (0, 0.5, 1):
        for y in (0, 0.4, 0.8):
            opt.tell({"x": x, "y": y}, {"a": bowl(x, y), "b": bowl(x, y) + x / 10})
    first = opt.ask()
    opt.fail({"x": 1, "y": 1})
    asked = [first, *opt.ask(2)]
    assert pdist(points(asked)).min() > 0.01
    if acquisition is not active_learning:
        assert min(bowl(**trial.params) for trial in asked) < 0.15  # of the square, 40% is that good
    prediction = opt.predict({"x": 0.5, "y": 0.4})["a"]
    assert prediction.low < bowl(0.5, 0.4) < prediction.high
    assert prediction.mean == pytest.approx(bowl(0.5, 0.4), abs=0.05)


def test_predict_averages_an_ensemble():
    made = []
    opt = Optimizer(SQUARE, strategy=Bayes(log_ei, lambda X, Y: made.append(fully_bayesian(X, Y)) or made[-1]))
    values = [opt.tell({"x": x, "y": x * x}, bowl(x, x * x)).value for x in (0, 0.3, 0.6, 1)]
    prediction = opt.predict({"x": 0.1, "y": 0.9})["value"]
    posterior = made[-1].posterior(torch.tensor([[0.1, 0.9]], dtype=torch.float64))
    assert prediction.mean == pytest.approx(np.mean(values) - np.std(values) * posterior.mixture_mean.item())
    assert prediction.sem == pytest.approx(np.std(values) * posterior.mixture_variance.sqrt().item())


def test_a_surrogate_can_learn_the_noise_and_the_categories():
    def surrogate(X: ForTypeCheckersOnly, Y, context):  # noqa: F821
        seen.append(context)
        return models.MixedSingleTaskGP(X, Y, context.cat_dims, context.train_Yvar).eval()

    seen = []
    opt = Optimizer(SQUARE | {"c": Choice(["a", "b"])}, strategy=Bayes(log_ei, surrogate), seed=0)
    values = [opt.tell(trial, trial.id, sem=0.5).value for trial in opt.ask(4)]
    opt.ask(2)
    assert seen[0].cat_dims == [2]
    assert seen[0].train_Yvar.flatten().tolist() == pytest.approx([0.25 / np.var(values)] * 4)


@pytest.mark.parametrize(
    ("bayes", "message"),
    [
        (
            Bayes(knowledge_gradient, lambda X, Y: GenericDeterministicModel(partial(torch.sum, dim=-1, keepdim=True))),
            "fantasize",
        ),
        (Bayes(lambda model, context: log_ei(model, context.select(np.ones(2, bool)))), "once a point is pending"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_at_once(bayes, message):
    opt = loop(Optimizer(SQUARE, strategy=bayes), bowl, 2)
    with pytest.raises(StrategyError, match=f"(?s){message}.*pair it with"):
        opt.ask()
    assert len(opt.trials) == 2
