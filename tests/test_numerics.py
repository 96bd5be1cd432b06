"""The hand-written numerics against GPyTorch, BoTorch, SciPy and moocore."""

import gpytorch
import moocore
import mpmath
import numpy as np
import pytest
import torch
from botorch import acquisition as stock
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.optim import optimize_acqf
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from linear_operator import to_linear_operator
from scipy import integrate, optimize, stats

from asktell import Choice, Optimizer, Real
from asktell.acquisition import LogExpectedImprovement, LogHypervolumeImprovement, LowerConfidenceBound
from asktell.acquisition.improvement import log_improvement
from asktell.space.space import Space
from asktell.strategies import Bayes
from asktell.surrogate.botorch.builtin import BuiltInModel, mean_and_sigma
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.gp import GaussianProcess
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.kernels import Gaussian, Matern, Trend
from asktell.surrogate.likelihood import NOISE_FLOOR, Assumptions, NegativeLogPosterior
from asktell.surrogate.outputs import LogWarp

CUBE = {name: Real(0, 1) for name in "abc"}
INPUTS = InputTransform(Space(CUBE))
VALUES = np.array([0.4, 0.7, 1.1, 1.3, 0.2, 0.1, 0.01])  # lengthscales, amplitude, linear, quadratic, noise
rng = np.random.default_rng(0)
X, NEW = torch.tensor(rng.random((30, 3))), torch.tensor(rng.random((12, 3)))
Y = torch.stack([torch.sin(5 * X[:, 0]) + X[:, 1], X.prod(1), (X[:, 2] - X[:, 0]).cos()], -1)
Y = (Y - Y.mean(0)) / Y.std(0, correction=0)


def loss_of(y, kind):
    return NegativeLogPosterior(INPUTS, X.numpy(), y.numpy(), np.full(len(y), np.nan), Assumptions((kind, Trend)))


def model_of(Y, kind=Matern, values=VALUES):
    losses = [loss_of(y, kind) for y in Y.T]
    return BuiltInModel([GaussianProcess.train(INPUTS, f.features, f.unpack(np.log(values))) for f in losses])


class Twin(gpytorch.models.ExactGP):
    """The same model from GPyTorch's parts."""

    def __init__(self, X, y, kind, values, mean):
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=gpytorch.constraints.Positive())
        super().__init__(X, y, likelihood)
        self.kernel = (gpytorch.kernels.RBFKernel if kind is Gaussian else gpytorch.kernels.MaternKernel)(
            ard_num_dims=3
        )
        self.weights = values[3:6]
        self.mean = mean
        self.double()
        self.kernel.lengthscale = torch.tensor(values[:3])
        self.likelihood.noise = torch.tensor(values[6] + NOISE_FLOOR)

    def forward(self, X):
        amplitude, linear, quadratic = self.weights
        s = 4 * (X - 0.5) @ (X - 0.5).T
        K = amplitude * self.kernel(X).to_dense() + linear * s + quadratic * s**2
        return gpytorch.distributions.MultivariateNormal(X.new_full((len(X),), self.mean), to_linear_operator(K))


