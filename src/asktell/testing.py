"""The conformance suite for strategies."""

import copy
import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np

from asktell.context import Context, Strategy
from asktell.optimizer import Optimizer
from asktell.space.choice import Choice
from asktell.space.constraints import Limit, Linear
from asktell.space.parameters import Integer, Parameter, Real
from asktell.strategies import registry
from asktell.values import Array

PLANE: dict[str, Parameter] = {"x": Real(-1, 2), "y": Real(0.1, 10, log=True)}
MIXED = PLANE | {"n": Integer(1, 9), "c": Choice(["a", "b", None]), "z": Real(0, 1, when={"c": ["a"]})}
STEPS = 14  # of a campaign: enough to leave a starting design, and to go on after each upset
BATCH_SIZE = 3
BATCH_STEPS = range(1, STEPS, 4)  # single asks come between them
FAILING_STEP = 5  # these two ask for a batch, so other trials are still pending
DISCARDING_STEP = 9
REPEATING_STEP = 10  # tells a result, from elsewhere, at a point that is pending
ROUNDING = 1e-9  # by which a point may lie outside the unit cube


def _expect(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@attrs.frozen
class _Watched:
    """Checks each call of a strategy. With `forgetful`, each call is as if the study had just been reopened."""

    strategy: Strategy
    forgetful: bool
    supports = frozenset({"objectives", "limits"})

    def propose(self, context: Context, n: int) -> Array:
        strategy = self.strategy
        if self.forgetful:
            strategy = copy.deepcopy(strategy)
            context = attrs.evolve(context, cache={})
        global_state = pickle.dumps(np.random.get_state())
        X = strategy.propose(context, n)
        _expect(np.shape(X) == (n, context.dim), f"propose returned the shape {np.shape(X)}, not {n, context.dim}.")
        from_centre = np.abs(np.asarray(X) - 0.5)
        _expect(np.all(from_centre <= 0.5 + ROUNDING), "propose returned a point outside the unit cube.")
        _expect(global_state == pickle.dumps(np.random.get_state()), "Use context.rng, not np.random.")
        json.dumps(context.memory, default=lambda item: item.tolist())  # raises unless it can be stored
        return X


def _campaign(strategy: Strategy, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Single asks and batches, with results that come late, out of order, failed, discarded and from elsewhere."""
    options = {"direction": {"loss": "minimize"}, **options}
    optimizer = Optimizer(**options, strategy=strategy, seed=3)

    def result(params: Mapping[str, Any]) -> dict[str, float]:
        loss = (params["x"] - 0.3) ** 2 + params.get("n", 0) / 9
        cost = params["x"] + params.get("y", 0)
        return {"loss": loss, "cost": cost}

    late = []
    for step in range(STEPS):
        late += optimizer.ask(BATCH_SIZE if step in BATCH_STEPS else 1)
        if step == FAILING_STEP:
            optimizer.fail(late.pop())
        if step == DISCARDING_STEP:
            optimizer.discard(late.pop())
        if step == REPEATING_STEP:
            optimizer.tell(late[-1].params, result(late[-1].params))
        while len(late) > step % 2:  # every other step leaves one pending
            trial = late.pop()
            optimizer.tell(trial, result(trial.params))
    return [trial.params for trial in optimizer.trials]


@contextmanager
def _scenario(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AssertionError(f"With {name}: {type(error).__name__}: {error}") from error


def check_strategy(strategy: str | Strategy) -> None:
    """Raises an AssertionError that names the first rule of the protocol that a strategy breaks.

    It must return `n x dim` points in the unit cube whatever the history; draw randomness from the context
    alone; and keep its state in `context.memory`, as JSON, so that a reopened study goes on the same way.
    """
    instance = registry.resolve(strategy)
    scenarios: dict[str, dict[str, Any]] = {
        "two real parameters": {"space": PLANE},
        "one parameter": {"space": {"x": PLANE["x"]}},
        "a mixed, conditional, constrained space": {"space": MIXED, "constraints": [Linear({"x": 1, "n": 1}, high=8)]},
    }
    supports = getattr(instance, "supports", ())
    _expect(set(supports) <= _Watched.supports, f"supports may hold {set(_Watched.supports)}, not {supports!r}.")
    if "objectives" in supports:
        scenarios["two objectives"] = {"space": PLANE, "direction": {"loss": "minimize", "cost": "maximize"}}
    if "limits" in supports:
        scenarios["a limit"] = {"space": PLANE, "constraints": [Limit("cost", high=1)]}
    for name, options in scenarios.items():
        with _scenario(name):
            reopened = _campaign(_Watched(instance, forgetful=True), options)
            unbroken = _campaign(_Watched(instance, forgetful=False), options)
            _expect(
                reopened == unbroken,
                "A reopened study got other points. Keep state in context.memory, not in the strategy or its "
                "cache, and draw randomness from context.rng.",
            )
