"""What the models have to tell someone who runs a study, gathered for `asktell show` and the report."""

from typing import TYPE_CHECKING

import attrs

from asktell.insight.outlook import Outlook
from asktell.insight.predictions import Prediction, Predictor
from asktell.study.trial import Trial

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
    suspects: list["Suspect"]
    obstacle: str = ""


def advise(predictor: Predictor, n: int, margin: float) -> Advice:
    """It is empty while there are too few results to model."""
    predictor.check_horizon(n, margin)
    suspects = predictor.suspects()
    if obstacle := predictor.obstacle():
        return Advice([], None, suspects, obstacle)
    trials = predictor.recommendations()
    predictions = predictor.estimator()([trial.params for trial in trials])
    return Advice(list(zip(trials, predictions, strict=True)), predictor.outlook(n, margin), suspects)
