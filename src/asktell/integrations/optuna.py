"""asktell's strategies as an Optuna sampler."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.trial import FrozenTrial, TrialState

from asktell import registry
from asktell.context import Strategy
from asktell.errors import SpaceExhausted
from asktell.optimizer import Optimizer
from asktell.space.constraints import Limit
from asktell.space.parameters import Choice, Integer, Parameter, Real

Distributions = Mapping[str, BaseDistribution]


def _parameter(distribution: Any) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))  # Optuna's own internal form
    kind = Integer if isinstance(distribution, IntDistribution) else Real
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


class _Mirror:
    """An `Optimizer` that holds those of a study's trials that have all of some parameters."""

    def __init__(self, study: Study, space: Distributions, limits: Sequence[str], **options: Any) -> None:
        self._space, self._limits = space, limits
        self._parameters = {name: _parameter(distribution) for name, distribution in space.items()}
        self._signs = [1 if direction.name == "MINIMIZE" else -1 for direction in study.directions]
        self._optimizer = Optimizer(
            self._parameters,
            direction={f"objective {i}": "minimize" for i in range(len(self._signs))},
            constraints=[Limit(f"limit {name}", high=0) for name in limits],
            **options,
        )
        self._pending: dict[int, int] = {}  # our id by Optuna's number
        self._finished: set[int] = set()
        self._worst: dict[str, float] = {}

    def _point(self, trial: FrozenTrial) -> dict[str, float]:
        """Those of the trial's parameters that lie in our space."""
        point = {}
        for name in self._space.keys() & trial.params.keys():
            with suppress(ValueError):
                number = self._space[name].to_internal_repr(trial.params[name])
                if self._parameters[name].accept(number, name)[1]:
                    point[name] = number
        return point

    def _outcomes(self, trial: FrozenTrial) -> dict[str, Any] | None:
        if trial.state == TrialState.PRUNED:
            return self._worst or None  # it was not promising, so the search should move on
        if trial.state == TrialState.FAIL:
            return None
        outcomes: dict[str, Any] = {f"limit {name}": trial.constraints.get(name) for name in self._limits}
        for i, (sign, value) in enumerate(zip(self._signs, trial.values, strict=True)):
            outcomes[f"objective {i}"] = sign * value
        finite = {name: value for name, value in outcomes.items() if value is not None and abs(value) < float("inf")}
        if len(finite) == len(outcomes):
            self._worst = {name: max(value, self._worst.get(name, value)) for name, value in finite.items()}
        return outcomes

    def _catch_up(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            if trial.number in self._finished:
                continue
            point, asked = self._point(trial), self._pending.get(trial.number)
            whole = len(point) == len(self._space)
            if trial.state.is_finished():
                self._finished.add(trial.number)
                if asked is None and whole:
                    self._optimizer.tell(point, self._outcomes(trial))
                elif asked is not None and (whole or trial.state != TrialState.COMPLETE):
                    self._optimizer.tell(asked, self._outcomes(trial), params=point)
                elif asked is not None:
                    self._optimizer.discard(asked)
            elif asked is None and whole:  # another worker has it
                self._pending[trial.number] = self._optimizer.ask(fixed=point).id

    def suggest(self, trials: Sequence[FrozenTrial], trial: FrozenTrial) -> dict[str, Any]:
        self._catch_up([other for other in trials if other.number != trial.number])
        if trial.number in self._pending:
            self._optimizer.discard(self._pending.pop(trial.number))
        asked = self._optimizer.ask(fixed=self._point(trial))
        self._pending[trial.number] = asked.id
        return {name: self._space[name].to_external_repr(value) for name, value in asked.params.items()}


class AsktellSampler(BaseSampler):
    """An Optuna sampler: `optuna.create_study(sampler=AsktellSampler())`.

    Args:
        strategy: A registered name or a strategy instance.
        seed: Makes a serial study repeatable.
    """

    def __init__(self, strategy: str | Strategy = "auto", seed: int | None = None) -> None:
        self._strategy, self._seed = registry.resolve(strategy), seed
        self._random = RandomSampler(seed)
        self._mirrors: dict[str, _Mirror] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return _shared(study.get_trials(deepcopy=False))

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Distributions) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            trials = study.get_trials(deepcopy=False)
            latest = next((t for t in reversed(trials) if t.state == TrialState.COMPLETE), None)
            limits = sorted(latest.constraints) if latest else []
            key = repr((study.study_name, sorted(search_space.items()), limits))
            if key not in self._mirrors:
                self._mirrors[key] = _Mirror(study, search_space, limits, strategy=self._strategy, seed=self._seed)
            try:
                return self._mirrors[key].suggest(trials, trial)
            except SpaceExhausted:  # Optuna has no way to end here, so points repeat
                return {
                    name: self._random.sample_independent(study, trial, name, d) for name, d in search_space.items()
                }

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """A conditional parameter is chosen from the trials that had it, given what this trial has so far."""
        alike = [t for t in study.get_trials(deepcopy=False) if t.distributions.get(param_name) == param_distribution]
        space = {name: d for name, d in _shared(alike).items() if name == param_name or name in trial.params}
        if param_name not in space:
            return self._random.sample_independent(study, trial, param_name, param_distribution)
        return self.sample_relative(study, trial, space)[param_name]


def _shared(trials: list[FrozenTrial]) -> dict[str, BaseDistribution]:
    return {name: d for name, d in intersection_search_space(trials).items() if not d.single()}
