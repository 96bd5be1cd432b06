"""Gaussian priors on the logs of hyperparameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asktell.values import Array


class LogNormal(NamedTuple):
    """The prior of one hyperparameter. All four numbers are of its log."""

    mean: float
    deviation: float
    least: float
    most: float


class Prior(NamedTuple):
    """The prior of k logs: their mean (k), precision (k x k) and bounds (k x 2)."""

    mean: Array
    precision: Array
    bounds: Array

    @classmethod
    def independent(cls, *parts: LogNormal) -> Prior:
        """Of hyperparameters that say nothing of each other."""
        table = np.array(parts, dtype=float).reshape(-1, 4)
        return cls(table[:, 0], np.diag(table[:, 1] ** -2), table[:, 2:])

    @classmethod
    def joined(cls, priors: Sequence[Prior]) -> Prior:
        """Of the hyperparameters of all these, in order."""
        mean = np.concatenate([prior.mean for prior in priors])
        precision = np.zeros((len(mean), len(mean)))
        for prior, place in zip(priors, places(priors), strict=True):
            precision[place, place] = prior.precision
        return cls(mean, precision, np.concatenate([prior.bounds for prior in priors]))


def places(priors: Sequence[Prior]) -> list[slice]:
    """Where each prior's hyperparameters lie among the joined ones."""
    ends = np.cumsum([len(prior.mean) for prior in priors]).tolist()
    return [slice(end - len(prior.mean), end) for prior, end in zip(priors, ends, strict=True)]
