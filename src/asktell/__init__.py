"""An ask/tell Bayesian optimizer with pluggable strategies."""

from asktell import strategies
from asktell.comparison import Comparison, compare
from asktell.context import Context, Strategy
from asktell.context.normalizer import Normalizer
from asktell.errors import AsktellError, AsktellWarning, EvaluationError, SpaceExhausted, StorageError, StrategyError
from asktell.insight.predictions import Prediction
from asktell.loop.calling import Result, current_trial
from asktell.optimizer import Optimizer
from asktell.space.constraints import Allowed, Constraint, Limit, Linear
from asktell.space.parameters import Choice, Integer, Parameter, Real
from asktell.study.trial import Trial
from asktell.tables.pool import Pool

__all__ = [
    "Allowed",
    "AsktellError",
    "AsktellWarning",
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
    "Parameter",
    "Pool",
    "Prediction",
    "Real",
    "Result",
    "SpaceExhausted",
    "StorageError",
    "Strategy",
    "StrategyError",
    "Trial",
    "compare",
    "current_trial",
    "strategies",
]
