"""Strategies that do not look at the results."""

import warnings

import attrs
import numpy as np

from asktell.context import Context
from asktell.space.points import first_of_each
from asktell.strategies.options import EVERYTHING
from asktell.values import Array

MAX_COMPARED = 1e7  # pairs of a point and a pool's row; beyond that, random rows are as even as the nearest ones


@attrs.frozen
class Random:
    """Uniform random search."""

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return context.region.sample(n, context.rng)


@attrs.frozen
class Sobol:
    """A scrambled Sobol sequence. Random points stand in for those that are taken or not allowed."""

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return admitted(context, sobol_points(context, n))


def sobol_points(context: Context, n: int) -> Array:
    """The study's Sobol sequence, from the place of the next id on."""
    from scipy.stats import qmc

    engine = context.cache.get("sobol")
    if engine is None or engine.num_generated > context.next_id:
        engine = context.cache["sobol"] = qmc.Sobol(context.dim, rng=context.seed)
    if skipped := context.next_id - engine.num_generated:
        engine.fast_forward(skipped)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # they hold at powers of two only
        return context.space.quantile(engine.random(n))


def admitted(context: Context, X: Array) -> Array:
    """The points on the grid, with a random one for each that may not be suggested."""
    region = context.region
    if region.rows is not None:
        is_affordable = len(X) * len(region.rows) < MAX_COMPARED
        return region.resolve(X, context.rng) if is_affordable else region.sample(len(X), context.rng)
    X = region.place(X)
    good = region.admits(X) & first_of_each(X)
    if not good.all():
        X[~good] = region.without(X[good]).sample(int(np.sum(~good)), context.rng)
    return X
