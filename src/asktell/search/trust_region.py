"""A trust region around the best point, turned to follow the valley that it lies in.

Unlike TuRBO's (Eriksson et al., 2019) it has no length to grow or shrink: its shape and size are those of the better
results nearby, so it closes in as they gather.
"""

import attrs
import numpy as np

from asktell.context.observations import Observations
from asktell.search.moves import Box
from asktell.space.space import Space
from asktell.values import Array

NEIGHBOURS = 7  # per parameter: enough to fit a curved slope
NEIGHBOURS_RANGE = (12, 200)  # in all: fewer show no shape, and more are slow
MAX_REPLICATES = 100  # of the best point, which come on top of those
REACH = 1.2  # of the box from its centre, in standard deviations of the better neighbours
MAX_ROTATED = 12  # parameters; with more, a few hundred results do not settle a rotation
THINNEST = 1e-3  # the least variance along any axis, as a share of the mean one
TINY_VARIANCE = 1e-18  # keeps the box from being empty
LEAST_SPREAD = 0.1  # the model's unit along an axis is at least this share of the box's standard deviation


def _principal_axes(offsets: Array) -> tuple[Array, Array]:
    """The variances and directions (as columns) of offsets, given best first, with the rank weights of CMA-ES."""
    count, dim = offsets.shape
    weights = np.log((count + 0.5) / np.arange(1, count + 1))
    scatter = offsets.T * (weights / weights.sum()) @ offsets
    mean_variance = np.trace(scatter) / dim + TINY_VARIANCE
    if dim > MAX_ROTATED:
        return np.full(dim, mean_variance), np.eye(dim)
    variances, directions = np.linalg.eigh(scatter + THINNEST * mean_variance * np.eye(dim))
    return variances, directions


@attrs.frozen(eq=False)
class TrustRegion:
    """Where a local step models and searches.

    Attributes:
        neighbours: The results near the best one.
        basis: Turns and stretches offsets from the best point, so that the neighbours fill a unit cube (dim x dim).
        box: Where to search.
    """

    neighbours: Observations
    basis: Array
    box: Box

    @classmethod
    def around_best(cls, observations: Observations, space: Space) -> TrustRegion:
        """It needs at least two distinct points."""
        merit = observations.merit()
        centre = observations.X[merit.argmax()]
        varying = space.sizes > 1
        offsets = (observations.X - centre)[:, varying]
        is_apart = offsets.any(1)  # replicates of the best point say nothing of the shape
        replicates = min(MAX_REPLICATES, np.sum(~is_apart) - 1)
        count = int(np.clip(NEIGHBOURS * varying.sum(), *NEIGHBOURS_RANGE)) + replicates

        variances = np.ones(offsets.shape[1])
        rotation = np.eye(offsets.shape[1])
        for _ in range(2):  # the second time, distance is measured along the axes that the first found
            distances = ((offsets @ rotation) ** 2 / variances).sum(1)
            near = np.argsort(distances, kind="stable")[:count]
            ranked = near[np.argsort(-merit[near], kind="stable")]
            better_half = ranked[is_apart[ranked]][: max(len(near) // 2, 2)]
            variances, rotation = _principal_axes(offsets[better_half])

        deviations = np.sqrt(variances)
        spread = np.sqrt(((offsets[near] @ rotation) ** 2).mean(0)) + LEAST_SPREAD * deviations
        block = np.ix_(varying, varying)
        axes = np.eye(space.dim)
        axes[block] = 2 * REACH * deviations[:, None] * rotation.T
        basis = np.eye(space.dim)
        basis[block] = rotation / (np.sqrt(12) * spread)  # a unit interval has the variance 1 / 12
        return cls(observations.select(np.sort(near)), basis, Box(centre, axes))
