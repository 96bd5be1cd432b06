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
from asktell.acquisition.ei import log_improvement
from asktell.space.space import Space
from asktell.strategies import Bayes
from asktell.surrogate.fit import fit
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import GaussianProcess, Process, mean_and_sigma
from asktell.surrogate.kernel import Hyperparameters
from asktell.surrogate.likelihood import Assumptions, Likelihood

CUBE = {name: Real(0, 1) for name in "abc"}
HYPER = Hyperparameters(np.array([0.4, 0.7, 1.1]), 1.3, 0.2, 0.1, 0.01)
rng = np.random.default_rng(0)
X, NEW = torch.tensor(rng.random((30, 3))), torch.tensor(rng.random((12, 3)))
Y = torch.stack([torch.sin(5 * X[:, 0]) + X[:, 1], X.prod(1), (X[:, 2] - X[:, 0]).cos()], -1)


def model_of(Y, hyper=HYPER):
    noise = torch.full((len(X),), HYPER.noise, dtype=torch.float64)
    return GaussianProcess([Process.train(Frame(Space(CUBE)), hyper, X, y, noise) for y in Y.T])


class Twin(gpytorch.models.ExactGP):
    """The same model from GPyTorch's parts."""

    def __init__(self, X, y, hyper, mean):
        super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
        kind = gpytorch.kernels.RBFKernel if hyper.smooth else gpytorch.kernels.MaternKernel
        self.kernel, self.hyper, self.mean = kind(ard_num_dims=3), hyper, mean
        self.double()
        self.kernel.lengthscale = torch.tensor(hyper.lengthscales)
        self.likelihood.noise = torch.tensor(hyper.noise, dtype=torch.float64)

    def forward(self, X):
        s = 4 * (X - 0.5) @ (X - 0.5).T
        K = self.hyper.amplitude * self.kernel(X).to_dense() + self.hyper.linear * s + self.hyper.quadratic * s**2
        return gpytorch.distributions.MultivariateNormal(X.new_full((len(X),), self.mean), to_linear_operator(K))


@pytest.mark.parametrize("extra", [0, 4])
@pytest.mark.parametrize("hyper", [HYPER, HYPER._replace(smooth=True)])
def test_posterior_agrees_with_gpytorch(extra, hyper):
    model, more = model_of(Y[:, :1], hyper), NEW[:extra].sum(1)
    twin = Twin(torch.cat([X, NEW[:extra]]), torch.cat([Y[:, 0], more]), hyper, model.processes[0].mean).eval()
    model = model.condition_on_observations(NEW[:extra], more[:, None]) if extra else model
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


@pytest.mark.parametrize("smooth", [False, True])
def test_likelihood_agrees_with_gpytorch(smooth):
    frame, y = Frame(Space(CUBE)), Y[:, 0].numpy()
    likelihood, gaps = Likelihood(frame, X.numpy(), y, y * np.nan, Assumptions(smooth=smooth)), []
    for theta in likelihood.prior + np.random.default_rng(1).normal(size=(3, len(likelihood.prior))):
        theta[-2] = -3
        hyper, results, noise = likelihood.unpack(theta)
        z = torch.tensor(results.z)
        twin = Twin(X, z, hyper, Process.train(frame, hyper, X, z, torch.tensor(noise)).mean)
        penalty = (theta - likelihood.prior) @ likelihood.precision @ (theta - likelihood.prior) / 2
        gaps.append(likelihood(theta)[0] - penalty + twin.likelihood(twin(X)).log_prob(z).item())
    assert np.ptp(gaps) < 1e-6  # they differ by a constant


@pytest.mark.parametrize("assume", [Assumptions(), Assumptions(warped=True), Assumptions(smooth=True)])
def test_gradient_and_fit_agree_with_scipy(assume):
    space = Space({"a": Real(0, 1), "b": Choice(list("xyz")), "c": Real(0, 1)})
    points, y = space.snap(X.numpy()), Y[:, 0].exp().numpy()
    sem = np.where(np.arange(30) < 10, 0.1, np.nan)
    likelihood, state = Likelihood(Frame(space), points, y, sem, assume), {}
    start = likelihood.prior + 0.3
    numeric = optimize.approx_fprime(start, lambda theta: likelihood(theta)[0], 1e-6)
    assert likelihood(start)[1] == pytest.approx(numeric, abs=1e-3, rel=1e-3)
    fit(Frame(space), points, y, sem, state, "key", 0, assume)
    best = optimize.minimize(lambda theta: likelihood(theta)[:2], start, jac=True, bounds=likelihood.bounds)
    assert likelihood(np.array(state["key"]["theta"]))[0] < best.fun + 1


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


@pytest.mark.parametrize("smooth", [False, True])
def test_gradients_agree_with_finite_differences(smooth):
    model = model_of(Y[:, :2], HYPER._replace(smooth=smooth))
    for function in (
        LogExpectedImprovement(GaussianProcess(model.processes[:1]), 1.5, noise=0.04),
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
    model, reference = model_of(Y[:, :m]), torch.full((m,), -1.0, dtype=torch.float64)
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
    assert optimistic.numpy() == pytest.approx(np.array(volumes[1:]) - volumes[0], abs=0.01)


def test_maximizer_keeps_up_with_optimize_acqf():
    made, shortfalls = [], []

    def acquisition(model, context):
        made.append(LogExpectedImprovement(model, context.Y.max()))
        return made[-1]

    opt, bounds = (
        Optimizer(CUBE, strategy=Bayes(acquisition), seed=0),
        torch.tensor([[0.0] * 3, [1.0] * 3]).double(),
    )
    for step in range(21):
        trial = opt.ask()
        x = torch.tensor([list(trial.params.values())], dtype=torch.float64)
        if made and step % 2:
            torch.manual_seed(step)
            shortfalls.append((optimize_acqf(made[-1], bounds, 1, 10, 512)[1] - made[-1](x)).item())
        opt.tell(trial, (5 * x - 1).sin().sum() + x.square().sum())
    assert np.median(shortfalls) < 0.01
