"""Hypervolume improvement of independent objectives, in closed form."""

import moocore
import numpy as np
import torch
from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from asktell.acquisition.ei import log_improvement
from asktell.surrogate.gp import mean_and_sigma
from asktell.values import Array

MAX_BOXES = 2000


def open_boxes(Y: Array, reference: Array) -> tuple[Array, Array]:
    """Disjoint boxes (lower and upper corners) that fill what lies above `reference` and is not dominated.

    Their number grows steeply with the objectives, so past MAX_BOXES the smallest are dropped. That can
    overlook a small gain, but never invents one.
    """
    m = len(reference)
    front = Y[(reference < Y).all(1)]
    front = front[moocore.is_nondominated(-front)] if len(front) else front
    lower, upper, ceiling = reference[None], np.full((1, m), np.inf), 2 * Y.max(0) - reference
    own, earlier = np.eye(m, dtype=bool), np.tri(m, k=-1, dtype=bool)
    for y in front[np.argsort(-front[:, 0])]:
        # y cuts each box whose lower corner it dominates. Piece j is above y in objective j, and below before j.
        cut = (lower < y).all(1)
        low = np.where(own, y, lower[cut, None]).reshape(-1, m)
        high = np.where(earlier, np.minimum(upper[cut, None], y), upper[cut, None]).reshape(-1, m)
        solid = (low < high).all(1)
        lower, upper = np.vstack([lower[~cut], low[solid]]), np.vstack([upper[~cut], high[solid]])
        if len(lower) > MAX_BOXES:
            keep = np.argsort(-(np.minimum(upper, ceiling) - lower).prod(1))[:MAX_BOXES]
            lower, upper = lower[keep], upper[keep]
    return lower, upper


class LogHypervolumeImprovement(AnalyticAcquisitionFunction):
    """The log of the expected gain in hypervolume over the results `Y`, all objectives being maximized.

    With `beta`, it is instead the gain that the optimistic outcome `mu + beta * sigma` would bring.
    """

    _log = True

    def __init__(self, model: Model, Y: Tensor, reference: Tensor, beta: float | None = None) -> None:
        super().__init__(model, allow_multi_output=True)
        self.beta = beta
        corners = np.stack(open_boxes(Y.cpu().numpy(), reference.cpu().numpy()))  # 2 x boxes x objectives
        # The boxes share few distinct edges, so the improvement is computed once per edge.
        distinct = [np.unique(edges, return_inverse=True) for edges in np.moveaxis(corners, -1, 0)]
        self._edges = [torch.as_tensor(edges[:-1]).to(Y) for edges, _ in distinct]  # all but infinity
        self._indices = [torch.as_tensor(index.reshape(2, -1), device=Y.device) for _, index in distinct]

    @t_batch_mode_transform(expected_q=1)  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = (part.flatten(0, -2).mT for part in mean_and_sigma(self.model, X))
        if self.beta is not None:
            mean, sigma = mean + self.beta * sigma, sigma * 0.05  # a little spread keeps a slope everywhere
        # The gain is the sum over boxes of the product over objectives of EI(lower edge) - EI(upper edge).
        volumes, log_scale = mean.new_ones(()), mean.new_zeros(())
        for mu, deviation, edges, (lower, upper) in zip(mean, sigma, self._edges, self._indices, strict=True):
            logs = log_improvement(mu - edges[:, None], deviation)  # edges x batch; the first is the largest
            gains = torch.nn.functional.pad((logs - logs[0]).clamp_min(-100).exp(), (0, 0, 0, 1))
            volumes = volumes * (gains.index_select(0, lower) - gains.index_select(0, upper))
            log_scale = log_scale + logs[0]
        return (volumes.sum(0).clamp_min(1e-300).log() + log_scale).reshape(X.shape[:-2])
