"""The built-in surrogate: an independent Gaussian process for each objective."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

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
from asktell.surrogate.outputs import NoWarp, OutputTransform
from asktell.values import Array

if TYPE_CHECKING:
    from botorch.models.model import Model


def believe(processes: Sequence[GaussianProcess], X: Tensor) -> tuple[list[GaussianProcess], Tensor]:
    """The processes after seeing just what they expect at X, and that (m x processes)."""
    expected = marginals(processes, X)[0]
    return [process.condition(X, z, BELIEF_NOISE) for process, z in zip(processes, expected.T, strict=True)], expected


def _merits(Z: Array, targets: Sequence[float | None]) -> Array:
    """The processes' values (n x processes), with higher as better."""
    return np.column_stack(
        [z if target is None else -np.abs(z - target) for z, target in zip(Z.T, targets, strict=True)]
    )


@attrs.frozen(eq=False)
class IndependentProcesses:
    """A `Surrogate`.

    Attributes:
        processes: Each has seen the results in which its objective was measured.
        observations: All of those, with the processes' estimates for what was not.
        fitted: The observations without their noise (n x objectives).
        targets: Each objective's target on its process's scale, or None. With one, the process models the outcome
            itself, while `observations` and `fitted` hold minus the distance.
    """

    processes: Sequence[GaussianProcess]
    observations: Observations
    fitted: Array
    targets: Sequence[float | None]

    @classmethod
    def fit(
        cls,
        name: str,
        observations: Observations,
        inputs: InputTransform,
        assumptions: Assumptions,
        fitter: Fitter,
        sources: Sequence[Any] = (),
    ) -> IndependentProcesses:
        """The fitter remembers the hyperparameters under the name. `sources` has each objective's `SourceMeans`."""
        X = observations.X
        signed = observations.signed
        processes = []
        targets = []
        fitted = np.empty(signed.shape)
        for i, (y, sem, has_target) in enumerate(
            zip(signed.T, observations.sem.T, observations.has_target, strict=True)
        ):
            rows = np.isfinite(y)
            process = fitter.fit(
                f"{name} {i}",
                inputs.with_sources(sources[i]) if sources else inputs,
                X[rows],
                y[rows],
                sem[rows],
                # Neither tail of an outcome with a target is the bad one.
                attrs.evolve(assumptions, warp=NoWarp, pessimism=0) if has_target else assumptions,
            )
            processes.append(process)
            targets.append(float(process.output(0.0)) if has_target else None)
            fitted[rows, i] = process.fitted.numpy(force=True)
            if not rows.all():
                fitted[~rows, i] = process.marginals(inputs.tensor(X[~rows]))[0].numpy(force=True)
        seen = transformed(attrs.evolve(observations, Y=signed), [process.output for process in processes])
        Y = _merits(np.where(np.isnan(seen.Y), fitted, seen.Y), targets)
        return cls(processes, attrs.evolve(seen, Y=Y), _merits(fitted, targets), targets)

    @property
    def outputs(self) -> list[OutputTransform]:
        return [process.output for process in self.processes]

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return marginals(self.processes, X)

    def noise(self, X: Tensor) -> Tensor:
        return torch.stack([process.variances.median() for process in self.processes]).expand(len(X), -1)

    def believing(self, X: Tensor, feasible: Array) -> IndependentProcesses:
        processes, expected = believe(self.processes, X)
        Y = _merits(expected.numpy(force=True), self.targets)
        observations = self.observations.with_believed(X.numpy(force=True), Y, feasible)
        return IndependentProcesses(processes, observations, np.vstack([self.fitted, Y]), self.targets)

    def botorch(self) -> Model:
        from asktell.surrogate.botorch.builtin import BuiltInModel  # BoTorch takes a second to import

        return BuiltInModel(self.processes, self.observations.X)
