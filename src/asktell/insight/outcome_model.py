"""A model of one outcome that answers in the user's units."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import torch
from scipy import special

from asktell.context import Context
from asktell.context.normalizer import HUGE, Normalizer
from asktell.context.observations import Observations
from asktell.errors import InvalidValue
from asktell.insight.ranks import rank_correlation
from asktell.surrogate.base import Surrogate
from asktell.surrogate.builtin import IndependentProcesses
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.isolation import isolated, seeded
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.outliers import FEWEST_RESULTS, MOST_TESTED, Neighbourhoods, Outlier
from asktell.surrogate.outputs import LogWarp, MirroredLogWarp, NoWarp
from asktell.surrogate.training import affordable
from asktell.surrogate.transfer import SourceMeans, source_means
from asktell.values import Array, finite

EXACT = 1e-3  # a standard deviation, on the model's scale, below which it resolves no noise
WARP_EVIDENCE = 2  # in log posterior: a warp must be about seven times as probable as none
SUSPICIOUS = 3  # standard deviations from its leave-one-out prediction, at which a result is tested as an outlier
NOTICEABLE = 0.1  # if it is also off by this many standard deviations of all results; less is the model's own error
HIDDEN_SHARE = 0.5  # of the least leave-one-out variance: noise is as likely to be more of it as less
SCREENINGS = 3  # rounds, as each outlier that goes can unmask smaller ones
# The mean is taken over these quantiles. That leaves out the far tails, where a warp is a poor guide.
MEAN_QUANTILES = special.ndtri(np.linspace(0.05, 0.95, 19))


class Estimates(NamedTuple):
    """The fields of a `Prediction`, each for n points."""

    mean: Array
    low: Array
    high: Array
    sem: Array


class Suspect(NamedTuple):
    """A trial whose result the others contradict, and what they lead one to expect there."""

    id: int
    outcome: str
    value: float
    expected: float
    deviation: float
    left_out: bool = True  # or else no other result lies near enough to settle it

    def __str__(self) -> str:
        treatment = "The model leaves it out." if self.left_out else "No trial is near enough to check it."
        return (
            f"Trial {self.id} looks wrong: its {self.outcome} is {self.value:.6g}, where the other results suggest "
            f"{self.expected:.3g} \u00b1 {self.deviation:.2g}. {treatment} If it was mistyped, "
            "correct it; if it may be true, replicate it."
        )


def _built_in(observations: Observations, inputs: InputTransform) -> IndependentProcesses:
    """The model of one outcome under the warp that its results favour: they may be skewed either way."""
    fits = []
    for warp in (NoWarp, LogWarp, MirroredLogWarp):
        fitter = Fitter({}, 0)
        model = IndependentProcesses.fit("outcome", observations, inputs, Assumptions(warp=warp), fitter)
        fits.append((fitter.loss("outcome 0") + WARP_EVIDENCE * (warp is not NoWarp), model))
    return min(fits, key=lambda fit: fit[0])[1]


def _without_outliers(
    observations: Observations, inputs: InputTransform, sources: SourceMeans | None
) -> tuple[IndependentProcesses, dict[int, tuple[float, Outlier]]]:
    """The model of one outcome, and by id the results that it leaves out."""
    outliers: dict[int, tuple[float, Outlier]] = {}
    most = MOST_TESTED * len(observations)
    for _ in range(SCREENINGS):
        y = observations.Y[:, 0]
        neighbourhoods = Neighbourhoods(inputs, observations.X, y, observations.sem[:, 0])
        plain = IndependentProcesses.fit("outcome", observations, inputs, Assumptions(), Fitter({}, 0))
        residuals, variances = (part.numpy() for part in plain.processes[0].leave_one_out())
        is_off = np.abs(residuals) > np.maximum(SUSPICIOUS * np.sqrt(variances), NOTICEABLE)
        rows = np.union1d(neighbourhoods.gross(), np.flatnonzero(is_off & neighbourhoods.is_doubtful))
        found = neighbourhoods.confirm(rows) if len(outliers) + len(rows) <= most else []
        if not found:
            break
        outliers |= {int(observations.ids[outlier.row]): (y[outlier.row], outlier) for outlier in found}
        observations = observations.select(~np.isin(observations.ids, list(outliers)))
    return _built_in(observations, inputs.with_sources(sources)), outliers


@attrs.frozen(eq=False, slots=False)
class OutcomeModel:
    """What the model believes of one outcome. Points are in the unit cube (n x dim), and values in its units.

    Attributes:
        name: The outcome's name.
        suspects: The results that it leaves out, because the others contradict them.
    """

    name: str
    suspects: list[Suspect]
    _normalizer: Normalizer
    _surrogate: Surrogate
    _column: int

    @classmethod
    def fit(
        cls, observations: Observations, normalizer: Normalizer, context: Context, objective: int | None
    ) -> OutcomeModel:
        """The built-in model of the normalizer's one outcome, with the context's sources if it is that objective."""
        (name,) = normalizer.sign
        observations = affordable(observations)
        with isolated(len(observations)), torch.no_grad():
            sources = (
                source_means(context, "signed", objective, "cpu") if context.sources and objective is not None else None
            )
            surrogate, outliers = _without_outliers(observations, InputTransform(normalizer.space), sources)
        suspects = []
        for key, (y, outlier) in sorted(outliers.items()):
            value, expected = normalizer.restore(name, np.array([y, outlier.expected])).tolist()
            suspects.append(Suspect(key, name, value, expected, outlier.deviation * normalizer.scale[name]))
        return cls(name, suspects, normalizer, surrogate, 0)

    @classmethod
    def fit_own(cls, make: Callable[..., Any], context: Context, normalizer: Normalizer) -> dict[str, OutcomeModel]:
        """By objective, a user's model of them all; or nothing, if it cannot be fitted."""
        from asktell.surrogate.botorch.user import UserModel

        observations = affordable(context.complete)
        with isolated(len(observations)), seeded(0):
            surrogate = UserModel.fit(make, observations, context, "cpu")
        names = list(normalizer.sign)
        columns = np.flatnonzero(~observations.has_target).tolist()  # of a target, it has learnt only the distance
        return {names[i]: cls(names[i], [], normalizer, surrogate, i) for i in columns} if surrogate else {}

    @property
    def _seen(self) -> Observations:
        return self._surrogate.observations

    @property
    def _freedom(self) -> float:
        """That of Student's t, as the model's scale is itself fitted to the results, with a lengthscale per column."""
        return max(len(self._seen) / (1 + self._seen.X.shape[1]), 3)

    def _in_user_units(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._normalizer.restore(self.name, self._surrogate.outputs[self._column].inverse(z))

    def _moments(self, X: Array) -> tuple[Array, Array, Array]:
        """The mean, its standard deviation and the noise variance, on the model's scale."""
        with isolated(len(self._seen)), torch.no_grad():
            points = torch.as_tensor(X)
            parts = (*self._surrogate.marginals(points), self._surrogate.noise(points))
        mean, sigma, noise = (part[:, self._column].numpy() for part in parts)
        return mean, sigma, noise

    def _estimates(self, mean: Array, sigma: Array, noise: Array, level: float) -> Estimates:
        deviation = np.sqrt(sigma**2 + noise)
        reach = special.stdtrit(self._freedom, 0.5 + level / 2) * deviation
        low, high = np.sort(self._in_user_units(np.array([mean - reach, mean + reach])), axis=0)
        quantiles = self._surrogate.outputs[self._column].inverse(mean + MEAN_QUANTILES[:, None] * deviation)
        sem = np.abs(self._in_user_units(mean + sigma) / 2 - self._in_user_units(mean - sigma) / 2)
        return Estimates(self._normalizer.restore(self.name, quantiles.mean(0)), low, high, sem)

    def predict(self, X: Array, level: float = 0.9) -> Estimates:
        """At each point: the expected result, the interval that holds `level` of new results, and the mean's error."""
        if not 0 < finite(level, "level") < 1:
            raise InvalidValue(f"level must lie between 0 and 1, like 0.9, not {level}.")
        mean, sigma, noise = self._moments(self._checked(X))
        _, low, high, _ = self._estimates(mean, sigma, np.maximum(noise, self._hidden_noise), level)
        return self._estimates(mean, sigma, noise, level)._replace(low=low, high=high)

    def _checked(self, X: Any) -> Array:
        dim = self._normalizer.space.dim
        with suppress(TypeError, ValueError):
            points = np.array(X, dtype=float)
            if points.ndim == 2 and points.shape[1] == dim:
                return points
        raise InvalidValue(
            f"Give n x {dim} points of the unit cube, as from space.encode([params, ...]), not {X!r:.80}."
        )

    @cached_property
    def _hidden_noise(self) -> float:
        """A variance that the fit may have taken for signal: while no result is foretold better, it could be noise."""
        if not isinstance(self._surrogate, IndependentProcesses) or np.isfinite(self._seen.sem).all():
            return 0.0
        with isolated(len(self._seen)):
            return HIDDEN_SHARE * float(self._surrogate.processes[0].leave_one_out()[1].min())

    def agreement(self) -> dict[str, float]:
        """By source, the rank correlation of its model's predictions with the results."""
        assert isinstance(self._surrogate, IndependentProcesses)
        (process,) = self._surrogate.processes
        if not (sources := process.inputs.sources):
            return {}
        predictions = process.features[:, -len(sources) :].numpy().T
        return {
            name: rank_correlation(y, self._seen.Y[:, 0]) for name, y in zip(sources.names, predictions, strict=True)
        }

    def estimates(self) -> dict[int, float]:
        """By id, the model's estimate of each result that it has seen, without its noise."""
        mean, sigma, _ = self._moments(self._seen.X)
        # Where the model resolves no noise, the results themselves are the finer measure.
        z = np.where(sigma < EXACT, self._seen.Y[:, self._column], mean)
        return dict(zip(self._seen.ids.tolist(), self._in_user_units(z).tolist(), strict=True))

    def observations(self) -> tuple[Array, Array, Array]:
        """The modelled points, their results, and their trials' ids."""
        return self._seen.X, self._in_user_units(self._seen.Y[:, self._column]), self._seen.ids

    def draw(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws from the built-in model, without noise (count x points)."""
        assert isinstance(self._surrogate, IndependentProcesses)
        (process,) = self._surrogate.processes
        with isolated(len(self._seen)), torch.no_grad():
            mean, covariance = (part[0].numpy() for part in process.joint(torch.as_tensor(X)[None]))
        deviations = rng.multivariate_normal(
            np.zeros(len(mean)), covariance, count, check_valid="ignore", method="eigh"
        )
        z = mean + deviations * np.sqrt(self._freedom / rng.chisquare(self._freedom, (count, 1)))
        return self._in_user_units(z).clip(-HUGE, HUGE)

    def runaway(self, sign: float) -> list[Suspect]:
        """The highest result, or by `sign` the lowest, if it is farther from the next than that is from the last."""
        _, values, ids = self.observations()
        order = np.argsort(sign * values)
        if len(order) < FEWEST_RESULTS:
            return []
        last, second, first = values[order[[0, -2, -1]]]
        if not 0 < abs(second - last) < abs(first - second):
            return []
        mean, low, high, sem = (float(part[order[-1]]) for part in self.left_out())
        return (
            [] if low <= first <= high else [Suspect(int(ids[order[-1]]), self.name, first, mean, sem, left_out=False)]
        )

    def left_out(self, level: float = 0.9) -> Estimates:
        """Each modelled result, as the built-in model predicts it from the others."""
        model: Any = self._surrogate
        with isolated(len(self._seen)):
            if not isinstance(model, IndependentProcesses):
                inputs = InputTransform(self._normalizer.space)
                model = IndependentProcesses.fit("outcome", self._seen, inputs, Assumptions(), Fitter({}, 0))
            residuals, variances = (part.numpy() for part in model.processes[self._column].leave_one_out())
        return self._estimates(self._seen.Y[:, self._column] - residuals, np.sqrt(variances), 0 * variances, level)
