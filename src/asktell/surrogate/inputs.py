"""The input transform: from points of the unit cube to the features that kernels see."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asktell.space.space import Space
from asktell.values import Array

PRIOR_WEIGHT = 0.4  # of the sources' mean prediction: related problems agree about this well


class _Lookup(NamedTuple):
    """A column whose parameter supplies a row of features for each of its values."""

    column: int
    size: float  # value k lies at (k + 0.5) / size
    table: Tensor  # values x features


class InputTransform:
    """The features are `(numeric columns - centre) @ basis`, and then those that each other parameter supplies.

    Over the part of the space that matters, each lies within about 0.5 of zero.

    Attributes:
        column: The column that each feature comes from. Features of one column share a lengthscale.
        sources: Gives one more feature for each source, after those; or None.
    """

    def __init__(self, space: Space, device: str = "cpu", centre: Array | None = None, basis: Array | None = None):
        self.device = device
        self.sources: Any = None
        self.dim = space.dim
        self.coarse = space.coarse
        tables = {column: parameter.features for column, parameter in enumerate(space.parameters)}
        numeric = [column for column, table in tables.items() if table is None]
        self._numeric = torch.as_tensor(numeric, dtype=torch.long, device=device)
        self._centre = self.tensor(0.5 if centre is None else centre[numeric])
        self._basis = None if basis is None else self.tensor(basis[np.ix_(numeric, numeric)])
        self._lookups = [
            _Lookup(column, space.sizes[column], self.tensor(table))
            for column, table in tables.items()
            if table is not None
        ]
        looked_up = [np.full(lookup.table.shape[1], lookup.column) for lookup in self._lookups]
        self.column = np.concatenate([np.array(numeric, dtype=int), *looked_up])

    def tensor(self, array: Array | Tensor | float) -> Tensor:
        """Any numbers, in the model's precision and on its device."""
        return torch.as_tensor(array, dtype=torch.float64, device=self.device)

    def by_column(self, by_feature: Array) -> Array:
        """Sums over the features of each column: ... x features -> ... x dim"""
        return by_feature @ np.eye(self.dim)[self.column] if self._lookups else by_feature

    def with_sources(self, sources: Any) -> "InputTransform":
        """This transform, with the predictions of some `SourceMeans` as more features."""
        extended = copy.copy(self)
        extended.sources = sources
        return extended

    def __call__(self, X: Tensor) -> Tensor:
        """... x dim -> ... x features"""
        features = self._of_parameters(X)
        return torch.cat([features, self.sources(X)], -1) if self.sources else features

    def expectation(self, F: Tensor) -> Tensor | float:
        """What the sources lead one to expect of standardized results at these features, before any is seen."""
        return PRIOR_WEIGHT * F[..., len(self.column) :].mean(-1) if self.sources else 0.0

    def _of_parameters(self, X: Tensor) -> Tensor:
        features = (X[..., self._numeric] if self._lookups else X) - self._centre
        if self._basis is not None:
            features = features @ self._basis
        if not self._lookups:
            return features
        blocks = [features]
        for column, size, table in self._lookups:
            positions = X.detach()[..., column] * size
            rows = positions.where(positions != size, size - 1)  # the cube's upper face belongs to the last choice
            blocks.append(table[rows.long().clamp(0, len(table) - 1)])
        return torch.cat(blocks, -1)
