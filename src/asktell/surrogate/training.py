"""Which results the models of an ask learn from."""

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.observations import Observations
from asktell.values import Array

MAX_MODELLED = 1000  # results that a model is conditioned on, at a cost of their number cubed
PENALTY_GAP = 1000  # a result this many times farther from the best than the others is a penalty or an overflow
EARLY_RESULTS = 5  # spread over the space, and so a measure of its ordinary gaps
RUN_LENGTH = 5  # successes in a row, after which a bolder step keeps failures under a third
EDGE = 1e-9  # rounding may put a point on a bound this far outside the cube


@attrs.frozen(eq=False)
class TrainingSet:
    """What the models of an ask learn from.

    Attributes:
        observations: The results, of which the feasible ones are those to beat.
        objectives: Which of the study's objectives they have.
        failed: The points that failed.
        is_on_a_run: Whether the latest trials have all worked.
        doubted: Points whose results are too good to believe until they have been checked, or None.
    """

    observations: Observations
    objectives: Array
    failed: Array
    is_on_a_run: bool
    doubted: Array | None = None

    def with_attainable(self) -> TrainingSet:
        """A result from outside the space informs the model, but cannot be had again, and so is none to beat."""
        seen = self.observations
        attainable = seen.feasible & (np.abs(seen.X - 0.5) <= 0.5 + EDGE).all(1)
        if not attainable.any():
            # Where limits have been measured, the search is to find a feasible point first.
            attainable = seen.feasible if np.isfinite(seen.margins).any() else np.ones(len(seen), bool)
        return attrs.evolve(self, observations=attrs.evolve(seen, feasible=attainable))


def subset(merit: Array, size: int) -> Array:
    """The indices of at most `size` results: the best, and as many at even steps through the others."""
    if len(merit) <= size:
        return np.arange(len(merit))
    chosen = np.zeros(len(merit), bool)
    chosen[np.argpartition(-merit, size // 2)[: size // 2]] = True
    others = np.flatnonzero(~chosen)
    chosen[others[np.linspace(0, len(others) - 1, size - size // 2).astype(int)]] = True
    return np.flatnonzero(chosen)


def _penalties(y: Array) -> Array:
    """A mask of a minority of results that are PENALTY_GAP times farther from the best than all the others."""
    gaps = np.fmax.reduce(y) - y
    measured = gaps[np.isfinite(gaps)]
    if len(measured) < 3 or measured.max() <= PENALTY_GAP * np.sort(measured[:EARLY_RESULTS])[1]:
        return np.zeros(len(y), bool)
    # A search that has converged leaves most results very close to the best. The earliest keep the scale.
    ordinary = np.sort(measured[:EARLY_RESULTS])[1]
    worse_half = np.sort(measured)[max(2, (len(measured) - 1) // 2) :]
    below = worse_half[:-1]
    jumps = np.flatnonzero((worse_half[1:] > PENALTY_GAP * below) & (below >= ordinary) & (below > 0))
    return gaps > below[jumps[0]] if len(jumps) else np.zeros(len(y), bool)


def _telling_objectives(observations: Observations) -> Array:
    """A mask of those that have varied, since their front is the whole front; or else of those measured."""
    varies = observations.varies()
    return varies if varies.any() else np.isfinite(observations.Y).sum(0) > 0


def affordable(observations: Observations) -> Observations:
    """No more of them than a model can be conditioned on."""
    if len(observations) <= MAX_MODELLED:
        return observations
    return observations.select(subset(observations.merit(), MAX_MODELLED))


def training_set(context: Context, for_user: bool = False) -> TrainingSet:
    """Penalties as failures, and as many results as are affordable. A user's functions need every objective."""
    observations = context.observations.as_distances() if for_user else context.observations
    kept = _telling_objectives(observations) | for_user
    if not kept.all():
        observations = observations.of_objectives(kept)
        observations = observations.select(np.isfinite(observations.Y).any(1))
    failed = context.failed
    is_penalty = np.any([_penalties(y) for y in observations.Y.T], axis=0)
    if is_penalty.any() and (~is_penalty).sum() >= 2:
        failed = np.vstack([failed, observations.X[is_penalty]])
        observations = observations.select(~is_penalty)
    successes_since = np.sum(observations.ids > context.failed_ids.max(initial=-1))
    training = TrainingSet(
        observations, np.flatnonzero(kept), failed, bool(successes_since >= RUN_LENGTH)
    ).with_attainable()
    return attrs.evolve(training, observations=affordable(training.observations))
