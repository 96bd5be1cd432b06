"""The sampler."""

import threading
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime
from typing import Any

import attrs
import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from asktell import SpaceExhausted, Strategy
from asktell.integrations.optuna.axes import Axis, PositionAxis, axis_for, shared_distributions
from asktell.integrations.optuna.mirror import Mirror, Point, constraints_of
from asktell.strategies import registry


@attrs.define
class _StudyState:
    """What is kept of one study between trials. Studies may share a name, but not their trials' starting times."""

    starts: dict[int, datetime] = attrs.Factory(dict)
    mirrors: dict[Hashable, Mirror] = attrs.Factory(dict)

    def update(self, trials: Sequence[FrozenTrial]) -> None:
        """Notes these trials, and forgets all else if they belong to another study."""
        starts = {trial.number: trial.datetime_start for trial in trials if trial.datetime_start}
        if any(self.starts.get(number, start) != start for number, start in starts.items()):
            self.starts.clear()
            self.mirrors.clear()
        self.starts.update(starts)


class AsktellSampler(BaseSampler):
    """An Optuna sampler: `optuna.create_study(sampler=AsktellSampler())`.

    Args:
        strategy: A registered name or a strategy instance.
        seed: Makes a serial study repeatable. Workers may share it.
        constraints_func: As in Optuna's samplers: gives a finished trial's constraint values, feasible up to 0.
    """

    def __init__(
        self,
        strategy: str | Strategy = "auto",
        seed: int | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._strategy = registry.resolve(strategy)
        self._seed = seed
        # Optuna's public interface stores a constraints_func's values only through one of its own samplers.
        self._constraint_recorder = TPESampler(constraints_func=constraints_func) if constraints_func else None
        self._studies: dict[str, _StudyState] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """The parameters that every complete trial has, and whose range is known before the trial begins."""
        shared = shared_distributions(study.get_trials(deepcopy=False))
        return {name: distribution for name, distribution in shared.items() if distribution is not None}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Mapping[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Chooses these parameters together with those whose range moves, which Optuna asks for later."""
        if not search_space:
            return {}
        shared = shared_distributions(study.get_trials(deepcopy=False))
        moving = {name: None for name, distribution in shared.items() if distribution is None}
        axes = _axes({**moving, **search_space})
        point = self._suggest(study, trial, axes)
        if point is None:
            return {name: self._random(study, trial, name, given) for name, given in search_space.items()}
        return {name: axes[name].decode(point[name], given) for name, given in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Chooses a parameter from the trials that had it, given what this trial has so far."""
        alike = [other for other in study.get_trials(deepcopy=False) if param_name in other.params]
        shared = shared_distributions(alike)
        if shared.get(param_name) is not None:
            shared[param_name] = param_distribution  # it may have been edited since
        axes = _axes(shared)
        point = self._suggest(study, trial, axes) if param_name in axes else None
        if point is None:
            return self._random(study, trial, param_name, param_distribution)
        return axes[param_name].decode(point[param_name], param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        """Stores the values of `constraints_func`, if there is one."""
        if self._constraint_recorder:
            self._constraint_recorder.after_trial(study, trial, state, values)

    def _suggest(self, study: Study, trial: FrozenTrial, axes: Mapping[str, Axis]) -> Point | None:
        """None once the space has run out. Optuna has no way to end there, so points repeat."""
        with self._lock:
            trials = study.get_trials(deepcopy=False)
            state = self._studies.setdefault(study.study_name, _StudyState())
            state.update(trials)
            constraints = constraints_of(trials)
            key = repr((axes, study.directions, constraints))
            if key not in state.mirrors:
                state.mirrors[key] = Mirror(axes, study.directions, constraints, self._strategy, self._seed_for(trial))
            try:
                return state.mirrors[key].suggest(trials, trial)
            except SpaceExhausted:
                return None

    def _random(self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        return RandomSampler(self._seed_for(trial, name)).sample_independent(study, trial, name, distribution)

    def _seed_for(self, trial: FrozenTrial, name: str = "") -> int:
        """A seed of this trial's own, so that workers with one seed differ, and earlier studies leave no trace."""
        sequence = np.random.SeedSequence(self._seed, spawn_key=(trial.number, zlib.crc32(name.encode())))
        return int(sequence.generate_state(1)[0])


def _axes(distributions: Mapping[str, BaseDistribution | None]) -> dict[str, Axis]:
    """In the order of their names. None stands for a range that moves."""
    return {name: PositionAxis() if given is None else axis_for(given) for name, given in sorted(distributions.items())}
