"""Which results the models of an ask learn from."""

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.observations import Observations
from asktell.values import Array

MAX_MODELLED = 1000  # results that a model is conditioned on, at a cost of their number cubed
OUTLIER_GAP = 1000  # a result this many times farther from the best than the others is a penalty or an overflow
EDGE = 1e-9  # rounding may put a point on a bound this far outside the cube


@attrs.frozen(eq=False)
class TrainingSet:
    """The results to model, of which the feasible ones are those to beat, and the points that failed."""

    observations: Observations
    failed: Array


def subset(merit: Array, size: int) -> Array:
    """The indices of at most `size` results: the best, and as many at even steps through the others."""
    if len(merit) <= size:
        return np.arange(len(merit))
    chosen = np.zeros(len(merit), bool)
    chosen[np.argpartition(-merit, size // 2)[: size // 2]] = True
    others = np.flatnonzero(~chosen)
    chosen[others[np.linspace(0, len(others) - 1, size - size // 2).astype(int)]] = True
    return np.flatnonzero(chosen)


def _outliers(y: Array) -> Array:
    """A minority of results that are OUTLIER_GAP times farther from the best than all the others."""
    gaps = y.max() - y
    # A search that has converged leaves most results very close to the best. The earliest keep the scale.
    ordinary = np.sort(gaps[:5])[min(1, len(y) - 1)]
    ordered = np.sort(gaps)[max(2, (len(y) - 1) // 2) :]
    jumps = np.flatnonzero((ordered[1:] > OUTLIER_GAP * ordered[:-1]) & (ordered[:-1] >= ordinary) & (ordered[:-1] > 0))
    return gaps > ordered[jumps[0]] if len(jumps) else np.zeros(len(y), bool)


def _attainable(observations: Observations) -> Array:
    """A mask of the results to beat. One from outside the space informs the model, but cannot be had again."""
    inside = (np.abs(observations.X - 0.5) <= 0.5 + EDGE).all(1)
    attainable = observations.feasible & inside
    if attainable.any():
        return attainable
    return observations.feasible if observations.margins.size else np.ones(len(observations), bool)


def training_set(context: Context) -> TrainingSet:
    """Outliers as failures, and no more results than are affordable."""
    observations = context.observations
    failed = context.failed
    wild = np.any([_outliers(y) for y in observations.Y.T], axis=0)
    if wild.any() and (~wild).sum() >= 2:
        failed = np.vstack([failed, observations.X[wild]])
        observations = observations.select(~wild)
    observations = attrs.evolve(observations, feasible=_attainable(observations))
    if len(observations) > MAX_MODELLED:
        observations = observations.select(subset(observations.merit(), MAX_MODELLED))
    return TrainingSet(observations, failed)
