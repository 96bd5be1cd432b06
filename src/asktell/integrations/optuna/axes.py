"""Optuna's distributions as asktell's parameters."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import attrs
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from asktell import Integer, Parameter, Real
from asktell.integrations.choices import index_parameter
from asktell.space.parameters import GRID_TOLERANCE

MAX_INTEGER = 2**52  # the widest bound of an `Integer`


@attrs.frozen
class ValueAxis:
    """A parameter that is searched by its value, or by its index among the choices."""

    distribution: Any

    @property
    def parameter(self) -> Parameter:
        """What the optimizer varies."""
        given = self.distribution
        if isinstance(given, CategoricalDistribution):
            return index_parameter(len(given.choices))
        kind = Integer if isinstance(given, IntDistribution) else Real
        return kind(given.low, given.high, log=given.log, step=given.step)

    def encode(self, value: Any, distribution: BaseDistribution) -> float | None:
        """The coordinate of a trial's value, or None if this axis does not hold it."""
        given = self.distribution
        if isinstance(given, CategoricalDistribution):
            return given.to_internal_repr(value) if distribution == given else None
        if isinstance(distribution, CategoricalDistribution) or not given.low <= value <= given.high:
            return None
        if given.step and abs(math.remainder(value - given.low, given.step)) > GRID_TOLERANCE * given.step:
            return None
        return value

    def decode(self, coordinate: float, distribution: BaseDistribution) -> Any:
        """The value at a coordinate."""
        return self.distribution.to_external_repr(coordinate)


@attrs.frozen
class PositionAxis:
    """A number that is searched by its position in whatever range the trial gives it: 0 at `low`, 1 at `high`.

    A range that depends on other parameters thus becomes a side of a box, every point of which can be run.
    """

    @property
    def parameter(self) -> Parameter:
        """What the optimizer varies."""
        return Real(0, 1)

    def encode(self, value: Any, distribution: Any) -> float | None:
        """The position of a trial's value, or None if it lies outside the trial's range."""
        if isinstance(distribution, CategoricalDistribution) or not distribution.low <= value <= distribution.high:
            return None
        start, end = _span(distribution)
        scaled = math.log(value) if distribution.log else value
        return (scaled - start) / (end - start) if end > start else 0.5

    def decode(self, coordinate: float, distribution: Any) -> Any:
        """The value at a position in this range."""
        start, end = _span(distribution)
        scaled = start + coordinate * (end - start)
        value = math.exp(scaled) if distribution.log else scaled
        low = distribution.low
        high = distribution.high
        if distribution.step:
            value = low + round((value - low) / distribution.step) * distribution.step
        if float(high) > high:  # Optuna stores floats, in which 2**63 - 1 would round up out of its range
            high = int(math.nextafter(high, -math.inf))
        return min(max(value, low), high)


type Axis = ValueAxis | PositionAxis


def _span(distribution: Any) -> tuple[float, float]:
    """The ends of a range on its own scale. Half a step of margin gives the end values a whole cell each."""
    margin = (distribution.step or 0) / 2
    start = distribution.low - margin
    end = distribution.high + margin
    return (math.log(start), math.log(end)) if distribution.log else (start, end)


def axis_for(distribution: Any) -> Axis:
    """The axis of a parameter whose range stays put."""
    if isinstance(distribution, IntDistribution) and max(-distribution.low, distribution.high) > MAX_INTEGER:
        return PositionAxis()
    return ValueAxis(distribution)


def shared_distributions(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution | None]:
    """The free parameters that every complete trial has, each with its latest distribution, or None if that moves."""
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not complete:
        return {}
    shared: dict[str, BaseDistribution | None] = {}
    for name in sorted(set.intersection(*(set(trial.distributions) for trial in complete))):
        history = [trial.distributions[name] for trial in complete]
        if _moves(history):
            shared[name] = None
        elif not history[-1].single():
            shared[name] = history[-1]
    return shared


def _moves(history: Sequence[BaseDistribution]) -> bool:
    """Whether a range is computed in each trial, rather than edited now and then.

    An edited range holds for a stretch of trials and does not come back. A computed one differs in most
    trials, or, where it follows a discrete parameter, returns to what it has been.
    """
    stretches = [distribution for distribution, _ in groupby(history)]
    if len(stretches) == 1 or isinstance(history[-1], CategoricalDistribution):
        return False
    return len(stretches) > len(history) / 2 or len(set(stretches)) < len(stretches)
