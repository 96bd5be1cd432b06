"""Choosing points one after another from one fit, by the kriging believer (Ginsbourger et al., 2010)."""

import attrs
import numpy as np
import torch

from asktell.acquisition.feasibility import FeasibilityModel
from asktell.acquisition.score import Acquisition, Score
from asktell.search.maximize import Landscape, maximize
from asktell.search.moves import Box
from asktell.space.region import Region
from asktell.surrogate.base import Surrogate
from asktell.surrogate.inputs import InputTransform
from asktell.values import Array

MAX_BELIEVED = 512  # pending points that a model is conditioned on, and as many failed ones
LATER_BELIEVED = 4  # beyond that, this many of each search's points: enough to move the next one elsewhere
# A round of moves that gains less than this is the last:
LOG_RESOLUTION = 0.3  # in a log score, as further rounds would add only about 1%
RESOLUTION = 0.01  # in standard deviations of the results


@attrs.frozen(eq=False)
class Beliefs:
    """The models, as if the points without a result had given the expected ones: less is left to learn there.

    Attributes:
        unbelieved: The pending points that the surrogate could not be told of.
    """

    surrogate: Surrogate
    feasibility: FeasibilityModel | None
    inputs: InputTransform
    unbelieved: Array

    @torch.no_grad()
    def with_failed(self, X: Array) -> Beliefs:
        """A failed point is none to beat, and its uncertainty must not draw the search back."""
        if not len(X):
            return self
        X = X[-MAX_BELIEVED:]
        believer = self.surrogate.believing(self.inputs.tensor(X), feasible=np.zeros(len(X), bool))
        return attrs.evolve(self, surrogate=believer or self.surrogate)

    @torch.no_grad()
    def with_pending(self, X: Array) -> Beliefs:
        """A pending point is one to beat if it is expected to be feasible, once any result has been."""
        if not len(X):
            return self
        points = self.inputs.tensor(X)
        feasibility = self.feasibility
        feasible = np.ones(len(X), bool)
        if feasibility:
            feasibility, passes = feasibility.believing(points)
            feasible = passes & self.surrogate.observations.feasible.any()
        if believer := self.surrogate.believing(points, feasible):
            return attrs.evolve(self, surrogate=believer, feasibility=feasibility)
        return attrs.evolve(self, feasibility=feasibility, unbelieved=np.vstack([self.unbelieved, X]))

    def score(self, acquisition: Acquisition, incumbents: Array) -> Score:
        """The acquisition, weighted by feasibility; or feasibility alone, while no result has it."""
        if self.feasibility is None:
            return acquisition(self.surrogate, self.unbelieved)
        if not self.surrogate.observations.feasible.any():
            return Score(self.feasibility.log_chance, is_log=True)
        return self.feasibility.weigh(acquisition(self.surrogate, self.unbelieved), self.inputs.tensor(incumbents))


class SequentialSearch:
    """Maximizes an acquisition within a box, again and again as points are added to the pending ones."""

    def __init__(
        self, beliefs: Beliefs, acquisition: Acquisition, box: Box, incumbents: Array, rng: np.random.Generator
    ) -> None:
        self._beliefs = beliefs
        self._acquisition = acquisition
        self._box = box
        self._incumbents = incumbents
        self._rng = rng
        self._known = 0  # pending points that the beliefs have been brought up to

    def next(self, region: Region, pending: Array) -> Array:
        """Admitted points, best first. `pending` holds all that it held at the last call, and may have grown."""
        room = LATER_BELIEVED if self._known > MAX_BELIEVED else MAX_BELIEVED
        self._beliefs = self._beliefs.with_pending(pending[self._known :][-room:])
        self._known = len(pending)
        score = self._beliefs.score(self._acquisition, self._incumbents)
        anchors = self._incumbents if score.hints is None else np.vstack([self._incumbents, score.hints])
        return maximize(_landscape(score, self._beliefs.inputs), region, self._box, anchors, pending, self._rng)


def _landscape(score: Score, inputs: InputTransform) -> Landscape:
    """The score as functions of NumPy arrays."""

    @torch.no_grad()
    def values(X: Array) -> Array:
        return score.function(inputs.tensor(X)).numpy(force=True).astype(float)

    def gradients(X: Array) -> Array:
        points = inputs.tensor(X).requires_grad_()
        total = score.function(points).sum()
        if not total.requires_grad:
            return np.zeros_like(X)
        return torch.autograd.grad(total, points, materialize_grads=True)[0].numpy(force=True)

    return Landscape(values, gradients, LOG_RESOLUTION if score.is_log else RESOLUTION)