@pytest.mark.parametrize("way", ["as trained", "bordered", "conditioned"])
@pytest.mark.parametrize("kind", [Matern, Gaussian])
def test_posterior_agrees_with_gpytorch(way, kind):
    model = model_of(Y[:, :1], kind)
    (process,) = model.processes
    P = NEW[: 0 if way == "as trained" else 4]
    twin = Twin(torch.cat([X, P]), torch.cat([Y[:, 0], P.sum(1)]), kind, VALUES, process.mean).eval()
    if way == "bordered":
        model = BuiltInModel([process.condition(P, P.sum(1), process.noise)])
    if way == "conditioned":
        model = model.condition_on_observations(P, P.sum(1, keepdim=True))
    expected, ours = twin(NEW), model.posterior(NEW).distribution
    mean, sigma = mean_and_sigma(model, NEW[:, None])
    for one, other in [
        (ours.mean, expected.mean),
        (ours.covariance_matrix, expected.covariance_matrix),
        (mean[:, 0], expected.mean),
        (sigma[:, 0], expected.stddev),
        (model.posterior(NEW, observation_noise=True).variance[:, 0], twin.likelihood(expected).variance),
    ]:
        torch.testing.assert_close(one, other, rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", [Matern, Gaussian])
def test_random_functions_have_the_posteriors_moments(kind):
    torch.manual_seed(0)
    (process,) = model_of(Y[:, :1], kind).processes
    points = 2 * NEW - 0.5  # some lie far out, where the trend matters
    draws = torch.cat([process.draw(100)(points) for _ in range(60)], 1)
    mean, covariance = process.joint(points)
    sigma = covariance.diagonal().sqrt()
    assert ((draws.mean(1) - mean) / sigma).abs().max() < 0.06
    assert ((draws.cov() - covariance) / sigma.outer(sigma)).abs().max() < 0.12


@pytest.mark.parametrize("kind", [Matern, Gaussian])
def test_likelihood_agrees_with_gpytorch(kind):
    loss = loss_of(Y[:, 0], kind)
    gaps = []
    for theta in np.log(VALUES) + np.random.default_rng(1).normal(size=(3, len(VALUES))):
        values = np.exp(theta)
        twin = Twin(X, Y[:, 0], kind, values, model_of(Y[:, :1], kind, values).processes[0].mean)
        prior = stats.multivariate_normal(loss.prior.mean, np.linalg.inv(loss.prior.precision))
        gaps.append(loss(theta).value + prior.logpdf(theta) + twin.likelihood(twin(X)).log_prob(Y[:, 0]).item())
    assert np.ptp(gaps) < 1e-6  # they differ by a constant


@pytest.mark.parametrize("assumptions", [Assumptions(), Assumptions(warp=LogWarp), Assumptions((Gaussian, Trend))])
def test_gradient_and_fit_agree_with_scipy(assumptions):
    space = Space({"a": Real(0, 1), "b": Choice(list("xyz")), "c": Real(0, 1)})
    data = (
        InputTransform(space),
        space.snap(X.numpy()),
        Y[:, 0].exp().numpy(),
        np.where(np.arange(30) < 10, 0.1, np.nan),
    )
    loss = NegativeLogPosterior(*data, assumptions)
    start = loss.fresh_start() + 0.3
    numeric = optimize.approx_fprime(start, lambda theta: loss(theta).value, 1e-6)
    assert loss(start).gradient == pytest.approx(numeric, abs=1e-3, rel=1e-3)
    memory = {}
    Fitter(memory, 0).fit("key", *data, assumptions)
    best = optimize.minimize(lambda theta: loss(theta)[:2], start, jac=True, bounds=loss.prior.bounds)
    assert loss(np.concatenate(list(memory["fits"]["key"]["theta"].values()))).value < best.fun + 1


@pytest.mark.parametrize("maximize", [True, False])
def test_confidence_bound(maximize):
    model = model_of(Y[:, :1])
    posterior, bound = model.posterior(NEW), LowerConfidenceBound(model, 2.0, maximize)(NEW[:, None])
    mu, sigma = posterior.mean[:, 0], posterior.variance[:, 0].sqrt()
    torch.testing.assert_close(bound, mu + 2 * sigma if maximize else -(mu - 2 * sigma))
    torch.testing.assert_close(bound, stock.UpperConfidenceBound(model, 4.0, maximize=maximize)(NEW[:, None]))


@pytest.mark.parametrize("maximize", [True, False])
def test_expected_improvement(maximize):
    model, points = model_of(Y[:, :1]), NEW[:, None].clone().requires_grad_()
    ours, theirs = (
        kind(model, 0.75, maximize=maximize)(points) for kind in (LogExpectedImprovement, stock.LogExpectedImprovement)
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(values.sum(), points)[0] for values in (ours, theirs)))
    posterior, sign = model.posterior(NEW[ours.argmax(), None]), 1 if maximize else -1
    gain = stats.norm(sign * (posterior.mean.item() - 0.75), posterior.variance.item() ** 0.5)
    integral = integrate.quad(lambda g: g * gain.pdf(g), 0, gain.mean() + 10 * gain.std())[0]
    assert ours.max().exp().item() == pytest.approx(integral)


