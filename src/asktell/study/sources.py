"""Results of related problems, which a study learns from. They are no trials of its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.context.observations import Source, folded
from asktell.space.choice import Choice
from asktell.space.space import INACTIVE, Space
from asktell.values import Array

if TYPE_CHECKING:
    from asktell.study.definition import Definition

MAX_SOURCES = 50  # each adds a model to every score
MAX_RESULTS = 1000  # kept of each: the best half, and a spread of the others. Its model sees fewer still


@attrs.frozen
class StoredSource:
    """A copy of an earlier study or a table, in this study's names.

    Attributes:
        name: Its path, or a description.
        params: By shared parameter, its value in each result; None where it had none.
        outcomes: By shared outcome, the same. An objective has this study's direction.
        place: Its full path or its address, by which it is known again; or "".
    """

    name: str
    params: Mapping[str, list[Any]] = attrs.field(repr=False)
    outcomes: Mapping[str, list[float | None]] = attrs.field(repr=False)
    place: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.outcomes.values())))

    def normalized(self, definition: Definition) -> Source:
        """As strategies see it. A result at a value that today's space has no place for is left out."""
        X, shared = self.encoded(definition.space)
        rows = np.isfinite(X).all(1)

        def measured(name: str) -> Array:
            return np.array(self.outcomes.get(name, [None] * len(self)), dtype=float)[rows]

        scores = [
            _normal_scores(measured(name), definition.targets[name])
            if name in definition.targets
            else _exponential_scores(definition.sign(name) * measured(name))
            for name in definition.objectives
        ]
        Y, sides = folded(np.array(scores).T, definition.has_target)
        margins = [
            _normal_scores(side * measured(name), origin=side * bound) for name, side, bound in definition.bounds
        ]
        return Source(self.name, X[rows], shared, Y, np.array(margins).reshape(len(margins), rows.sum()).T, sides)

    def encoded(self, space: Space) -> tuple[Array, Array]:
        """The points, with NaN for a value that is missing or has no place; and a mask of the shared columns."""
        X = np.full((len(self), space.dim), INACTIVE)
        shared = np.zeros(space.dim, bool)
        for name, values in self.params.items():
            parameter = space.by_name[name]
            has_none = isinstance(parameter, Choice) and parameter.lists(None)
            rows = [i for i, value in enumerate(values) if value is not None or has_none]
            units = parameter.to_unit(np.array([parameter.number(values[i]) for i in rows], dtype=float))
            if np.isfinite(units).any():  # with none of its values in common, it is another parameter
                shared[space.column(name)] = True
                X[:, space.column(name)] = np.nan
                X[rows, space.column(name)] = units
        is_optional = np.array([bool(parameter.when) for parameter in space.parameters])
        return np.where(np.isnan(X) & is_optional, INACTIVE, X), shared


def _quantiles(values: Array, at: Any) -> Any:
    """Where some numbers rank among the values, between 0 and 1. No scale, skew or outlier is left in that."""
    known = np.sort(values[np.isfinite(values)])
    ranks = (np.searchsorted(known, at, "left") + np.searchsorted(known, at, "right")) / 2
    return np.where(np.isfinite(at), (ranks + 0.5) / (len(known) + 1), np.nan)


def _exponential_scores(values: Array) -> Array:
    """Ranks with mean 0 and variance 1, spread out at the top: how the poor results differ matters little."""
    return -np.log(1 - _quantiles(values, values)) - 1


def _normal_scores(values: Array, origin: float) -> Array:
    """Ranks as a standard normal's quantiles (Salinas et al., 2020), less that of `origin`."""
    from scipy.special import ndtri

    return ndtri(_quantiles(values, values)) - ndtri(_quantiles(values, origin))
