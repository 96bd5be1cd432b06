"""What the models have to tell someone who runs a study."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from asktell.errors import InvalidValue
from asktell.insight import front
from asktell.insight.outlook import MAX_AHEAD, Outlook, forecast, planned
from asktell.insight.predictions import FEWEST_MODELLED, Prediction, Predictor
from asktell.space.points import first_of_each
from asktell.study.snapshot import build_context
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.values import finite, whole

if TYPE_CHECKING:
    from asktell.insight.outcome_model import Suspect


@attrs.frozen
class Advice:
    """What to use, whether to go on, and what to check.

    Attributes:
        recommended: The recommended trial, or those of the predicted front, each with its prediction by outcome.
        outlook: What more trials would bring; None while nothing can be recommended.
        suspects: The results that the others contradict.
        obstacle: Why nothing can be recommended, or "".
    """

    recommended: list[tuple[Trial, dict[str, Prediction]]]
    outlook: Outlook | None
    suspects: list[Suspect]
    obstacle: str = ""


@attrs.frozen
class Advisor:
    """Draws conclusions from a predictor's models."""

    _study: Study
    _predictor: Predictor

    def advice(self, n: int, margin: float) -> Advice:
        """All that `show` and the report give."""
        self._check_horizon(n, margin)
        suspects = self._suspects()
        if obstacle := self._obstacle():
            return Advice([], None, suspects, obstacle)
        trials = self._recommendations()
        predictions = self._predictor.estimator()([trial.params for trial in trials])
        return Advice(list(zip(trials, predictions, strict=True)), self.outlook(n, margin), suspects)

    def _suspects(self) -> list[Suspect]:
        """The results that the models leave out, and any best result that is too good to believe unchecked."""
        definition = self._study.definition
        found = []
        for name in self._predictor.modelled():
            found += self._predictor.fitted(name).suspects
            if name in definition.objectives and name not in definition.targets:
                found += self._predictor.fitted(name).runaway(definition.sign(name))
        return found

    def trust(self) -> dict[str, dict[str, float]]:
        """By source and objective, its agreement with the results, once there are enough of them."""
        names = self._predictor.modelled()
        definition = self._study.definition
        trust: dict[str, dict[str, float]] = {source.name: {} for source in definition.sources}
        for name in definition.objectives if trust else ():
            for source, agreement in self._predictor.built_in.fitted(name).agreement().items() if name in names else ():
                trust[source][name] = agreement
        return trust

    def _eligible(self) -> dict[int, Trial]:
        """The feasible trials within today's space, or an error that says why there is none."""
        with self._study.reading():
            best = front.nonempty_pareto(self._study)[0]
            definition = self._study.definition
            listed = (trial for trial in self._study.trials.values() if trial.id not in self._study.delisted)
            eligible = {trial.id: trial for trial in listed if trial.feasible and definition.spans(trial.params)}
        if not eligible:
            raise InvalidValue(f"No feasible trial lies within today's space. The best outside it is {best.params}.")
        return eligible

    def _obstacle(self) -> str:
        """Why nothing can be recommended, or ""."""
        try:
            self._eligible()
        except InvalidValue as error:
            return str(error)
        if self._predictor.modelled() == self._study.definition.outcomes:
            return ""
        return f"A model needs at least {FEWEST_MODELLED} results of each outcome. Tell more first."

    def _recommendations(self) -> list[Trial]:
        """The eligible trials whose estimates no other's dominate, best in the first objective first."""
        eligible = self._eligible()
        definition = self._study.definition
        doubted = {
            suspect.id
            for limit in definition.limits
            for suspect in self._predictor.fitted(limit.outcome).suspects
            if not limit.met_by({limit.outcome: suspect.expected})
        }
        eligible = {key: trial for key, trial in eligible.items() if key not in doubted} or eligible
        estimates = [self._predictor.fitted(name).estimates() for name in definition.objectives]
        ids = [key for key in eligible if all(key in by_id for by_id in estimates)]
        if not ids:  # the models have left them all out
            estimates = [{key: t.outcomes[name] for key, t in eligible.items()} for name in definition.objectives]
            ids = list(eligible)
        trials = [eligible[key] for key in ids]
        Y = definition.merits(np.array([[by_id[key] for by_id in estimates] for key in ids]))
        rows = np.flatnonzero(front.is_nondominated(Y))
        rows = rows[first_of_each(definition.space.encode([trials[row].params for row in rows]))]  # of replicates
        ranked = [trials[row] for row in rows[np.argsort(-Y[rows, 0], kind="stable")]]
        return ranked if len(definition.objectives) > 1 else ranked[:1]

    def recommend(self) -> Trial:
        """The one recommendation of a study with one objective."""
        if len(self._study.definition.objectives) > 1:
            raise InvalidValue("With several objectives no one trial is best. See .pareto, or .advice().recommended.")
        (trial,) = self._recommendations()
        for name in self._study.definition.outcomes:
            self._predictor.model(name)  # for its warnings
        return trial

    def _check_horizon(self, n: int, margin: float) -> None:
        """Refuses what `outlook` cannot answer for."""
        if whole(n, "n", least=1) > MAX_AHEAD:
            raise InvalidValue(f"An outlook reaches at most {MAX_AHEAD} trials ahead, not {n}.")
        if finite(margin, "margin") < 0:
            raise InvalidValue(f"margin is the least gain that counts, in any direction. Give {-margin}, not {margin}.")

    def outlook(self, n: int, margin: float) -> Outlook:
        """What `n` more trials would probably bring."""
        self._check_horizon(n, margin)
        if obstacle := self._obstacle():
            raise InvalidValue(obstacle)
        recommended = self._recommendations()
        with self._study.reading():
            definition = self._study.definition
            context = build_context(self._study, {}, {}, {})
        models = {name: self._predictor.built_in.fitted(name) for name in definition.outcomes}
        chance, gain = forecast(definition, models, recommended, planned(context, int(n)), margin)
        objective = definition.outcomes[0] if len(definition.objectives) == 1 else None
        return Outlook(chance, gain, int(n), margin, objective)