@pytest.mark.parametrize("kind", [Matern, Gaussian])
def test_gradients_agree_with_finite_differences(kind):
    model = model_of(Y[:, :2], kind)
    for function in (
        LogExpectedImprovement(BuiltInModel(model.processes[:1]), 1.5, noise=0.04),
        LogHypervolumeImprovement(model, Y[:, :2], Y[:, :2].min(0).values),
    ):
        assert torch.autograd.gradcheck(function, NEW[:, None].clone().requires_grad_())


def test_augmented_improvement():
    model = model_of(Y[:, :1])
    plain, augmented = (LogExpectedImprovement(model, 1.5, noise=noise)(NEW[:, None]) for noise in (0, 0.04))
    variance = model.posterior(NEW).variance[:, 0]
    torch.testing.assert_close((augmented - plain).exp(), 1 - 0.2 / (variance + 0.04).sqrt())


@pytest.mark.parametrize("u", [-1e7, -2e4, -5e3, -30, -1, 0, 1, 7.9, 8.1, 1e6])
def test_improvement_in_the_tails(u):
    gain = torch.tensor(u, dtype=torch.float64, requires_grad=True)
    value = log_improvement(gain, torch.ones_like(gain))
    with mpmath.workdps(60):
        h = mpmath.npdf(u) + u * mpmath.ncdf(u)
        assert value.item() == pytest.approx(float(mpmath.log(h)), rel=1e-9)
        assert torch.autograd.grad(value, gain)[0].item() == pytest.approx(float(mpmath.ncdf(u) / h), rel=1e-6)


@pytest.mark.parametrize("m", [2, 3])
def test_hypervolume_improvement(m):
    model, reference = model_of(Y[:, :m]), torch.full((m,), -4.0, dtype=torch.float64)
    theirs = ExpectedHypervolumeImprovement(
        model, reference.tolist(), FastNondominatedPartitioning(reference, Y[:, :m])
    )
    ours = LogHypervolumeImprovement(model, Y[:, :m], reference)
    torch.testing.assert_close(ours(NEW[:, None]).exp(), theirs(NEW[:, None]))
    mean, sigma = mean_and_sigma(model, NEW[:, None])
    volumes = [
        moocore.hypervolume(-np.vstack([Y[:, :m], y]), ref=-reference.numpy()) for y in [Y[0, :m], *mean + 3 * sigma]
    ]
    optimistic = LogHypervolumeImprovement(model, Y[:, :m], reference, beta=3)(NEW[:, None]).exp()
    assert optimistic.numpy() == pytest.approx(np.array(volumes[1:]) - volumes[0], abs=0.05, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_maximizer_keeps_up_with_optimize_acqf(seed):
    made, shortfalls = [], []

    def acquisition(model, context):
        made.append(LogExpectedImprovement(model, context.Y.max()))
        return made[-1]

    opt = Optimizer(CUBE, strategy=Bayes(acquisition), seed=seed)
    bounds = torch.tensor([[0.0] * 3, [1.0] * 3]).double()
    for step in range(21):
        trial = opt.ask()
        x = torch.tensor([list(trial.params.values())], dtype=torch.float64)
        if made and step % 2:
            torch.manual_seed(step)
            shortfalls.append((optimize_acqf(made[-1], bounds, 1, 10, 512)[1].exp() - made[-1](x).exp()).item())
        opt.tell(trial, (5 * x - 1).sin().sum() + x.square().sum())
    assert max(shortfalls) < 0.05  # in every search, and in standard deviations of the results
    assert np.mean(np.array(shortfalls) < 1e-3) >= 0.8
