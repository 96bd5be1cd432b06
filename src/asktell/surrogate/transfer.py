"""Learning from sources: a model of each gives a feature, and the study's own model weighs those features.

With m the S sources' predicted scores at a point, and a their mean:

    z = PRIOR_WEIGHT a + common a + sum(own_s m_s) / sqrt(S) + the usual process

The weights `common` and `own` are normal with mean 0, so they are a kernel term, and are learnt with all else. A
source that misleads gets a weight of zero, or a negative one.
"""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
import torch
from torch import Tensor

from asktell.context import Context
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.gp import GaussianProcess
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.kernels import Matern
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.training import subset
from asktell.values import Array

MAX_MODELLED = 256  # results of one source
MAX_IN_ALL = 1600  # of all sources, as every score visits each of them
FEWEST_MODELLED = 64  # however many sources there are


@attrs.frozen(eq=False)
class SourceMeans:
    """The posterior means of S sources for one outcome, in one batch of up to n results each.

    Attributes:
        names: The sources' names.
    """

    names: list[str]
    _inputs: InputTransform
    _stationary: Matern
    _scales: Tensor  # S x 1 x features; 0 for a parameter that the source lacks
    _points: Tensor  # S x n x features, scaled
    _weights: Tensor  # S x n x 1
    _constants: Tensor  # S

    @classmethod
    def of(cls, names: list[str], processes: Sequence[GaussianProcess], shared: Sequence[Array]) -> SourceMeans:
        """From a process with a Matern kernel for each source, and masks of the columns that they have."""
        inputs = processes[0].inputs
        terms = [process.kernel.terms[0] for process in processes]
        assert all(isinstance(term, Matern) for term in terms)
        scales = [term.scale * inputs.tensor(mask[inputs.column]) for term, mask in zip(terms, shared, strict=True)]
        points = [process.features * scale for process, scale in zip(processes, scales, strict=True)]
        weights = [term.amplitude * process.alpha for term, process in zip(terms, processes, strict=True)]
        padded = [torch.nn.utils.rnn.pad_sequence(parts, batch_first=True) for parts in (points, weights)]
        constants = inputs.tensor(np.array([process.mean for process in processes]))
        return cls(names, inputs, terms[0], torch.stack(scales)[:, None], padded[0], padded[1][..., None], constants)

    def __len__(self) -> int:
        return len(self.names)

    def __call__(self, X: Tensor) -> Tensor:
        """... x dim -> ... x S"""
        features = self._inputs(X.reshape(-1, X.shape[-1]))
        correlations, _ = self._stationary.between(features * self._scales, self._points)
        means = (correlations @ self._weights)[..., 0].T + self._constants
        return means.reshape(*X.shape[:-1], len(self))


def source_means(context: Context, kind: str, column: int, device: str) -> SourceMeans | None:
    """For a column of the sources' `signed` or `margins`, or None if no source has it. They are fitted once."""
    key = "sources", kind, column, device
    if key not in context.cache:
        context.cache[key] = _fit(context, lambda source: getattr(source, kind)[:, column], f"{kind} {column}", device)
    return context.cache[key]


def _fit(context: Context, scores: Callable[..., Array], name: str, device: str) -> SourceMeans | None:
    inputs = InputTransform(context.space, device)
    fitter = Fitter(context.memory.setdefault("sources", {}), revision=0)
    size = int(np.clip(MAX_IN_ALL // max(len(context.sources), 1), FEWEST_MODELLED, MAX_MODELLED))
    used = []
    processes = []
    for position, source in enumerate(context.sources):
        y = scores(source)
        rows = np.flatnonzero(np.isfinite(y))
        rows = rows[subset(y[rows], size)]
        if len(rows) and np.ptp(y[rows]):
            unknown = np.full(len(rows), np.nan)
            process = fitter.fit(f"{name} {position}", inputs, source.X[rows], y[rows], unknown, Assumptions((Matern,)))
            # Margins keep their origin, and so their meaning as margins.
            processes.append(attrs.evolve(process, mean=process.mean - float(process.output(0.0))))
            used.append(source)
    return SourceMeans.of([s.name for s in used], processes, [s.shared for s in used]) if used else None
