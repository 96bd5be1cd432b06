"""`predict` and `recommend`, and the models behind them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.normalizer import Normalizer
from asktell.context.observations import Observations
from asktell.errors import InvalidValue, unknown, warn
from asktell.insight import front
from asktell.study.snapshot import build_context, current_normalizer
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.values import finite

if TYPE_CHECKING:
    from asktell.insight.outcome_model import OutcomeModel

FEWEST_TO_JUDGE = 3  # results; with fewer, a source's weight is its prior


@attrs.frozen
class Prediction:
    """An estimate of one outcome at one point, in the user's units.

    Attributes:
        mean: The expected result.
        low: The lower end of the interval for a new result, noise included.
        high: Its upper end.
        sem: The standard error of `mean`: the model's uncertainty without the noise.
    """

    mean: float
    low: float
    high: float
    sem: float


class Predictor:
    """Fits a model of an outcome when it is first needed, and again once the results have changed.

    A user's surrogate models the objectives, all at once as it does in an ask.
    """

    def __init__(self, study: Study, surrogate: Callable[..., Any] | None) -> None:
        self._study = study
        self._surrogate = surrogate
        self._version: object = None
        self._measured: dict[str, None] = {}
        self._outcomes: list[str] = []
        self._models: dict[str, OutcomeModel] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_models": {}}

    def outcomes(self) -> list[str]:
        """The objectives, and every other outcome that a complete trial has a value of."""
        study = self._study
        with study.reading():
            version = study.history, study.revision  # the history is made anew when the definition or a verdict changes
            if version != self._version:
                complete = (trial for trial in study.trials.values() if trial.status == "complete")
                told = (name for trial in complete for name, value in trial.outcomes.items() if value is not None)
                self._measured = dict.fromkeys(told)
                self._outcomes = list(dict.fromkeys([*study.definition.objectives, *self._measured]))
                self._models = {}
                self._version = version
            return self._outcomes

    def model(self, name: str) -> "OutcomeModel":
        """The model of one outcome."""
        from asktell.insight.outcome_model import OutcomeModel

        with self._study.guard:
            if name not in self.outcomes():
                raise unknown("outcome", name, self._outcomes)
            models = self._models
            if name in models:
                return models[name]
            context = build_context(self._study, {}, {}, {})
            own = self._surrogate if name in self._study.definition.objectives else None
            objectives = list(self._study.definition.objectives)
            objective = objectives.index(name) if name in objectives else None
            all_outcomes = current_normalizer(self._study)
            observations, normalizer = self._only(name, context)
        if not len(observations):
            raise InvalidValue(f"No complete trial has a value of {name!r} yet. Tell a result first.")
        if own:
            models |= OutcomeModel.fit_own(own, context, all_outcomes)
        if name not in models:
            models[name] = OutcomeModel.fit(observations, normalizer, context, objective)
            for suspect in models[name].suspects:
                warn(
                    f"Trial {suspect.id} looks wrong: its {name} is {suspect.value:.6g}, where the other results "
                    f"suggest {suspect.expected:.3g} \u00b1 {suspect.deviation:.2g}. The model leaves it out. "
                    "If it was mistyped, correct it; if it may be true, replicate it."
                )
        return models[name]

    def _only(self, name: str, context: Context) -> tuple[Observations, Normalizer]:
        """The measurements of one outcome, as if it were the one objective, and their normalizer."""
        observations = context.observations
        observations = observations.select([self._study.trials[i].status == "complete" for i in observations.ids])
        trials = [self._study.trials[i] for i in observations.ids]
        values = np.array([trial.outcomes.get(name) for trial in trials], dtype=float)[:, None]
        sem = np.array([trial.sem.get(name) for trial in trials], dtype=float)[:, None]
        normalizer = Normalizer.fit(context.space, {name: self._study.definition.sign(name)}, values)
        alone = attrs.evolve(observations, Y=normalizer.normalize(name, values), sem=sem / normalizer.scale[name])
        return alone.select(np.isfinite(values[:, 0])), normalizer

    def predict(self, params: Mapping[str, Any], level: float) -> dict[str, Prediction]:
        """By outcome, the estimate at a point."""
        if not 0 < finite(level, "level") < 1:
            raise InvalidValue(f"level must lie between 0 and 1, like 0.9, not {level}.")
        names = self.outcomes()
        names = [name for name in names if name in self._measured] or names
        space = self._study.definition.space
        X = space.encode([space.complete(space.accept(params)[0])])
        return {name: Prediction(*(float(part[0]) for part in self.model(name).predict(X, level))) for name in names}

    def trust(self) -> dict[str, dict[str, float]]:
        """By source and objective, its weight. It has none until there are results to judge it by."""
        with self._study.reading():
            definition = self._study.definition
            complete = [trial for trial in self._study.trials.values() if trial.status == "complete"]
        weights: dict[str, dict[str, float]] = {source.name: {} for source in definition.sources}
        for name in definition.objectives if weights else ():
            if sum(trial.outcomes.get(name) is not None for trial in complete) >= FEWEST_TO_JUDGE:
                for source, weight in self.model(name).source_weights().items():
                    weights[source][name] = weight
        return weights

    def recommend(self) -> Trial:
        """The feasible trial with the best estimate, among those within today's space."""
        with self._study.reading():
            best = front.best(self._study)
            definition = self._study.definition
            listed = (trial for trial in self._study.trials.values() if trial.id not in self._study.delisted)
            eligible = {trial.id: trial for trial in listed if trial.feasible and definition.spans(trial.params)}
        if not eligible:
            raise InvalidValue(f"No feasible trial lies within today's space. The best outside it is {best.params}.")
        doubted = {
            suspect.id
            for limit in definition.limits
            for suspect in self.model(limit.outcome).suspects
            if not limit.met_by({limit.outcome: suspect.expected})
        }
        eligible = {key: trial for key, trial in eligible.items() if key not in doubted} or eligible
        (name,) = definition.objectives
        chosen = self.model(name).most_promising(list(eligible))
        if chosen is None:
            return max(eligible.values(), key=lambda trial: definition.sign(name) * trial.outcomes[name])
        return eligible[chosen]
