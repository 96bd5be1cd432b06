"""A close-up of the neighbourhood of the best point, turned to follow the valley that it lies in."""

import numpy as np

from asktell.context import Context
from asktell.search.models import merit
from asktell.search.moves import Box
from asktell.space.points import first_of_each
from asktell.surrogate.frame import Frame
from asktell.values import Array

NEIGHBOURS = 7  # per parameter
REACH = 1.2  # of the box, in standard deviations of the better neighbours
MAX_ROTATED = 12  # parameters; with more, a few hundred results do not settle a rotation


def can_close_up(context: Context) -> bool:
    """It takes one objective, parameters that vary smoothly, and enough results to have a neighbourhood."""
    space = context.space
    varying = space.sizes > 1
    if context.Y.shape[1] > 1 or (varying & space.coarse).any() or not context.feasible.any():
        return False
    return first_of_each(context.X).sum() >= 5 * min(varying.sum(), 10) + 2


def _principal_axes(offsets: Array) -> tuple[Array, Array]:
    """The variances and directions of offsets, given best first, with the rank weights of CMA-ES."""
    count, dim = offsets.shape
    weights = np.log((count + 0.5) / np.arange(1, count + 1))
    scatter = offsets.T * (weights / weights.sum()) @ offsets
    mean = np.trace(scatter) / dim + 1e-18
    if dim > MAX_ROTATED:
        return np.full(dim, mean), np.eye(dim)
    return np.linalg.eigh(scatter + 1e-3 * mean * np.eye(dim))


def close_up(context: Context, device: str) -> tuple[Context, Frame, Box]:
    """The results near the best one, the coordinates to model them in, and the box to search."""
    space, quality = context.space, merit(context)
    varying, centre = space.sizes > 1, context.X[quality.argmax()]
    offsets = (context.X - centre)[:, varying]
    apart = offsets.any(1)  # replicates of the best point say nothing of the shape
    count = int(np.clip(NEIGHBOURS * varying.sum(), 12, 200)) + min(100, np.sum(~apart) - 1)
    variances, rotation = np.ones(offsets.shape[1]), np.eye(offsets.shape[1])
    for _ in range(2):  # the second time, distance is measured along the axes that the first found
        near = np.argsort(((offsets @ rotation) ** 2 / variances).sum(1), kind="stable")[:count]
        ranked = near[np.argsort(-quality[near], kind="stable")]
        variances, rotation = _principal_axes(offsets[ranked[apart[ranked]][: max(len(near) // 2, 2)]])
    deviations = np.sqrt(variances)
    spread = np.sqrt(((offsets[near] @ rotation) ** 2).mean(0)) + 0.1 * deviations
    axes, basis, block = np.eye(space.dim), np.eye(space.dim), np.ix_(varying, varying)
    axes[block] = 2 * REACH * deviations[:, None] * rotation.T
    basis[block] = rotation / (np.sqrt(12) * spread)
    numeric = np.ix_(~space.categorical, ~space.categorical)
    return context.select(np.sort(near)), Frame(space, device, centre, basis[numeric]), Box(centre, axes)
