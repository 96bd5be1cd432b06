"""Keeping gross outliers out of an ask, and checking one that would be the best result."""

from typing import Any

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.observations import Observations
from asktell.surrogate.fitting import REFIT_GROWTH
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.outliers import Neighbourhoods
from asktell.surrogate.training import TrainingSet
from asktell.values import Array

RETRIAL_GROWTH = 1.5  # a result that a model has cleared is tested again once the results have grown by this factor
CHECK_DISTANCE = 0.002  # of a check from the result in doubt: the same for any purpose, yet no repeat


def screened(context: Context, training: TrainingSet, inputs: InputTransform) -> TrainingSet:
    """The training set less its outliers, which are remembered from ask to ask."""
    observations = training.observations
    record = context.memory.setdefault("outliers", {"ids": [], "cleared": {}, "checked": [], "revision": 0})
    if context.revision - record["revision"] >= REFIT_GROWTH * len(observations):
        record["ids"] = _review(record, observations, inputs, context.memory)
        record["revision"] = context.revision
    if not record["ids"]:
        return training
    is_outlier = np.isin(observations.ids, record["ids"])
    kept = attrs.evolve(training, observations=observations.select(~is_outlier))
    is_lucky = observations.merit() > observations.merit()[~is_outlier].max()
    unchecked = is_outlier & is_lucky & ~np.isin(observations.ids, record["checked"])
    record["checked"] += observations.ids[unchecked].tolist()
    return attrs.evolve(kept.with_attainable(), doubted=observations.X[unchecked])


def _review(record: dict[str, Any], observations: Observations, inputs: InputTransform, memory: Any) -> list[int]:
    """The ids of the outliers. Only one that newly stands out costs a model."""
    outliers: set[int] = set()
    for y, sem in zip(observations.signed.T, observations.sem.T, strict=True):
        measured = np.isfinite(y)
        ids = observations.ids[measured]
        neighbourhoods = Neighbourhoods(inputs, observations.X[measured], y[measured], sem[measured])
        rows = neighbourhoods.gross()
        gross = ids[rows].tolist()
        outliers |= set(gross) & set(record["ids"])
        due = [i for i in gross if i not in outliers and len(ids) >= RETRIAL_GROWTH * record["cleared"].get(str(i), 0)]
        if due:
            outliers |= {int(ids[outlier.row]) for outlier in neighbourhoods.confirm(rows)}
            record["cleared"] |= dict.fromkeys(map(str, gross), len(ids))
    if outliers != set(record["ids"]):
        memory.pop("fits", None)  # they were bent by a result that has now gone or come back
    return sorted(outliers)


def checks(context: Context, doubted: Array) -> Array:
    """A point beside each doubted one. Its result will bear that out, or not."""
    nudges = CHECK_DISTANCE * context.rng.standard_normal(doubted.shape) / np.sqrt(context.dim)
    return context.region.resolve(doubted + nudges, context.rng)
