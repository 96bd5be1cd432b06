"""What more trials would probably bring: whether to stop.

The next trials are planned as a batch. Their results and those of the recommended trials are drawn together from the
models, many times over, and each draw's gain is counted. Wilson (2024) stops by such draws too.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs
import numpy as np

from asktell.context import Context
from asktell.insight.front import dominated_volume
from asktell.strategies.auto import Auto
from asktell.study.definition import Definition
from asktell.study.directions import merit
from asktell.values import Array

if TYPE_CHECKING:
    from asktell.insight.outcome_model import OutcomeModel

MAX_AHEAD = 200  # trials; the models cannot see farther
DRAWS = 1000  # which puts a chance within about 3 in 100
REFERENCE_MARGIN = 0.1  # of the results' range: the hypervolume is counted from this far beyond the worst


@attrs.frozen
class Outlook:
    """What `n` more trials would probably bring. As text, it is a plain sentence.

    Attributes:
        chance: That they beat the recommendation by more than `margin`.
        gain: By how much they are expected to beat it, counting nothing where they do not.
        n: The number of trials.
        margin: The least gain that counts.
        objective: The one in whose units `gain` and `margin` are; None if they are shares of the hypervolume.
    """

    chance: float
    gain: float
    n: int
    margin: float
    objective: str | None

    def __str__(self) -> str:
        trials = "One more trial has" if self.n == 1 else f"{self.n} more trials have"
        chance = "under 1%" if self.chance < 0.01 else "over 99%" if self.chance > 0.99 else f"{self.chance:.0%}"
        if self.objective is None:
            aim = "widening the predicted front" + (f" by more than {self.margin:.1%}" if self.margin else "")
            gain = f"{self.gain:.1%} of its hypervolume"
        else:
            aim = "beating the recommendation" + (f" by more than {self.margin:g}" if self.margin else "")
            gain = f"{float(f'{self.gain:.2g}'):g} in {self.objective}"
        return f"{trials} a chance of {chance} of {aim}. The expected gain is {gain}."


def planned(context: Context, n: int) -> Array:
    """The points of the next `n` trials, the pending ones first; fewer if the space runs out."""
    pending = context.pending[:n]
    count = len(context.region.sample_up_to(n - len(pending), context.rng)) if n > len(pending) else 0
    return np.vstack([pending, Auto().propose(context, count)]) if count else pending


def gains(definition: Definition, model_of: Callable[[str], "OutcomeModel"], held: Array, new: Array) -> Array:
    """In each draw, what the points `new` add to those `held`. It is negative where they are worse."""
    rng = np.random.default_rng(0)
    draws = {name: model_of(name).draw(held, new, DRAWS, rng) for name in definition.outcomes}  # draws x points
    merits = definition.merits(np.stack([draws[name] for name in definition.objectives], -1))
    passes = np.ones(merits.shape[:2], bool)
    for name, side, bound in definition.bounds:
        passes[:, len(held) :] &= side * (draws[name][:, len(held) :] - bound) >= 0
    if len(definition.objectives) == 1:
        values = np.where(passes, merits[..., 0], -np.inf)
        return values[:, len(held) :].max(1, initial=-np.inf) - values[:, 0]
    reference = _reference(definition, model_of)
    before = np.array([dominated_volume(Y[: len(held)], reference) for Y in merits])
    after = np.array([dominated_volume(Y[kept], reference) for Y, kept in zip(merits, passes, strict=True)])
    return (after - before) / (before.mean() or 1)


def _reference(definition: Definition, model_of: Callable[[str], "OutcomeModel"]) -> Array:
    results = [merit(way, model_of(name).observations()[1]) for name, way in definition.objectives.items()]
    return np.array([y.min() - REFERENCE_MARGIN * (np.ptp(y) or 1) for y in results])
