"""Expected hypervolume improvement of independent objectives, in closed form. All are maximized.

The space that the front does not dominate is split into boxes. Then

    gain = sum over boxes of the product over objectives of (EI(lower edge) - EI(upper edge))
"""

from collections.abc import Sequence

import moocore
import numpy as np
import torch
from torch import Tensor

from asktell.acquisition.improvement import log_gain, optimistic
from asktell.values import Array

MAX_BOXES = 2000  # each candidate is scored against every box
OPTIMIST_SPREAD = 0.05  # the share of sigma left to an optimistic outcome, which keeps a slope everywhere
LEAST_LOG_RATIO = -100  # between two edges' improvements; products of smaller ones would be denormal, and slow
LEAST_VOLUME = 1e-300  # keeps the log finite


def open_boxes(Y: Array, reference: Array) -> tuple[Array, Array]:
    """Disjoint boxes (lower and upper corners) that fill what lies above `reference` and is not dominated.

    Their number grows steeply with the objectives, so past MAX_BOXES the smallest are dropped. That can
    overlook a small gain, but never invents one.
    """
    m = len(reference)
    front = Y[(reference < Y).all(1)]
    if len(front):
        front = front[moocore.is_nondominated(-front)]
    lower = reference[None]
    upper = np.full((1, m), np.inf)
    ceiling = 2 * Y.max(0) - reference  # stands for infinity when sizes are compared
    own = np.eye(m, dtype=bool)
    earlier = np.tri(m, k=-1, dtype=bool)
    for y in front[np.argsort(-front[:, 0])]:
        # y cuts each box whose lower corner it dominates. Piece j is above y in objective j, and below before j.
        cut = (lower < y).all(1)
        low = np.where(own, y, lower[cut, None]).reshape(-1, m)
        high = np.where(earlier, np.minimum(upper[cut, None], y), upper[cut, None]).reshape(-1, m)
        solid = (low < high).all(1)
        lower = np.vstack([lower[~cut], low[solid]])
        upper = np.vstack([upper[~cut], high[solid]])
        if len(lower) > MAX_BOXES:
            volumes = (np.minimum(upper, ceiling) - lower).prod(1)
            largest = np.argsort(-volumes)[:MAX_BOXES]
            lower = lower[largest]
            upper = upper[largest]
    return lower, upper


class HypervolumeGain:
    """The log of the expected gain over the results Y; with `beta`, of that which `mu + beta * sigma` would bring."""

    def __init__(
        self,
        Y: Array,
        reference: Array,
        targets: Sequence[float | None],
        beta: float | None,
        device: torch.device | str,
    ) -> None:
        self._targets = targets
        self._beta = beta
        self._edges = []
        self._indices = []
        corners = np.stack(open_boxes(Y, reference))  # 2 x boxes x objectives
        for column in np.moveaxis(corners, -1, 0):
            # The boxes share few distinct edges, so the improvement is computed once per edge.
            edges, indices = np.unique(column, return_inverse=True)
            self._edges.append(torch.as_tensor(edges[:-1], device=device))  # all but infinity
            self._indices.append(torch.as_tensor(indices.reshape(2, -1), device=device))

    def _log_gains(self, column: int, mean: Tensor, sigma: Tensor) -> Tensor:
        """Over each edge of one objective (edges x m). The first is the largest."""
        edges = self._edges[column][:, None]
        target = self._targets[column]
        if self._beta is None:
            return log_gain(mean, sigma, edges, target)
        return log_gain(optimistic(mean, sigma, self._beta, target), OPTIMIST_SPREAD * sigma, edges, None)

    def __call__(self, mean: Tensor, sigma: Tensor) -> Tensor:
        """m x objectives, twice -> m"""
        volumes = mean.new_ones(())
        log_scale = mean.new_zeros(())
        for column, (lower, upper) in enumerate(self._indices):
            logs = self._log_gains(column, mean[:, column], sigma[:, column])
            gains = (logs - logs[0]).clamp_min(LEAST_LOG_RATIO).exp()
            gains = torch.nn.functional.pad(gains, (0, 0, 0, 1))  # none at infinity
            volumes = volumes * (gains.index_select(0, lower) - gains.index_select(0, upper))
            log_scale = log_scale + logs[0]
        return volumes.sum(0).clamp_min(LEAST_VOLUME).log() + log_scale
