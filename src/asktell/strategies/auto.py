"""The default strategy: global and local steps, in turn as their record suggests."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs

from asktell.context import Context
from asktell.context.observations import Observations
from asktell.space.points import first_of_each
from asktell.space.space import Space
from asktell.strategies.design import design_then
from asktell.strategies.options import EVERYTHING, usable_device
from asktell.values import Array

PATIENCE = {"global": 1, "local": 2}  # results without a new best, after which the other step takes over
LOCAL_FROM = 5  # distinct results per parameter, plus two, before there is a neighbourhood to model
MAX_COUNTED = 10  # parameters, in that count: among more, local steps pay before the whole space is known


@attrs.frozen
class Auto:
    """Expected improvement on warped results, in turns over the whole space and in a trust region."""

    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return design_then(self._from_model, context, n, self.device, centre=True)

    def _from_model(self, context: Context, n: int) -> Array:
        # Imported here, so that opening a study and telling it results load no torch.
        from asktell.acquisition.builtin import expected_improvement
        from asktell.search.pipeline import Recipe, open_pipeline
        from asktell.surrogate.likelihood import Assumptions
        from asktell.surrogate.outputs import LogWarp

        assumptions = Assumptions(warp=LogWarp, pessimism=1)
        recipe = Recipe(partial(expected_improvement, augmented=True), assumptions, self.device)
        with open_pipeline(context, recipe) as pipeline:
            return pipeline.batch(n, local_steps(context, pipeline.observations, n))


def local_steps(context: Context, observations: Observations, n: int) -> Callable[[int], bool]:
    """Says of each id in this ask whether its point is sought in the trust region."""
    if not _has_neighbourhood(observations, context.space):
        return lambda trial_id: False
    best = int(observations.ids[observations.merit().argmax()])
    favoured = _favoured_step(context.memory, best, context.revision)
    if n == 1 and not len(context.pending):
        return lambda trial_id: favoured == "local"
    return lambda trial_id: trial_id % 2 == 1  # while points are being evaluated the record lags, so steps alternate


def _has_neighbourhood(observations: Observations, space: Space) -> bool:
    """It takes one objective, parameters that vary smoothly, and enough results."""
    varying = space.sizes > 1
    if observations.Y.shape[1] > 1 or (varying & space.coarse).any() or not observations.feasible.any():
        return False
    return first_of_each(observations.X).sum() >= LOCAL_FROM * min(varying.sum(), MAX_COUNTED) + 2


def _favoured_step(memory: dict[str, Any], best: int, revision: int) -> str:
    """The kind of step that is in turn, given the id of the best trial."""
    record = memory.setdefault("steps", {"step": "global", "misses": 0, "best": None, "revision": None})
    if record["revision"] != revision:
        record["misses"] = record["misses"] + 1 if best == record["best"] else 0
        record["best"] = best
        record["revision"] = revision
        if record["misses"] >= PATIENCE[record["step"]]:
            record["step"] = "global" if record["step"] == "local" else "local"
            record["misses"] = 0
    return record["step"]
