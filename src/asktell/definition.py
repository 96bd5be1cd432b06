"""What a study optimizes: its space, objectives and constraints."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.errors import InvalidType, InvalidValue, SpaceExhausted
from asktell.space.constraints import Allowed, Constraint, Limit, Linear
from asktell.space.parameters import Parameter
from asktell.space.points import PointSet
from asktell.space.polytope import Polytope
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.trial import Trial
from asktell.values import Array

Direction = str | Mapping[str, str]
MAX_OBJECTIVES = 6
SIGNS = {"minimize": -1.0, "maximize": 1.0}


def _direction(direction: Direction) -> Direction:
    named = direction if isinstance(direction, Mapping) else {"value": direction}
    if not 1 <= len(named) <= MAX_OBJECTIVES:
        raise InvalidValue(f"A study needs 1 to {MAX_OBJECTIVES} objectives, not {len(named)}.")
    for name, way in named.items():
        if not isinstance(name, str) or not isinstance(way, str) or way not in SIGNS:
            raise InvalidValue(
                "direction must be 'minimize', 'maximize' or a dict of them, like "
                f"{{'yield': 'maximize', 'cost': 'minimize'}}, not {direction!r}."
            )
    return dict(direction) if isinstance(direction, Mapping) else direction


def _constraints(constraints: Iterable[Constraint] | Constraint) -> tuple[Constraint, ...]:
    listed = tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)
    for constraint in listed:
        if not isinstance(constraint, Constraint):
            raise InvalidType(f"A constraint must be a Linear, Allowed or Limit, not {constraint!r}.")
    return listed


@attrs.frozen(slots=False, eq=False)
class Definition:
    """Everything that is said about a study before its first trial."""

    space: Space
    direction: Direction = attrs.field(converter=_direction)
    constraints: tuple[Constraint, ...] = attrs.field(converter=_constraints)
    seed: int
    strategy: dict[str, Any]  # see registry.describe
    rule_count: int  # of `Allowed` constraints, which are lost when a study is stored

    @property
    def named(self) -> bool:
        return not isinstance(self.direction, str)

    @cached_property
    def objectives(self) -> dict[str, str]:
        return {"value": self.direction} if isinstance(self.direction, str) else dict(self.direction)

    @cached_property
    def limits(self) -> list[Limit]:
        return [constraint for constraint in self.constraints if isinstance(constraint, Limit)]

    @cached_property
    def linear(self) -> list[Linear]:
        return [constraint for constraint in self.constraints if isinstance(constraint, Linear)]

    @cached_property
    def rules(self) -> list[Allowed]:
        return [constraint for constraint in self.constraints if isinstance(constraint, Allowed)]

    @cached_property
    def outcomes(self) -> list[str]:
        """What each result must hold: the objectives, then the other limited outcomes."""
        return list(dict.fromkeys([*self.objectives, *(limit.outcome for limit in self.limits)]))

    @cached_property
    def polytope(self) -> Polytope | None:
        return Polytope(self.space, self.linear) if self.linear else None

    def region(self, tried: Array, fixed: Mapping[str, Any]) -> Region:
        held = {self.space.column(name): self.space.unit(name, value) for name, value in fixed.items()}
        return Region(self.space, self.polytope, self.rules, held, (PointSet(tried),), given=fixed)

    def judge(self, trial: Trial) -> Trial:
        """The trial with the `value` and `feasible` that follow from its outcomes."""
        complete = trial.status == "complete"
        value = trial.outcomes[self.outcomes[0]] if complete and len(self.objectives) == 1 else None
        feasible = (
            complete
            and (trial.allowed or not self.rule_count)
            and all(limit.met_by(trial.outcomes) for limit in self.limits)
            and (self.polytope is None or self.polytope.met_by(trial.params))
        )
        same = (value, feasible) == (trial.value, trial.feasible)
        return trial if same else attrs.evolve(trial, value=value, feasible=feasible)

    def check(self) -> None:
        """Refuses constraints that cannot work."""
        for limit in self.limits:
            if not isinstance(limit.outcome, str):
                raise InvalidType(f"Limit takes the name of an outcome, not {limit.outcome!r}.")
            if not self.named and limit.outcome != "value":
                raise InvalidValue(
                    f"A Limit on {limit.outcome!r} needs results told as dicts, so name the objective too: "
                    f"direction={{'loss': {self.direction!r}}}."
                )
            others = [other.interval for other in self.limits if other.outcome == limit.outcome]
            if max(low for low, _ in others) > min(high for _, high in others):
                raise InvalidValue(f"The limits on {limit.outcome!r} contradict each other. Loosen one.")
        if not (self.polytope or self.rules):
            return
        empty = InvalidValue("Found no point that meets all the constraints. Loosen them or widen the space.")
        centre = np.full(self.space.dim, 0.5)
        if self.polytope and self.polytope.solve(centre, {}, 0 * centre) is None:
            raise empty
        try:
            self.region(np.empty((0, self.space.dim)), {}).sample(1, np.random.default_rng(0))
        except SpaceExhausted:
            raise empty from None

    def check_continues(self, stored: "Definition") -> None:
        """Refuses a change that would alter what the stored trials mean."""
        old, new = stored.space.by_name, self.space.by_name
        differences = [f"parameter {name!r} was removed" for name in old if name not in new]
        differences += [f"parameter {name!r} was added" for name in new if name not in old]
        differences += [
            f"parameter {name!r} was {old[name]!r:.200} and is now {new[name]!r:.200}"
            for name in old
            if name in new and not _alike(old[name], new[name])
        ]
        if self.objectives != stored.objectives:
            differences.append(f"direction was {stored.direction!r} and is now {self.direction!r}")
        if differences:
            raise InvalidValue(
                "This does not fit the stored study:\n  "
                + "\n  ".join(differences)
                + "\nUndo the change, or start a new study and bring the results over with tell_table."
            )


def _alike(old: Parameter, new: Parameter) -> bool:
    # A condition may list more values, for new choices, but the stored trials must keep their parameters.
    return (old.numeric == new.numeric or type(old) is type(new)) and old.when.keys() == new.when.keys()
