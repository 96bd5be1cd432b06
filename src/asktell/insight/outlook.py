"""What more trials would probably bring: whether to stop.

Two forecasts are mixed. The *models'*: the next trials are planned as a batch, and their results are drawn many times
over, with those of the recommended trials (compare Wilson, 2024). On real measurements that promises far too much. So,
unless the models have shown that they can rank good results, most of the weight goes to the study's *record*:

    P(gain > margin) = 1 / (1 + (age / (HALF_AGE n))^AGEING) / (1 + margin age / (LEAD_AGE lead))^2

`age` counts the trials so far, and `lead` is how far the best results stand above the others.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from asktell.context import Context
from asktell.insight.front import beyond_the_worst, dominated_volume
from asktell.insight.ranks import rank_correlation
from asktell.strategies.auto import Auto
from asktell.study.definition import Definition
from asktell.study.directions import Way, merit
from asktell.study.trial import Trial
from asktell.values import Array

if TYPE_CHECKING:
    from asktell.insight.outcome_model import OutcomeModel

MAX_AHEAD = 200  # trials; the models cannot see farther
DRAWS = 1000  # which puts a chance within about 3 in 100
LEADERS = 5  # results that count as the best few
USUAL = 0.8  # the share of the results that are not counted as outright bad
# These were fitted to the tables and functions for tuning in benchmarks/:
HALF_AGE = 2  # n more trials have an even chance after this many times n
AGEING = 1.7  # how steeply that falls
LEAD_AGE = 12  # the age at which a gain is about as large as the lead; later ones are smaller
YOUNGEST = 10  # the least age that this was measured at
FRESH_AGE = 25  # a study whose last trial was its best counts as no older than this,
STALE_AGEING = 3  # and each trial since then as this many
LEAST_CREDIT = 0.06  # the weight of the models' forecast,
CREDIBLE = (0.95, 0.99)  # which rises to 1 over these rank correlations

type Models = Mapping[str, OutcomeModel]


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
        size = f" The expected gain is {gain}." if self.gain else ""
        return f"{trials} a chance of {chance} of {aim}.{size}"


def planned(context: Context, n: int) -> Array:
    """The points of the next `n` trials, the pending ones first; fewer if the space runs out."""
    pending = context.pending[:n]
    count = len(context.region.sample_up_to(n - len(pending), context.rng)) if n > len(pending) else 0
    return np.vstack([pending, Auto().propose(context, count)]) if count else pending


def forecast(
    definition: Definition, models: Models, held: Sequence[Trial], new: Array, margin: float
) -> tuple[float, float]:
    """The chance that the points `new` add more than `margin` to the trials `held`, and their expected gain."""
    if not len(new):
        return 0.0, 0.0
    record = _Record(definition, models, held)
    gains = record.drawn_gains(new).clip(0, min(record.most, record.range))
    weight = min(_credit(models[name], way) for name, way in definition.objectives.items())
    any_gain = 1 / (1 + (record.age / (HALF_AGE * len(new))) ** AGEING)
    size = min(record.lead * LEAD_AGE / max(record.age, YOUNGEST), record.most / 2)
    enough = (size / (size + margin)) ** 2 if size else 1.0  # equal results say nothing of a gain's size
    enough *= margin < record.most
    chance = weight * np.mean(gains > margin) + (1 - weight) * any_gain * enough
    bounded = size * record.range / (size + record.range) if size else 0.0  # the mean of min(gain, range)
    return float(chance), float(weight * gains.mean() + (1 - weight) * any_gain * bounded)


def _credit(model: OutcomeModel, way: Way) -> float:
    """The weight of a model's forecast, by how well it ranks the better half of the results, each from the others."""
    results = merit(way, model.observations()[1])
    better = np.argsort(-results)[: len(results) // 2]
    if len(better) < 2 * LEADERS:
        return LEAST_CREDIT
    correlation = rank_correlation(results[better], merit(way, model.left_out().mean)[better])
    return float(np.interp(correlation, CREDIBLE, (LEAST_CREDIT, 1)))


def _estimated_merits(definition: Definition, models: Models) -> tuple[list[int], Array]:
    """The trials that every objective's model has seen, and its estimates of them, with higher as better."""
    estimates = [models[name].estimates() for name in definition.objectives]
    ids = [key for key in estimates[0] if all(key in by_id for by_id in estimates)]
    return ids, definition.merits(np.array([[by_id[key] for key in ids] for by_id in estimates]).T)


class _Record:
    """Where a study stands. Gains are in its objective's units, or are shares of the hypervolume.

    Attributes:
        age: The number of results; less, while the best is recent.
        lead: The geometric mean of the best result's leads over the best few and over the usual ones.
        most: The largest gain that is possible.
        range: That of the results, which no expected gain exceeds.
    """

    def __init__(self, definition: Definition, models: Models, held: Sequence[Trial]) -> None:
        self._definition = definition
        self._models = models
        self._held = definition.space.encode([trial.params for trial in held])
        ids, Y = _estimated_merits(definition, models)
        is_held = np.isin(ids, [trial.id for trial in held])
        told = definition.merits(np.array([[t.outcomes[name] for name in definition.objectives] for t in held]))
        best = Y[is_held] if is_held.any() else told
        others = Y[~is_held]
        everything = np.vstack([best, others])
        self._reference = beyond_the_worst(everything)

        since = sum(key > max(trial.id for trial in held) for key in ids)
        self.age = min(len(everything), FRESH_AGE + STALE_AGEING * since)
        self.most = -best.item() if best.size == 1 and definition.targets else math.inf
        if len(definition.objectives) == 1:
            gaps = np.unique(np.abs(best - everything))
            self.lead = math.sqrt(gaps[:LEADERS][-1] * np.quantile(gaps, USUAL))
            self.range = float(np.ptp(everything))
        else:
            behind = others[[(best >= y).all(1).any() for y in others]]
            next_best = dominated_volume(behind, self._reference) / dominated_volume(best, self._reference)
            self.lead = math.sqrt(max(1 - next_best, 0))
            self.range = 1.0

    def drawn_gains(self, new: Array) -> Array:
        """In each draw from the models, what these points add. It is negative where they are worse."""
        definition = self._definition
        count = len(self._held)
        rng = np.random.default_rng(0)
        X = np.vstack([self._held, new])
        draws = {name: self._models[name].draw(X, DRAWS, rng) for name in definition.outcomes}  # draws x points
        merits = definition.merits(np.stack([draws[name] for name in definition.objectives], -1))
        passes = np.ones(merits.shape[:2], bool)
        for name, side, bound in definition.bounds:
            passes[:, count:] &= side * (draws[name][:, count:] - bound) >= 0
        if len(definition.objectives) == 1:
            values = np.where(passes, merits[..., 0], -np.inf)
            return values[:, count:].max(1) - values[:, 0]
        before = np.array([dominated_volume(Y[:count], self._reference) for Y in merits])
        after = np.array([dominated_volume(Y[kept], self._reference) for Y, kept in zip(merits, passes, strict=True)])
        return (after - before) / (np.median(before) or 1)
