"""What the search and the predictions need of any model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import attrs
import numpy as np
from torch import Tensor

from asktell.context.observations import Observations
from asktell.surrogate.outputs import OutputTransform
from asktell.values import Array

if TYPE_CHECKING:
    from botorch.models.model import Model

# A believed result is nearly exact, since one more noisy result would hardly push the next point away.
BELIEF_NOISE = 1e-6


class Surrogate(Protocol):
    """A fitted model of the objectives. It is immutable, and all its values are on its own scale."""

    @property
    def outputs(self) -> Sequence[OutputTransform]:
        """For each objective, the map to that scale."""

    @property
    def observations(self) -> Observations:
        """What it has seen, believed points included."""

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation, over all members of an ensemble: m x dim -> m x objectives, twice"""

    def noise(self, X: Tensor) -> Tensor:
        """The variance that a new result would add: m x dim -> m x objectives"""

    def believing(self, X: Tensor, feasible: Array) -> Surrogate | None:
        """The kriging believer: the model after seeing just what it expects at X. None if it cannot be told."""

    def botorch(self) -> Model:
        """The model for BoTorch's acquisition functions."""


def transformed(observations: Observations, outputs: Sequence[OutputTransform]) -> Observations:
    """The observations on a model's scale."""
    pairs = list(zip(outputs, observations.Y.T, strict=True))
    Y = np.column_stack([output(y) for output, y in pairs])
    slopes = np.column_stack([output.slope(y) for output, y in pairs])
    return attrs.evolve(observations, Y=Y, sem=observations.sem * slopes)
