"""The first settings of what batches share. They are spread out, since a model stays with those that it knows."""

import numpy as np

from asktell.context import Context
from asktell.space.points import distances
from asktell.values import Array

SETTINGS = 3  # before a model chooses: two can show a slope, and three a peak
GAP = 0.3  # between those, so that three span most of a range and keep off its ends
SAME_SETTING = 0.1  # values this near each other, such as the measured temperatures of one plate, show no slope
DRAWS = 64  # among which one lies within a few hundredths of the gap


def at_new_setting(context: Context, tried: Array) -> Array | None:
    """A point whose shared values are unlike those of the `tried` points, or None if enough have been tried."""
    columns = [context.space.column(name) for name in context.shared]
    if not len(tried) or not columns or any(_is_varied_by_a_source(context, column) for column in columns):
        return None
    unordered = context.space.categorical[columns]
    settings = _distinct(tried[:, columns], unordered)
    if len(settings) >= SETTINGS:
        return None
    X = context.region.sample(DRAWS, context.rng, at_least=1)
    X = X[~_is_same(X[:, columns], settings, unordered).any(1)]
    if not len(X):
        return None
    values = X[:, columns]
    gaps = distances(values[:, ~unordered], settings[:, ~unordered]).min(1)
    repeated_categories = _same_categories(values, settings, unordered).sum((1, 2))
    return X[[np.lexsort([np.abs(gaps - GAP), repeated_categories])[0]]]


def _is_varied_by_a_source(context: Context, column: int) -> bool:
    """If so, the model already knows where the column is best."""
    space = context.space
    for source in context.sources:
        values = source.X[space.active(source.X)[:, column]][:, [column]]
        if len(_distinct(values, space.categorical[[column]])) > 1:
            return True
    return False


def _distinct(values: Array, unordered: Array) -> Array:
    """The first few rows that are different settings."""
    settings = values[:0]
    while len(values) and len(settings) < SETTINGS:
        settings = np.vstack([settings, values[:1]])
        values = values[~_is_same(values, values[:1], unordered)[:, 0]]
    return settings


def _same_categories(values: Array, settings: Array, unordered: Array) -> Array:
    """n x columns and m x columns -> n x m x unordered columns"""
    return np.isclose(values[:, None, unordered], settings[:, unordered])


def _is_same(values: Array, settings: Array, unordered: Array) -> Array:
    """n x columns and m x columns -> n x m"""
    is_near = distances(values[:, ~unordered], settings[:, ~unordered]) < SAME_SETTING
    return is_near & _same_categories(values, settings, unordered).all(2)
