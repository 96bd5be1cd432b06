"""Results that the others contradict, such as a mistyped one. Models leave them out.

A result is an outlier if others lie near it, none of its nearest bears it out, and a model fitted without it is
very surprised. The last step is that of relevance pursuit (Ament et al., 2024). The first two keep a true narrow peak:
one more result beside it bears it out.
"""

from typing import NamedTuple

import numpy as np

from asktell.space.points import distances
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array

FEWEST_RESULTS = 8  # with fewer, a model cannot say what is surprising
NEAR = 0.3  # in the unit cube. Another category is at 1, so no result is doubted for its category alone
WITNESSES = 2  # nearest results that may bear one out: on a line, one from each side
NEIGHBOURS = 5  # whose median is the usual level there
AGREEMENT = 0.5  # a witness bears a result out if it is at least halfway to it from the usual level
SURPRISE = 4  # standard deviations: once in 15,000 results under normal noise
GROSS_LUCK = 1  # standard deviations of all results, by which a good one must stand out to mislead a search
GROSS_MISFORTUNE = 3  # and a bad one, which does less harm
MOST_TESTED = 0.2  # the share of the results that a test may leave out


class Outlier(NamedTuple):
    """A row, and what a model without it expects there, with the standard deviation of that."""

    row: int
    expected: float
    deviation: float


class Neighbourhoods:
    """How each of some results y (n) at X (n x dim) stands to those nearest to it.

    Attributes:
        is_doubtful: A mask of those that have others near them, none of which bears them out.
    """

    def __init__(self, inputs: InputTransform, X: Array, y: Array, sem: Array) -> None:
        self._inputs = inputs
        self._X = X
        self._y = y
        self._sem = sem
        self.is_doubtful = np.zeros(len(y), bool)
        self._excess = np.zeros(len(y))
        if len(y) < FEWEST_RESULTS:
            return
        features = inputs(inputs.tensor(X)).numpy(force=True)
        gaps = distances(features, features)
        np.fill_diagonal(gaps, np.inf)
        nearest = inputs.tensor(gaps).topk(NEIGHBOURS, largest=False).indices.numpy(force=True)
        self._excess = y - np.sort(y[nearest], axis=1)[:, NEIGHBOURS // 2]
        disagreement = np.abs(y[nearest[:, :WITNESSES]] - y[:, None]).min(1)
        self.is_doubtful = (gaps.min(1) < NEAR) & (disagreement > AGREEMENT * np.abs(self._excess))

    def gross(self) -> Array:
        """The doubtful rows that stand out enough to mislead a search, the farthest first. It takes no model."""
        rows = np.flatnonzero(self.is_doubtful)
        rows = rows[np.argsort(-np.abs(self._excess[rows]))][: int(MOST_TESTED * len(self._y))]
        if not len(rows):
            return rows
        spread = np.delete(self._y, rows).std()
        excess = self._excess[rows]
        return rows[(excess > GROSS_LUCK * spread) | (excess < -GROSS_MISFORTUNE * spread)]

    def confirm(self, rows: Array) -> list[Outlier]:
        """Those of these rows that surprise a model which is fitted to all the others."""
        if not len(rows):
            return []
        X, y, sem = (np.delete(column, rows, axis=0) for column in (self._X, self._y, self._sem))
        process = Fitter({}, 0).fit("others", self._inputs, X, y, sem, Assumptions())
        mean, sigma = (part.numpy(force=True) for part in process.marginals(self._inputs.tensor(self._X[rows])))
        unit = 1 / process.output.slope(mean)
        noise = np.where(np.isnan(self._sem[rows]), process.noise * unit**2, self._sem[rows] ** 2)
        expected = process.output.inverse(mean)
        deviations = np.sqrt((sigma * unit) ** 2 + noise)
        is_surprising = np.abs(self._y[rows] - expected) > SURPRISE * deviations
        found = zip(rows.tolist(), expected.tolist(), deviations.tolist(), strict=True)
        return [Outlier(*outlier) for outlier, keep in zip(found, is_surprising, strict=True) if keep]
