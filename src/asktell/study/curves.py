"""Learning curves: what trials have reported along the way."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from asktell.study.directions import Way, merit

JITTER_WINDOW = 5  # reports over which the best is taken, at most; a curve that has turned bad is not excused for long


@attrs.frozen
class Report:
    """A trial's result so far. It replaces those of the same and later steps, as when the trial starts over.

    Attributes:
        id: The trial's.
        step: How far it has come.
        result: A number or a dict of them; None for what was not finite, or not measured.
    """

    id: int
    step: float
    result: Any


class Curve:
    """One trial's reports, in the order of their steps. A bare number among them is a value of `outcome`."""

    def __init__(self, outcome: str) -> None:
        self._outcome = outcome
        self.steps: list[float] = []
        self.results: list[Any] = []

    def add(self, report: Report) -> None:
        """Takes in a report."""
        if self.steps and report.step <= self.steps[-1]:
            kept = bisect_left(self.steps, report.step)
            del self.steps[kept:]
            del self.results[kept:]
        self.steps.append(report.step)
        self.results.append(report.result)

    def level(self, step: float, objectives: Mapping[str, Way]) -> list[float]:
        """By objective, how good it was at a step, with higher as better; NaN if that is not known.

        That is the best over the last third of its reports up to there, so one bad report says little.
        """
        count = bisect_right(self.steps, step)
        recent = self.results[count - _window(count) : count]
        return [self._best(recent, name, way) for name, way in objectives.items()]

    def after(self, report: Report, objectives: Mapping[str, Way]) -> tuple[int, list[float]]:
        """The number of reports that it would have with this one, and its `level` then."""
        count = bisect_left(self.steps, report.step) + 1
        recent = [*self.results[count - _window(count) : count - 1], report.result]
        return count, [self._best(recent, name, way) for name, way in objectives.items()]

    def _best(self, results: Sequence[Any], name: str, way: Way) -> float:
        takes_bare = name == self._outcome
        values = [
            result.get(name) if isinstance(result, dict) else result if takes_bare else None for result in results
        ]
        return max([merit(way, value) for value in values if value is not None], default=math.nan)


def _window(count: int) -> int:
    return min(math.ceil(count / 3), JITTER_WINDOW)
