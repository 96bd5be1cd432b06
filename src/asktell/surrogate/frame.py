"""The coordinates in which a model sees points."""

import numpy as np
import torch
from torch import Tensor

from asktell.space.space import Space
from asktell.values import Array

APART = 0.5**0.5  # the height of an indicator, which puts two categories at distance 1


class Frame:
    """Maps points to features: `(numeric columns - centre) @ basis`, then an indicator per category.

    The features of the part of the space that matters lie within about 0.5 of zero.
    """

    def __init__(self, space: Space, device: str = "cpu", centre: Array | None = None, basis: Array | None = None):
        self.device, self.dim, self.basis = device, space.dim, basis
        self.numeric, categorical = np.flatnonzero(~space.categorical), np.flatnonzero(space.categorical)
        self.centre = np.full(len(self.numeric), 0.5) if centre is None else centre[self.numeric]
        sizes = space.sizes[categorical].astype(int)
        self.column = np.r_[self.numeric, np.repeat(categorical, sizes)]  # the source of each feature
        self.coarse = space.coarse
        self._centre, self._basis = self.tensor(self.centre), None if basis is None else self.tensor(basis)
        self._mixed = bool(len(sizes))
        if self._mixed:
            self._columns = [torch.as_tensor(columns, device=device) for columns in (self.numeric, categorical)]
            self._sizes, self._starts = self.tensor(sizes), self.tensor(sizes.cumsum() - sizes)
            self._absent = self.tensor(-APART / np.repeat(sizes, sizes))

    def tensor(self, array: Array | Tensor | float) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float64, device=self.device)

    def by_column(self, by_feature: Array) -> Array:
        """Sums over the features of each column."""
        return by_feature @ np.eye(self.dim)[self.column] if self._mixed else by_feature

    def __call__(self, X: Tensor) -> Tensor:
        """... x dim -> ... x features"""
        F = (X[..., self._columns[0]] if self._mixed else X) - self._centre
        if self._basis is not None:
            F = F @ self._basis
        if not self._mixed:
            return F
        levels = (X.detach()[..., self._columns[1]] * self._sizes).clamp_min(0).minimum(self._sizes - 1)
        indicators = self._absent.expand(*X.shape[:-1], -1).scatter_add(
            -1, (levels + self._starts).long(), torch.full_like(levels, APART)
        )
        return torch.cat([F, indicators], -1)
