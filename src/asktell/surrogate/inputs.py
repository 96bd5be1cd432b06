"""The input transform: from points of the unit cube to the features that kernels see."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from asktell.space.space import Space
from asktell.values import Array

PRIOR_WEIGHT = 0.4  # of the sources' mean prediction: related problems agree about this well


class InputTransform:
    """The features are `(numeric columns - centre) @ basis`, and then those of each unordered choice.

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
        numeric = [column for column in range(space.dim) if column not in space.features]
        self._numeric = torch.as_tensor(numeric, dtype=torch.long, device=device)
        self._centre = self.tensor(0.5 if centre is None else centre[numeric])
        self._basis = None if basis is None else self.tensor(basis[np.ix_(numeric, numeric)])
        self._looked_up = list(space.features)
        self._tables = [self.tensor(table) for table in space.features.values()]
        self._sizes = self.tensor(space.sizes[self._looked_up])  # value k lies at (k + 0.5) / size
        self._last_rows = self.tensor(np.array([len(table) - 1 for table in self._tables])).long()
        looked_up = [np.full(table.shape[1], column) for column, table in space.features.items()]
        self.column = np.concatenate([np.array(numeric, dtype=int), *looked_up])

    def tensor(self, array: Array | Tensor | float) -> Tensor:
        """Any numbers, in the model's precision and on its device."""
        if isinstance(array, np.ndarray) and self.device == "cpu":
            return torch.from_numpy(array.astype(float, copy=False))  # several times quicker
        return torch.as_tensor(array, dtype=torch.float64, device=self.device)

    def by_column(self, by_feature: Array) -> Array:
        """Sums over the features of each column: ... x features -> ... x dim"""
        if not self._tables:
            return by_feature
        columns, starts = np.unique(self.column, return_index=True)
        sums = np.empty((*by_feature.shape[:-1], self.dim))
        sums[..., columns[np.argsort(starts)]] = np.add.reduceat(by_feature, np.sort(starts), axis=-1)
        return sums

    def with_sources(self, sources: Any) -> InputTransform:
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
        features = (X[..., self._numeric] if self._tables else X) - self._centre
        if self._basis is not None:
            features = features @ self._basis
        if not self._tables:
            return features
        units = X.detach()[..., self._looked_up]
        rows = (units * self._sizes).long() - (units == 1).long()  # the cube's upper face belongs to the last choice
        rows = rows.clamp_min(0).minimum(self._last_rows)
        blocks = [table[row] for table, row in zip(self._tables, rows.unbind(-1), strict=True)]
        return torch.cat([features, *blocks], -1)
