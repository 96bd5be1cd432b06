"""An ask/tell Bayesian optimizer with pluggable strategies."""

from asktell import strategies
from asktell.comparison import Comparison, compare
from asktell.context import Context, Strategy
from asktell.context.normalizer import Normalizer
from asktell.errors import AsktellError, AsktellWarning, EvaluationError, SpaceExhausted, StorageError, StrategyError
from asktell.insight.outlook import Outlook
from asktell.insight.predictions import Prediction
from asktell.loop.calling import Result, current_trial
from asktell.optimizer import Optimizer
from asktell.space.choice import Choice
from asktell.space.constraints import Allowed, AtMost, Constraint, Limit, Linear
from asktell.space.parameters import Integer, Parameter, Real
from asktell.study.directions import Target
from asktell.study.trial import Trial
from asktell.tables.pool import Pool

__all__ = [
    "Allowed",
    "AsktellError",
    "AsktellWarning",
    "AtMost",
    "Choice",
    "Comparison",
    "Constraint",
    "Context",
    "EvaluationError",
    "Integer",
    "Limit",
    "Linear",
    "Normalizer",
    "Optimizer",
    "Outlook",
    "Parameter",
    "Pool",
    "Prediction",
    "Real",
    "Result",
    "SpaceExhausted",
    "StorageError",
    "Strategy",
    "StrategyError",
    "Target",
    "Trial",
    "compare",
    "current_trial",
    "strategies",
]
