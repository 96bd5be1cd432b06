"""The model's view of a study, for people: `predict`, `recommend` and the pictures. It never affects an ask."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.context import build_context
from asktell.definition import SIGNS
from asktell.errors import InvalidValue
from asktell.history import History
from asktell.normalizer import Normalizer
from asktell.study import Study
from asktell.trial import Trial
from asktell.values import finite

if TYPE_CHECKING:
    from asktell.search.outcome_model import OutcomeModel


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


class Estimator:
    """Fits a model per outcome when it is first needed, and again once the results have changed."""

    def __init__(self, study: Study, surrogate: Any) -> None:
        self.study, self._surrogate = study, surrogate
        self._models: dict[str, tuple[tuple[History, int], OutcomeModel]] = {}
        self._outcomes: tuple[int, list[str]] = -1, []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_models": {}}

    def model(self, name: str) -> "OutcomeModel":
        from asktell.search.outcome_model import OutcomeModel

        study = self.study
        with study.reading():
            version = study.history, study.revision  # the history is made anew when the definition or a verdict changes
            if name in self._models and self._models[name][0] == version:
                return self._models[name][1]
            context, definition = build_context(study, {}, {}, {}), study.definition
            trials = [study.trials[i] for i in context.ids]
        values = np.array([[t.outcomes.get(name), t.sem.get(name)] for t in trials], dtype=float).reshape(-1, 2)
        told = np.isfinite(values[:, 0])
        if not told.any():
            raise InvalidValue(f"No complete trial has a value of {name!r} yet. Tell a result first.")
        normalizer = Normalizer.fit(definition, [name], values[:, :1])
        Y, sem = normalizer.normalize(name, values[:, :1]), values[:, 1:] / normalizer.scale[name]
        model = OutcomeModel(attrs.evolve(context, Y=Y, sem=sem).select(told), normalizer, name, self._surrogate)
        self._models[name] = version, model
        return model

    def outcomes(self) -> list[str]:
        """The objectives, and every other outcome that a complete trial has a value of."""
        with self.study.reading():
            if self._outcomes[0] != self.study.revision:
                complete = (t for t in self.study.trials.values() if t.status == "complete")
                told = (name for t in complete for name, value in t.outcomes.items() if value is not None)
                self._outcomes = (self.study.revision, list(dict.fromkeys([*self.study.definition.objectives, *told])))
            return self._outcomes[1]

    def predict(self, params: Mapping[str, Any], level: float) -> dict[str, Prediction]:
        if not 0 < finite(level, "level") < 1:
            raise InvalidValue(f"level must lie between 0 and 1, like 0.9, not {level}.")
        names, space = self.outcomes(), self.study.definition.space
        X, z = space.encode([space.complete(space.accept(params)[0])]), NormalDist().inv_cdf(0.5 + level / 2)
        predictions = {}
        for name in names:
            mean, sem, deviation = (float(part[0]) for part in self.model(name).predict(X))
            predictions[name] = Prediction(mean, mean - z * deviation, mean + z * deviation, sem)
        return predictions

    def recommend(self, best: Trial) -> Trial:
        """The feasible trial with the best estimate, among those within today's space."""
        definition = self.study.definition
        eligible = {t.id: t for t in self.study.all() if t.feasible and definition.spans(t.params)}
        if not eligible:
            raise InvalidValue(f"No feasible trial lies within today's space. The best outside it is {best.params}.")
        name = definition.outcomes[0]
        chosen = self.model(name).most_promising(list(eligible))
        if chosen is None:
            return max(eligible.values(), key=lambda trial: SIGNS[definition.objectives[name]] * trial.outcomes[name])
        return eligible[chosen]
