"""A set of named parameters and its map to the unit cube."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.space.choice import Choice
from asktell.space.features import feature_tables
from asktell.space.parameters import Parameter, Range
from asktell.space.points import PointSet
from asktell.values import Array, FrozenDict

MAX_PARAMETERS = 500  # each has a lengthscale to fit and a column in every candidate
MAX_CATEGORIES = 1000  # of one choice; each is scored, and few studies could try more
FEW_LEVELS = 16  # up to this many, trying every value is cheap and a gradient says little
INACTIVE = 0.5  # the column of a parameter whose `when` is not met: the middle is nearest to all its values
TREE_LEAF = 128  # rows; larger leaves make the tree quicker to build, and smaller ones hardly quicker to search
SAME_LEVEL = 1e-12  # a parent's unit value is this close to the one that its child's `when` lists


class _Parent(NamedTuple):
    """One entry of a `when`: the parent's column, and its unit values under which the child exists."""

    column: int
    enabling: Array


class Space:
    """Parameters in a fixed order, one unit-cube column each.

    A point has three forms: a dict of the user's *values*; a row of *numbers*, in which a choice is its position
    unless it is numeric and ordered; and a row of the unit cube. Arrays of points are n x dim.

    Attributes:
        names: The name of each column.
        parameters: The `Real`, `Integer` or `Choice` of each column.
        by_name: The same, by name.
        dim: The number of columns.
        sizes: How many values each column has (`inf` for a continuous one).
        discrete: The columns whose size is finite.
        categorical: A mask of the unordered choices. Choice `k` of `K` appears as `(k + 0.5) / K`.
        coarse: A mask of the columns that cannot be varied smoothly: those, and any with up to 16 values.
        table: A pool's rows as numbers, or None.
    """

    def __init__(self, parameters: Mapping[str, Parameter], table: Array | None = None) -> None:
        _check(parameters)
        self.by_name = dict(parameters)
        self.names = list(parameters)
        self.parameters = list(parameters.values())
        self.dim = len(self.names)
        self.sizes = np.array([parameter.size for parameter in self.parameters], dtype=float)
        self.discrete = np.flatnonzero(self.sizes < math.inf).tolist()
        self.categorical = np.array([not parameter.ordered for parameter in self.parameters])
        self.coarse = self.categorical | (self.sizes <= FEW_LEVELS)
        self.table = table
        self._parents_first = self._order_by_conditions()
        self._conditions = {
            column: self._conditions_of(column) for column in self._parents_first if self.parameters[column].when
        }

    def _order_by_conditions(self) -> list[int]:
        """The columns, with every parent before its children."""
        parents = {name: parameter.when for name, parameter in self.by_name.items()}
        try:
            names = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise InvalidValue(f"The when= conditions form a circle: {error.args[1]}. Remove one.") from None
        return [self.column(name) for name in names]

    def _conditions_of(self, column: int) -> list[_Parent]:
        conditions = []
        for name, values in self.parameters[column].when.items():
            parent = self.by_name[name]
            possible = (parent.accept(value, name)[1] for value in values)
            if parent.size == math.inf or not values or not all(possible):
                raise InvalidValue(
                    f"when= of {self.names[column]!r} must list values that {name!r} can take, "
                    f"and {name!r} must be a Choice or have steps."
                )
            numbers = np.array([parent.number(value) for value in values])
            conditions.append(_Parent(self.column(name), parent.to_unit(numbers)))
        return conditions

    def succeeding(self, earlier: Space) -> Space:
        """This space, with a place for each choice that an earlier form of it had."""
        parameters = dict(self.by_name)
        for name, parameter in self.by_name.items():
            if isinstance(parameter, Choice) and isinstance(before := earlier.by_name.get(name), Choice):
                parameters[name] = parameter.succeeding(before)
        is_same = all(parameters[name] is parameter for name, parameter in self.by_name.items())
        return self if is_same else Space(parameters, self.table)

    @cached_property
    def _with_withdrawn(self) -> dict[str, Choice]:
        return {name: p for name, p in self.by_name.items() if isinstance(p, Choice) and p.withdrawn}

    def is_withdrawn(self, params: Mapping[str, Any]) -> bool:
        """Whether a point has a choice that has been taken off its list."""
        return any(name in params and not choice.lists(params[name]) for name, choice in self._with_withdrawn.items())

    def column(self, name: str) -> int:
        """The position of a parameter."""
        if name not in self.by_name:
            raise unknown("parameter", name, self.names)
        return self.names.index(name)

    @cached_property
    def rows(self) -> Array | None:
        """A pool's rows in the unit cube, or None."""
        return None if self.table is None else self.to_unit(self.table)

    @cached_property
    def row_index(self) -> PointSet:
        """The rows, ready for look-ups. It is empty without a pool."""
        return PointSet(np.empty((0, self.dim)) if self.rows is None else self.rows)

    @cached_property
    def features(self) -> dict[int, Array]:
        """By column, what a model sees of each value of an unordered choice. Of any other it sees the unit value."""
        return feature_tables(self.parameters)

    @cached_property
    def category_scale(self) -> Array:
        """Factors for the columns that put different categories at least 1 apart."""
        return np.where(self.categorical, self.sizes, 1)

    @cached_property
    def row_tree(self) -> Any:
        """A k-d tree of the rows, times `category_scale`."""
        from scipy.spatial import KDTree

        return KDTree(
            self.row_index.X * self.category_scale if self.categorical.any() else self.row_index.X,
            leafsize=TREE_LEAF,
            balanced_tree=False,
            compact_nodes=False,
        )

    def to_unit(self, numbers: Array) -> Array:
        """Rows of numbers in the unit cube."""
        X = np.empty(numbers.shape)
        for column, parameter in enumerate(self.parameters):
            X[:, column] = parameter.to_unit(numbers[:, column])
        return X

    def from_unit(self, X: Array) -> Array:
        """Points of the unit cube as numbers. A pool's rows come back exactly as they were given."""
        if self.table is not None:
            found = self.row_index.find(X)
            if (found < len(self.table)).all():
                return self.table[found]
        columns = [parameter.from_unit(X[:, column]) for column, parameter in enumerate(self.parameters)]
        return np.column_stack(columns)

    def unit(self, name: str, value: Any) -> float:
        """One parameter's value in the unit interval."""
        parameter = self.by_name[name]
        numbers = np.array([parameter.number(value)])
        return float(parameter.to_unit(numbers)[0])

    def active(self, X: Array) -> Array:
        """Which parameters exist at each point (n x dim)."""
        active = np.ones(X.shape, bool)
        for column, conditions in self._conditions.items():
            for parent, enabling in conditions:
                gaps = np.abs(X[:, parent, None] - enabling)
                met = (gaps < SAME_LEVEL).any(1)
                active[:, column] &= active[:, parent] & met
        return active

    def snap(self, X: Array, fixed: Mapping[int, float] | None = None) -> Array:
        """The nearest points that the parameters can take, with the `fixed` unit values wherever those exist."""
        X = np.minimum(np.maximum(X, 0.0), 1.0)
        if fixed:
            X[:, list(fixed)] = list(fixed.values())
        for column in self.discrete:
            parameter = self.parameters[column]
            X[:, column] = parameter.to_unit(parameter.from_unit(X[:, column]))
        return np.where(self.active(X), X, INACTIVE) if self._conditions else X

    def quantile(self, uniform: Array) -> Array:
        """Turns uniform numbers into points at which each listed choice is equally likely."""
        X = uniform.copy()
        for column in self.discrete:
            X[:, column] = self.parameters[column].quantile(X[:, column])
        return X

    def grid(self, fixed: Mapping[int, float], limit: int) -> Array | None:
        """Every point that has the `fixed` unit values, or None if there are more than `limit`."""
        X = np.full((1, self.dim), INACTIVE)
        for column in self._parents_first:
            # Each point at which this parameter exists becomes one point for each of its levels.
            parameter = self.parameters[column]
            active = self.active(X)[:, column]
            if not active.any():
                continue
            size = 1 if column in fixed else self.sizes[column]
            if len(X) + active.sum() * (size - 1) > limit:
                return None
            levels = np.array([fixed[column]]) if column in fixed else parameter.to_unit(parameter.levels())
            expanded = np.repeat(X[active], len(levels), axis=0)
            expanded[:, column] = np.tile(levels, active.sum())
            X = np.vstack([X[~active], expanded])
        return X

    def encode(self, points: Sequence[Mapping[str, Any]]) -> Array:
        """Parameter dicts in the unit cube. NaN marks a value that this space has no place for."""
        X = np.full((len(points), self.dim), INACTIVE)
        for column, (name, parameter) in enumerate(self.by_name.items()):
            rows = [i for i, point in enumerate(points) if name in point] if parameter.when else slice(None)
            numbers = [parameter.number(point[name]) for point in points if name in point]
            X[rows, column] = parameter.to_unit(np.array(numbers, dtype=float))
        return X

    def decode(self, X: Array) -> list[dict[str, Any]]:
        """Snapped points as parameter dicts."""
        points = []
        for numbers, active in zip(self.from_unit(X).tolist(), self.active(X).tolist(), strict=True):
            cells = zip(self.names, self.parameters, numbers, active, strict=True)
            points.append({name: parameter.value(number) for name, parameter, number, exists in cells if exists})
        return points

    def accept(self, params: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """A user's values in plain form, and the names of those that could not have been suggested."""
        if not hasattr(params, "items"):
            raise InvalidType(f"Parameters must be a dict of names and values, not {params!r:.80}.")
        values = {}
        outside = []
        for name, value in params.items():
            if name not in self.by_name:
                raise unknown("parameter", name, self.names)
            values[name], inside = self.by_name[name].accept(value, name)
            if not inside:
                outside.append(name)
        return values, outside

    def with_earlier(self, values: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
        """The values in order, with one from `earlier` for each parameter that exists there and lacks its own."""
        whole = {**earlier, **values}
        exists = set(self.required(whole))
        return {name: whole[name] for name in self.names if name in values or (name in whole and name in exists)}

    def complete(self, values: Mapping[str, Any]) -> FrozenDict:
        """Accepted values as a whole point: in order, and without those of inactive parameters."""
        names = self.required(values)
        missing = [name for name in names if name not in values]
        if missing:
            raise InvalidValue(f"Missing parameter {', '.join(map(repr, missing))}. Give a value for each.")
        return FrozenDict({name: values[name] for name in names})

    def required(self, values: Mapping[str, Any]) -> list[str]:
        """The parameters that exist at a point with these values."""
        if not self._conditions:
            return self.names
        X = np.full((1, self.dim), np.nan)  # a parent without a value enables no child
        for name, value in values.items():
            X[0, self.column(name)] = self.unit(name, value)
        return [name for name, exists in zip(self.names, self.active(X)[0], strict=True) if exists]


def _check(parameters: Mapping[str, Parameter]) -> None:
    """Refuses what is no dict of named parameters, or is too large."""
    if not isinstance(parameters, Mapping):
        raise InvalidType(f"A space is a dict like {{'x': Real(0, 1)}} or a Pool, not {parameters!r:.80}.")
    if not 1 <= len(parameters) <= MAX_PARAMETERS:
        raise InvalidValue(f"A space needs 1 to {MAX_PARAMETERS} parameters, not {len(parameters)}.")
    for name, parameter in parameters.items():
        if not isinstance(name, str):
            raise InvalidType(f"Parameter names must be text, not {name!r}.")
        if not isinstance(parameter, Range | Choice):
            raise InvalidType(f"Parameter {name!r} must be a Real, Integer or Choice, not {parameter!r:.80}.")
        if not parameter.ordered and parameter.size > MAX_CATEGORIES:
            raise InvalidValue(
                f"{name!r} has {parameter.size} categories, and the limit is {MAX_CATEGORIES}. Describe them by "
                "numeric columns of a Pool, and leave this one out with columns=."
            )
