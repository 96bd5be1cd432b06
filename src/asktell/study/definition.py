"""What a study optimizes: its space, objectives and constraints."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.context.observations import Source
from asktell.errors import InvalidType, InvalidValue, SpaceExhausted
from asktell.space.choice import Choice
from asktell.space.constraints import Allowed, AtMost, Constraint, Limit, Linear
from asktell.space.parameters import Integer, Real
from asktell.space.points import PointSet
from asktell.space.polytope import Polytope
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.space.sparsity import Sparsity
from asktell.study.directions import SIGNS, Target, Way, merit
from asktell.study.sources import StoredSource
from asktell.study.trial import Trial
from asktell.study.vocabulary import Vocabulary
from asktell.values import Array

type Direction = Way | Mapping[str, Way]
MAX_OBJECTIVES = 6
PROBES = 1000  # points at which rules are compared, which tells apart two that differ on 0.3% of the space


def _direction(direction: Direction) -> Direction:
    named = direction if isinstance(direction, Mapping) else {"value": direction}
    if not 1 <= len(named) <= MAX_OBJECTIVES:
        raise InvalidValue(f"A study needs 1 to {MAX_OBJECTIVES} objectives, not {len(named)}.")
    for name, way in named.items():
        is_known = isinstance(way, Target) or (isinstance(way, str) and way in SIGNS)
        if not isinstance(name, str) or not is_known:
            raise InvalidValue(
                "direction must be 'minimize', 'maximize', a Target or a dict of them, like "
                f"{{'yield': 'maximize', 'cost': 'minimize'}}, not {direction!r}."
            )
    return dict(direction) if isinstance(direction, Mapping) else direction


def _constraints(constraints: Iterable[Constraint] | Constraint) -> tuple[Constraint, ...]:
    listed = tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)
    for constraint in listed:
        if not isinstance(constraint, Constraint):
            raise InvalidType(f"A constraint must be a Linear, AtMost, Allowed or Limit, not {constraint!r}.")
    return listed


@attrs.frozen
class Ruling:
    """What is stored of the `Allowed` rules, which are code: their verdicts.

    Attributes:
        fingerprint: See `Definition.fingerprint`.
        forbidden: The ids of the trials that break a rule.
    """

    fingerprint: str | None
    forbidden: frozenset[int]


@attrs.frozen(slots=False, eq=False)
class Definition:
    """Everything that is said about a study before its first trial."""

    space: Space
    direction: Direction = attrs.field(converter=_direction)
    constraints: tuple[Constraint, ...] = attrs.field(converter=_constraints)
    seed: int
    strategy: dict[str, Any]  # see registry.describe
    rule_count: int  # of `Allowed` constraints, which are lost when a study is stored
    sources: tuple[StoredSource, ...] = ()
    vocabulary: Vocabulary = attrs.Factory(Vocabulary)

    @property
    def named(self) -> bool:
        """Whether the objectives have names, so that results are dicts."""
        return isinstance(self.direction, Mapping)

    @cached_property
    def objectives(self) -> dict[str, Way]:
        """The direction of each. An unnamed one is called "value"."""
        return dict(self.direction) if isinstance(self.direction, Mapping) else {"value": self.direction}

    def sign(self, outcome: str) -> float:
        """-1 for an outcome that is minimized, and 1 for any other."""
        return -1.0 if self.objectives.get(outcome) == "minimize" else 1.0

    @cached_property
    def targets(self) -> dict[str, float]:
        """The value aimed at, for each objective that has one."""
        return {name: way.value for name, way in self.objectives.items() if isinstance(way, Target)}

    @cached_property
    def has_target(self) -> Array:
        """A mask of those objectives."""
        return np.array([name in self.targets for name in self.objectives])

    def merits(self, values: Array) -> Array:
        """Results (... x objectives), with higher as better."""
        return np.stack([merit(way, values[..., i]) for i, way in enumerate(self.objectives.values())], -1)

    @cached_property
    def needs(self) -> list[str]:
        """What a strategy must list in `supports`."""
        needed = {"objectives": len(self.objectives) > 1, "limits": bool(self.limits)}
        return [feature for feature, is_needed in needed.items() if is_needed]

    @cached_property
    def limits(self) -> list[Limit]:
        """The constraints on outcomes."""
        return [constraint for constraint in self.constraints if isinstance(constraint, Limit)]

    @cached_property
    def bounds(self) -> list[tuple[str, int, float]]:
        """Each bound of each limit: its outcome, 1 if it is a lower bound or -1, and its value."""
        sides = ((limit.outcome, side, at) for limit in self.limits for side, at in ((1, limit.low), (-1, limit.high)))
        return [(outcome, side, at) for outcome, side, at in sides if at is not None]

    @cached_property
    def normalized_sources(self) -> list[Source]:
        """The sources as strategies see them."""
        return [source.normalized(self) for source in self.sources]

    @cached_property
    def linear(self) -> list[Linear]:
        """The linear constraints on parameters."""
        return [constraint for constraint in self.constraints if isinstance(constraint, Linear)]

    @cached_property
    def at_most(self) -> list[AtMost]:
        """The constraints on how many parameters are present."""
        return [constraint for constraint in self.constraints if isinstance(constraint, AtMost)]

    @cached_property
    def stored_constraints(self) -> list[Linear | AtMost | Limit]:
        """All that are not code."""
        return [constraint for constraint in self.constraints if isinstance(constraint, Linear | AtMost | Limit)]

    @cached_property
    def rules(self) -> list[Allowed]:
        """The `Allowed` constraints that are in hand."""
        return [constraint for constraint in self.constraints if isinstance(constraint, Allowed)]

    @cached_property
    def outcomes(self) -> list[str]:
        """What each result must hold: the objectives, then the other limited outcomes."""
        return list(dict.fromkeys([*self.objectives, *(limit.outcome for limit in self.limits)]))

    @cached_property
    def polytope(self) -> Polytope | None:
        """The points that meet the linear constraints, if there are any such constraints."""
        return Polytope(self.space, self.linear, self.sparsity) if self.linear else None

    @cached_property
    def sparsity(self) -> Sparsity | None:
        """The same for the `AtMost` constraints."""
        return Sparsity(self.space, self.at_most) if self.at_most else None

    def region(self, tried: Array, fixed: Mapping[str, Any]) -> Region:
        """Where the next points may lie."""
        whole = Region(self.space, self.polytope, self.sparsity, self.rules, {}, (PointSet(tried),), given={})
        return whole.holding(fixed) if fixed else whole

    def with_rules(self, rules: Iterable[Allowed]) -> Definition:
        """This definition with these rules in hand, in place of any that it has."""
        return attrs.evolve(self, constraints=[*self.stored_constraints, *rules])

    @cached_property
    def fingerprint(self) -> str | None:
        """A digest of the rules' verdicts at fixed points, by which another process knows them for its own."""
        if not self.rules:
            return None
        rng = np.random.default_rng(0)
        region = self.region(np.empty((0, self.space.dim)), {})
        if region.rows is None:
            probes = region.project(self.space.quantile(rng.random((PROBES, self.space.dim))))
        else:
            probes = region.rows[rng.permutation(len(region.rows))[:PROBES]]
        return hashlib.sha256(region.admits(probes).tobytes()).hexdigest()[:16]

    def objection(self, params: Mapping[str, Any]) -> str | None:
        """Why this point may not be evaluated, or None if it may."""
        space = self.space
        try:
            values, outside = space.accept(params)
            point = space.complete(values)
        except InvalidValue as error:
            return str(error)
        if outside:
            return f"{outside[0]}={values[outside[0]]!r} is outside {space.by_name[outside[0]]}, or off its grid."
        X = space.encode([point])
        if space.rows is not None and not space.row_index.holds(X)[0]:
            return "It is not a row of the pool."
        if self.region(X[:0], values).admits(X)[0]:
            return None
        broken = [linear.in_words() for linear in self.linear if not Polytope(space, [linear]).holds(X)[0]]
        broken += [at_most.in_words() for at_most in self.at_most if not at_most.met_by(point)]
        return f"A constraint rules it out: {broken[0]}." if broken else "A constraint or a when= rules it out."

    def spans(self, params: Mapping[str, Any]) -> bool:
        """Whether each value is within its bounds, on the grid or off it, or is among its choices."""
        for name, value in params.items():
            parameter = self.space.by_name[name]
            if isinstance(parameter, Choice) and value not in parameter.values:
                return False
            if isinstance(parameter, Real | Integer) and not parameter.low <= value <= parameter.high:
                return False
        return True

    def allows(self, trial: Trial) -> bool:
        """Whether the trial meets the `Allowed` rules. Without them in hand, its record decides."""
        if len(self.rules) == self.rule_count:
            # A rule need not cope with a point from outside today's space, and must not cost a result.
            with suppress(Exception):
                return all(rule.rule(dict(trial.params)) for rule in self.rules)
        return trial.allowed

    def is_measured(self, trial: Trial) -> bool:
        """Whether the trial has a value of every objective and limited outcome."""
        return None not in map(trial.outcomes.get, self.outcomes)

    def _broken(self, trial: Trial) -> list[Linear | AtMost | Limit]:
        if not self.constraints:
            return []
        measured = [limit for limit in self.limits if trial.outcomes.get(limit.outcome) is not None]
        return [
            *(self.polytope.broken_by(trial.params) if self.polytope else ()),
            *(at_most for at_most in self.at_most if not at_most.met_by(trial.params)),
            *(limit for limit in measured if not limit.met_by(trial.outcomes)),
        ]

    def violations(self, trial: Trial) -> list[str]:
        """In words, what keeps a complete trial from being feasible."""
        if trial.status != "complete" or trial.feasible:
            return []
        return [
            *(f"breaks {constraint.in_words()}" for constraint in self._broken(trial)),
            *([] if trial.allowed else ["breaks an Allowed rule"]),
            *(f"{name} not measured" for name in self.outcomes if trial.outcomes.get(name) is None),
        ]

    def judge(self, trial: Trial) -> Trial:
        """The trial with the `value`, `allowed` and `feasible` that follow from this definition."""
        allowed = not self.rule_count or self.allows(trial)
        complete = trial.status == "complete"
        value = trial.outcomes[self.outcomes[0]] if complete and len(self.objectives) == 1 else None
        feasible = complete and allowed and self.is_measured(trial) and not self._broken(trial)
        if (value, allowed, feasible) == (trial.value, trial.allowed, trial.feasible):
            return trial
        return attrs.evolve(trial, value=value, allowed=allowed, feasible=feasible)

    def check(self) -> None:
        """Refuses constraints, or a vocabulary, that cannot work."""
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
        self.vocabulary.check(self.space.names, self.outcomes)
        if not (self.polytope or self.sparsity or self.rules):
            return
        empty = InvalidValue("Found no point that meets all the constraints. Loosen them or widen the space.")
        centre = np.full(self.space.dim, 0.5)
        if self.polytope and self.polytope.solve(centre, {}, 0 * centre) is None:
            raise empty
        try:
            self.region(np.empty((0, self.space.dim)), {}).sample(1, np.random.default_rng(0))
        except SpaceExhausted:
            raise empty from None
