"""The built-in surrogate: an independent Gaussian process for each objective."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
import torch
from torch import Tensor

from asktell.context.observations import Observations
from asktell.surrogate.base import BELIEF_NOISE, transformed
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.gp import GaussianProcess, marginals
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.outputs import OutputTransform
from asktell.values import Array

if TYPE_CHECKING:
    from botorch.models.model import Model


def believe(processes: Sequence[GaussianProcess], X: Tensor) -> tuple[list[GaussianProcess], Tensor]:
    """The processes after seeing just what they expect at X, and that (m x processes)."""
    expected = marginals(processes, X)[0]
    return [process.condition(X, z, BELIEF_NOISE) for process, z in zip(processes, expected.T, strict=True)], expected


@attrs.frozen(eq=False)
class IndependentProcesses:
    """A `Surrogate`."""

    processes: Sequence[GaussianProcess]
    observations: Observations

    @classmethod
    def fit(
        cls, name: str, observations: Observations, inputs: InputTransform, assumptions: Assumptions, fitter: Fitter
    ) -> "IndependentProcesses":
        """The name is that under which the fitter remembers the hyperparameters."""
        processes = [
            fitter.fit(f"{name} {i}", inputs, observations.X, y, sem, assumptions)
            for i, (y, sem) in enumerate(zip(observations.Y.T, observations.sem.T, strict=True))
        ]
        return cls(processes, transformed(observations, [process.output for process in processes]))

    @property
    def outputs(self) -> list[OutputTransform]:
        return [process.output for process in self.processes]

    @property
    def fitted(self) -> Array:
        """The observations without their noise (n x objectives)."""
        return np.column_stack([process.fitted.numpy(force=True) for process in self.processes])

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return marginals(self.processes, X)

    def noise(self, X: Tensor) -> Tensor:
        return torch.stack([process.variances.mean() for process in self.processes]).expand(len(X), -1)

    def believing(self, X: Tensor, feasible: Array) -> "IndependentProcesses":
        processes, expected = believe(self.processes, X)
        observations = self.observations.with_believed(X.numpy(force=True), expected.numpy(force=True), feasible)
        return IndependentProcesses(processes, observations)

    def botorch(self) -> "Model":
        from asktell.surrogate.botorch.builtin import BuiltInModel  # BoTorch takes a second to import

        return BuiltInModel(self.processes, self.observations.X)
