"""The models of a study's outcomes, and their predictions."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.normalizer import Normalizer
from asktell.context.observations import Observations
from asktell.errors import InvalidValue, unknown, warn
from asktell.study.snapshot import build_context, current_normalizer
from asktell.study.study import Study

if TYPE_CHECKING:
    from asktell.insight.outcome_model import OutcomeModel

FEWEST_MODELLED = 3  # results; with fewer, a model gives back little but its prior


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

    def rounded(self) -> Prediction:
        """To two digits of the interval's width, as more would claim a precision that is not there; five in all."""
        width = max(self.high - self.low, abs(self.mean) / 1000)
        if not 0 < width < math.inf:
            return self
        return Prediction(*(round(part, 2 - math.ceil(math.log10(width))) + 0.0 for part in attrs.astuple(self)))

    def __str__(self) -> str:
        return "{:.12g} ({:.12g} to {:.12g})".format(*attrs.astuple(self.rounded()))


class Predictor:
    """Fits a model of an outcome when it is first needed, and again once the results have changed.

    A user's surrogate models the objectives, all at once as it does in an ask.
    """

    def __init__(self, study: Study, surrogate: Callable[..., Any] | None) -> None:
        self._study = study
        self._surrogate = surrogate
        self._version: object = None
        self._measured: Counter[str] = Counter()
        self._outcomes: list[str] = []
        self._models: dict[str, OutcomeModel] = {}
        self._warned: set[str] = set()
        self._stand_in = None if surrogate is None else Predictor(study, None)

    @property
    def built_in(self) -> Predictor:
        """The one whose models are the built-in ones, which draws and trust need."""
        return self._stand_in or self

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
                self._measured = Counter(told)
                self._outcomes = list(dict.fromkeys([*study.definition.objectives, *self._measured]))
                self._models = {}
                self._warned = set()
                self._version = version
            return self._outcomes

    def modelled(self) -> list[str]:
        """The objectives and limited outcomes that have enough results for a model to say something."""
        self.outcomes()
        return [name for name in self._study.definition.outcomes if self._measured[name] >= FEWEST_MODELLED]

    def model(self, name: str) -> OutcomeModel:
        """As `fitted`, with a warning for each suspect result the first time."""
        model = self.fitted(name)
        if name not in self._warned:
            self._warned.add(name)
            for suspect in model.suspects:
                warn(str(suspect))
        return model

    def fitted(self, name: str) -> OutcomeModel:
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
        return models[name]

    def _only(self, name: str, context: Context) -> tuple[Observations, Normalizer]:
        """The measurements of one outcome, as if it were the one objective, and their normalizer."""
        observations = context.observations
        observations = observations.select([self._study.trials[i].status == "complete" for i in observations.ids])
        trials = [self._study.trials[i] for i in observations.ids]
        values = np.array([trial.outcomes.get(name) for trial in trials], dtype=float)[:, None]
        sem = np.array([trial.sem.get(name) for trial in trials], dtype=float)[:, None]
        normalizer = Normalizer.fit(
            context.space, {name: self._study.definition.sign(name)}, values, self._study.definition.targets
        )
        Y = normalizer.normalize(name, values)
        alone = attrs.evolve(observations, Y=Y, sem=sem / normalizer.scale[name], sides=np.zeros_like(Y))
        return alone.select(np.isfinite(values[:, 0])), normalizer

    def predict(self, params: Mapping[str, Any], level: float) -> dict[str, Prediction]:
        """By outcome, the estimate at a point."""
        names = self.outcomes()
        names = [name for name in names if name in self._measured] or names
        space = self._study.definition.space
        X = space.encode([space.complete(space.accept(params)[0])])
        return {name: Prediction(*(float(part[0]) for part in self.model(name).predict(X, level))) for name in names}

    def estimator(self) -> Callable[[Sequence[Mapping[str, Any]]], list[dict[str, Prediction]]]:
        """A function from trials' points to their estimates by `modelled` outcome. It does not touch the study."""
        models = {name: self.fitted(name) for name in self.modelled()}
        space = self._study.definition.space

        def predictions(points: Sequence[Mapping[str, Any]]) -> list[dict[str, Prediction]]:
            X = space.encode(points)
            rows = {name: np.column_stack(model.predict(X)).tolist() for name, model in models.items() if len(X)}
            return [{name: Prediction(*rows[name][i]) for name in rows} for i in range(len(X))]

        return predictions
