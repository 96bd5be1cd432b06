"""The one way from a context to a batch, which every model-based strategy takes with a recipe of its own."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.acquisition.feasibility import FeasibilityModel
from asktell.acquisition.score import Acquisition
from asktell.context import Context
from asktell.context.observations import Observations
from asktell.search.maximize import is_clear
from asktell.search.moves import Box
from asktell.search.screening import checks, screened
from asktell.search.sequential import Beliefs, SequentialSearch
from asktell.search.trust_region import TrustRegion
from asktell.space.points import first_of_each
from asktell.surrogate.base import Surrogate
from asktell.surrogate.builtin import IndependentProcesses
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.isolation import isolated
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.outputs import NoWarp
from asktell.surrogate.training import TrainingSet, training_set
from asktell.surrogate.transfer import SourceMeans, source_means
from asktell.values import Array

MAX_SEARCHES = 128  # a larger batch takes several points from each search


@attrs.frozen
class Recipe:
    """A strategy's choices.

    Attributes:
        acquisition: What to maximize.
        assumptions: Those of the built-in surrogate.
        device: Where the models run.
        surrogate: The user's function that makes a BoTorch model, or None.
        maximize: False shows the surrogate and the acquisition results in which lower is better.
        for_user: Shows a user's functions what they expect: every objective, and of a target only the distance.
    """

    acquisition: Acquisition
    assumptions: Assumptions
    device: str
    surrogate: Callable[..., Any] | None = None
    maximize: bool = True
    for_user: bool = False


@contextmanager
def open_pipeline(context: Context, recipe: Recipe) -> Iterator[Pipeline]:
    """The pipeline of one ask, apart from the caller's global settings."""
    training = training_set(context, recipe.for_user)
    with isolated(len(training.observations)):
        yield Pipeline(context, training, recipe)


class Pipeline:
    """The models of one ask, each fitted when it is first needed.

    Attributes:
        observations: The results that they learn from.
    """

    def __init__(self, context: Context, training: TrainingSet, recipe: Recipe) -> None:
        self._context = context
        self._recipe = recipe
        self._inputs = InputTransform(context.space, recipe.device)
        self._training = screened(context, training, self._inputs)
        self.observations = self._training.observations
        self._fitter = Fitter(context.memory, context.revision)

    def _fit(
        self, name: str, observations: Observations, inputs: InputTransform, sources: Sequence[Any] = ()
    ) -> Surrogate:
        recipe = self._recipe
        if not recipe.maximize:
            observations = attrs.evolve(observations, Y=-observations.Y)
        if recipe.surrogate is not None:
            from asktell.surrogate.botorch.user import UserModel

            if model := UserModel.fit(recipe.surrogate, observations, self._context, recipe.device):
                return model
        assumptions = recipe.assumptions
        if observations.Y.shape[1] > 1:  # a warp would change which trade-offs add most to the hypervolume
            assumptions = attrs.evolve(assumptions, warp=NoWarp)
        return IndependentProcesses.fit(name, observations, inputs, assumptions, self._fitter, sources)

    @cached_property
    def surrogate(self) -> Surrogate:
        """The model of the whole space."""
        # The trust region does without sources, as the study's own results lie thick there.
        # Nor do their models fit results that have been negated, or turned into distances.
        is_as_sources = self._recipe.maximize and not (self._recipe.for_user and self._context.complete.sides.any())
        sources = self._sources("signed", self._training.objectives) if is_as_sources else []
        return self._fit("objective", self.observations, self._inputs, sources)

    def _sources(self, kind: str, columns: Iterable[int]) -> list[SourceMeans | None]:
        if not self._context.sources:
            return []
        return [source_means(self._context, kind, int(column), self._recipe.device) for column in columns]

    @cached_property
    def _feasibility(self) -> FeasibilityModel | None:
        sources = self._sources("margins", range(self.observations.margins.shape[1]))
        return FeasibilityModel.fit(self._training, self._inputs, self._fitter, sources)

    def _search(self, surrogate: Surrogate, observations: Observations, box: Box) -> SequentialSearch:
        beliefs = Beliefs(surrogate, self._feasibility, self._inputs, unbelieved=self._context.pending[:0])
        beliefs = beliefs.with_failed(self._training.failed)
        return SequentialSearch(beliefs, self._recipe.acquisition, box, observations.incumbents(), self._context.rng)

    @cached_property
    def _global_search(self) -> SequentialSearch:
        return self._search(self.surrogate, self.observations, Box.whole(self._context.dim))

    @cached_property
    def _local_search(self) -> SequentialSearch:
        space = self._context.space
        region = TrustRegion.around_best(self.observations, space)
        inputs = InputTransform(space, self._recipe.device, region.box.centre, region.basis)
        return self._search(self._fit("local", region.neighbours, inputs), region.neighbours, region.box)

    def batch(self, n: int, is_local: Callable[[int], bool] = lambda trial_id: False) -> Array:
        """`n` points, each chosen in view of those before it; in the trust region if `is_local` says so of its id."""
        context = self._context
        share = math.ceil(n / MAX_SEARCHES)
        doubted = self._training.doubted
        X = context.pending[:0] if doubted is None or not len(doubted) else checks(context, doubted[:n])
        while len(X) < n:
            now = context.with_pending(X) if len(X) else context
            ranked = self._local_search.next(now.region, now.pending) if is_local(now.next_id) else None
            if ranked is None or not is_clear(ranked[:1], now.pending)[0]:  # the trust region may be crowded
                ranked = self._global_search.next(now.region, now.pending)
            chosen = ranked[: min(share, n - len(X))]
            X = np.vstack([X, chosen[first_of_each(chosen)]])
        return X
