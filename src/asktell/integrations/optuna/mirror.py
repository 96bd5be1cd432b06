"""An Optuna study's trials, told to an `Optimizer`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from asktell import Limit, Optimizer, Strategy, Trial
from asktell.integrations.optuna.axes import Axis

type Point = dict[str, float]

DOUBT = 15  # the standard error of a made-up constraint value, in multiples of it: enough for any measurement to win


@attrs.frozen
class TrialConstraint:
    """A constraint that some of a study's trials have set.

    Attributes:
        name: Its key in `trial.constraints`.
        since: The number of the first trial that has it.
        scale: The size of its values.
    """

    name: str
    since: int
    scale: float

    @property
    def outcome(self) -> str:
        """Its name among the optimizer's outcomes."""
        return f"constraint {self.name}"

    def value(self, trial: FrozenTrial) -> float:
        """The trial's value, or a stand-in for it.

        As in Optuna, a trial is not bound by a constraint that it did not set. One that is older than the
        constraint may well break it, though: it informs the objective, but must not pass for the best so far.
        """
        return trial.constraints.get(self.name, self.scale if trial.number < self.since else -self.scale)


def constraints_of(trials: Sequence[FrozenTrial]) -> list[TrialConstraint]:
    """The constraints of the complete trials, by name."""
    found: dict[str, TrialConstraint] = {}
    for trial in trials:
        if trial.state != TrialState.COMPLETE:
            continue
        for name, value in trial.constraints.items():
            if name not in found:
                found[name] = TrialConstraint(name, trial.number, abs(value) if 0 < abs(value) < math.inf else 1.0)
    return [found[name] for name in sorted(found)]


class Mirror:
    """An `Optimizer` that holds those of a study's trials that have all of some parameters.

    Args:
        axes: The parameters.
        directions: The study's directions.
        constraints: The study's constraints.
        strategy: What chooses the points.
        seed: The optimizer's seed.
    """

    def __init__(
        self,
        axes: Mapping[str, Axis],
        directions: Sequence[StudyDirection],
        constraints: Sequence[TrialConstraint],
        strategy: Strategy,
        seed: int,
    ) -> None:
        self._axes = axes
        self._constraints = constraints
        self._signs = [1 if direction == StudyDirection.MINIMIZE else -1 for direction in directions]
        self._optimizer = Optimizer(
            {name: axis.parameter for name, axis in axes.items()},
            direction={f"objective {i}": "minimize" for i in range(len(directions))},
            constraints=[Limit(constraint.outcome, high=0) for constraint in constraints],
            strategy=strategy,
            seed=seed,
        )
        self._pending: dict[int, Trial] = {}  # by Optuna's number
        self._finished: set[int] = set()
        self._worst: dict[str, float] = {}

    def suggest(self, trials: Sequence[FrozenTrial], trial: FrozenTrial) -> Point:
        """A whole point for a running trial. It stands for as long as the trial's parameters follow it."""
        for other in trials:
            if other.number != trial.number and other.number not in self._finished:
                self._follow(other)
        return self._hold(trial).params

    def _follow(self, trial: FrozenTrial) -> None:
        if trial.state.is_finished():
            self._tell(trial)
            self._finished.add(trial.number)
            return
        # Another worker's trial counts as pending once it has set out along these axes.
        point = self._point(trial)
        free = [name for name, distribution in trial.distributions.items() if not distribution.single()]
        if len(point) == len(self._axes) or (point and point.keys() >= set(free)):
            self._hold(trial)

    def _hold(self, trial: FrozenTrial) -> Trial:
        """Our pending trial for Optuna's, asked anew if it does not match the parameters set so far."""
        point = self._point(trial)
        asked = self._pending.get(trial.number)
        if asked and point.items() <= asked.params.items():
            return asked
        if asked:
            self._optimizer.discard(self._pending.pop(trial.number))
        self._pending[trial.number] = self._optimizer.ask(fixed=point)
        return self._pending[trial.number]

    def _tell(self, trial: FrozenTrial) -> None:
        point = self._point(trial)
        whole = len(point) == len(self._axes)
        asked = self._pending.pop(trial.number, None)
        sem = {c.outcome: DOUBT * c.scale for c in self._constraints if trial.number < c.since}
        ended_early = trial.state != TrialState.COMPLETE  # it counts where it was heading
        if asked and not (whole or ended_early):
            self._optimizer.discard(asked)
        elif asked or whole:
            params = point if asked else None
            curve = self._curve(trial)
            if trial.state == TrialState.PRUNED and curve:
                self._optimizer.stop(asked or point, params=params, curve=curve)
            else:
                self._optimizer.tell(asked or point, self._outcomes(trial), sem=sem, params=params, curve=curve)

    def _curve(self, trial: FrozenTrial) -> list[tuple[float, dict[str, float | None]]]:
        """Its intermediate values, which Optuna has for a single objective only."""
        unmeasured: dict[str, float | None] = dict.fromkeys(constraint.outcome for constraint in self._constraints)
        reports = sorted(trial.intermediate_values.items())
        return [(step, unmeasured | {"objective 0": self._signs[0] * value}) for step, value in reports]

    def _point(self, trial: FrozenTrial) -> Point:
        """The coordinates of those of the trial's parameters that lie on our axes."""
        asked = self._pending.get(trial.number)
        point = {}
        for name, axis in self._axes.items():
            if name not in trial.params:
                continue
            value = trial.params[name]
            distribution = trial.distributions[name]
            coordinate = axis.encode(value, distribution)
            if coordinate is None:
                continue
            as_asked = asked and axis.decode(asked.params[name], distribution) == value
            point[name] = asked.params[name] if asked and as_asked else coordinate  # the round trip is not exact
        return point

    def _outcomes(self, trial: FrozenTrial) -> dict[str, Any] | None:
        if trial.state == TrialState.PRUNED:
            return self._worst or None  # with no curve to go by: it was not promising, so the search should move on
        if trial.state == TrialState.FAIL:
            return None
        outcomes = {constraint.outcome: constraint.value(trial) for constraint in self._constraints}
        for i, (sign, value) in enumerate(zip(self._signs, trial.values, strict=True)):
            outcomes[f"objective {i}"] = sign * value
        if all(map(math.isfinite, outcomes.values())):
            self._worst = {name: max(value, self._worst.get(name, value)) for name, value in outcomes.items()}
        return outcomes
