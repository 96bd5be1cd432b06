"""Creating a study, or resuming one with whatever has been restated."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from asktell import registry
from asktell.context import Strategy
from asktell.definition import Definition, Direction
from asktell.errors import InvalidType, NoStudy
from asktell.space.constraints import Constraint
from asktell.space.parameters import Parameter
from asktell.space.pool import Pool
from asktell.space.space import Space
from asktell.storage import Location, connect, format
from asktell.study import Study
from asktell.values import whole


def open_study(
    location: Location | None,
    space: Mapping[str, Parameter] | Pool | None,
    direction: Direction | None,
    strategy: Strategy | None,
    constraints: Iterable[Constraint] | None,
    seed: int | None,
) -> Study:
    """Arguments that are None keep their stored values, or take their defaults in a new study."""
    if space is None and location is None:
        raise InvalidType("A new study needs a space, like {'x': Real(0, 1)}.")
    arguments = {
        "space": None if space is None else space.space if isinstance(space, Pool) else Space(space),
        "direction": direction,
        "constraints": tuple(constraints) if isinstance(constraints, Iterable) else constraints,
        "seed": None if seed is None else whole(seed, "seed"),
        "strategy": None if strategy is None else registry.describe(strategy),
    }
    given: dict[str, Any] = {name: value for name, value in arguments.items() if value is not None}

    def restated(stored: Definition | None) -> Definition:
        if stored is None:
            auto = registry.describe(registry.create("auto")) if strategy is None else {}
            defaults: dict[str, Any] = {
                "direction": "minimize",
                "constraints": (),
                "seed": secrets.randbits(32),
                "strategy": auto,
            }
            definition = Definition(**defaults | given, rule_count=0)
        else:
            definition = attrs.evolve(stored, **given)
            definition.check_continues(stored)
        if constraints is not None:
            definition = attrs.evolve(definition, rule_count=len(definition.rules))
        definition.check()
        if strategy is not None:
            registry.check_supports(strategy, definition)
        if location is not None:
            format.dump(definition)  # refuses choices that cannot be stored
        return definition

    # A new study is checked before its file is made, so that a refusal leaves nothing behind.
    fresh = None
    try:
        study = Study(connect(location, create=False))
    except NoStudy:
        if space is None:
            raise
        fresh = restated(None)
        study = Study(connect(location, create=True))
    with study.reading():
        if study.defined_at < 0 and space is None:
            raise NoStudy("The study was never set up. Create it again, with its space.")
    if given:
        with study.writing() as change:
            stored = study.definition if study.defined_at >= 0 else None
            definition = restated(stored) if stored else fresh or restated(None)
            if stored and _same(definition, stored):
                study.use(attrs.evolve(definition, space=stored.space, direction=stored.direction))
            else:
                change.entries.append(definition)
    return study


def _same(one: Definition, other: Definition) -> bool:
    """Whether only code and the order of names differ. repr tells the choice 1 from True."""

    def summary(d: Definition) -> str:
        parts = d.space.by_name, d.objectives, d.strategy.get("fields", {})
        ordered = [sorted(part.items()) for part in parts]
        return repr([ordered, d.linear, d.limits, d.rule_count, d.seed, d.strategy.get("name"), d.strategy.get("code")])

    if summary(one) != summary(other):
        return False
    if one.space.table is None or other.space.table is None:
        return one.space.table is other.space.table
    return one.space.names == other.space.names and np.array_equal(one.space.table, other.space.table)
