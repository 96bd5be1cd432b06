"""Creating a study, or resuming one with whatever has been restated."""

import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import attrs

from asktell.context import Strategy
from asktell.errors import InvalidType, NoStudy, StorageError, warn
from asktell.loop.learning import listed, read_sources
from asktell.space.constraints import Allowed, Constraint
from asktell.space.parameters import Parameter
from asktell.space.space import Space
from asktell.strategies import registry
from asktell.study.definition import Definition, Direction
from asktell.study.differences import RULES_DIFFER, announce, check_continues, differences
from asktell.study.storage import Location, connect, format
from asktell.study.storage.base import Change
from asktell.study.study import Study
from asktell.study.vocabulary import Vocabulary
from asktell.tables.pool import Pool
from asktell.values import whole


class Rules(tuple[Allowed, ...]):
    """Constraints that replace a study's `Allowed` rules, and leave its other constraints alone."""


@attrs.frozen
class _Statement:
    """What the user has said of a study: some fields of its definition, and perhaps a strategy."""

    fields: dict[str, Any]
    strategy: Strategy | None
    stored: bool
    learn_from: list[Any] | None

    def create(self) -> Definition:
        """The definition of a new study."""
        defaults: dict[str, Any] = {"direction": "minimize", "constraints": (), "seed": secrets.randbits(32)}
        if self.strategy is None:
            defaults["strategy"] = registry.describe(registry.create("auto"))
        return self._checked(Definition(**defaults | self.fields, rule_count=0), None)

    def restate(self, study: Study) -> Definition:
        """The stored definition, changed where the user has spoken."""
        old = study.definition
        fields = dict(self.fields)
        if isinstance(rules := fields.get("constraints"), Rules):
            fields["constraints"] = old.with_rules(rules).constraints
        new = attrs.evolve(old, **fields)
        check_continues(old, new, study.trials.values())
        return self._checked(new, old)

    def _checked(self, definition: Definition, old: Definition | None) -> Definition:
        if "constraints" in self.fields:
            definition = attrs.evolve(definition, rule_count=len(definition.rules))
        definition.check()
        if self.learn_from is not None:
            definition = attrs.evolve(definition, sources=read_sources(self.learn_from, definition, old))
        if self.strategy is not None:
            registry.check_supports(self.strategy, definition.needs)
        if self.stored:
            format.dump(definition)  # refuses choices that cannot be stored
        return definition


def open_study(
    location: Location | None,
    space: Mapping[str, Parameter] | Pool | None,
    direction: Direction | None,
    strategy: Strategy | None,
    constraints: Iterable[Constraint] | None,
    seed: int | None,
    learn_from: Any,
    sheets: Any,
) -> Study:
    """Arguments that are None keep their stored values, or take their defaults in a new study."""
    if space is None and location is None:
        raise InvalidType("A new study needs a space, like {'x': Real(0, 1)}.")
    if isinstance(constraints, Iterable) and not isinstance(constraints, Rules):
        constraints = tuple(constraints)
    arguments = {
        "space": None if space is None else space.space if isinstance(space, Pool) else Space(space),
        "direction": direction,
        "constraints": constraints,
        "seed": None if seed is None else whole(seed, "seed"),
        "vocabulary": None if sheets is None else Vocabulary.of(sheets),
        "strategy": None if strategy is None else registry.describe(strategy),
    }
    given = {name: value for name, value in arguments.items() if value is not None}
    statement = _Statement(given, strategy, location is not None, None if learn_from is None else listed(learn_from))

    # A new study is checked before its file is made, so that a refusal leaves nothing behind.
    fresh = None
    try:
        study = Study(connect(location, create=False))
    except NoStudy:
        if space is None:
            raise
        fresh = statement.create()
        study = Study(connect(location, create=True))
    with study.reading():
        if study.defined_at < 0 and space is None:
            raise NoStudy("The study was never set up. Create it again, with its space.")
        if study.defined_at < 0 and _define(study, fresh or statement.create()):
            return study
        if given or learn_from is not None:
            _resume(study, statement)
    return study


def _define(study: Study, definition: Definition) -> bool:
    """Gives a study its first definition. False if another process has been quicker."""

    def decide(change: Change) -> bool:
        if study.defined_at < 0:
            change.entries.append(definition)
        return bool(change.entries)

    return study.write(decide)


def _resume(study: Study, statement: _Statement) -> None:
    """Takes the code that was handed back, and stores and announces whatever else has changed."""

    def decide(change: Change) -> list[str]:
        restated = statement.restate(study)
        if changes := _changes(study, restated):
            change.entries.append(restated)
        return changes

    restated = statement.restate(study)
    if _changes(study, restated) and (changes := study.write(decide)):
        announce("This changes the stored study, for all who use it", changes)
    elif restated.rules:
        study.hand_back(restated.rules)
    if not study.misjudged:
        return
    # The rules have changed too little to show in their fingerprint, or a trial was told where they were absent.
    warn(f"The Allowed rules change the verdict on the trials {sorted(study.misjudged)!s:.200}.")
    if study.fingerprinted:  # otherwise it may be of format 1, which opening must not migrate
        with suppress(StorageError):  # it may be read-only
            study.write(lambda change: change.entries.append(study.ruling(study.definition)))


def _changes(study: Study, restated: Definition) -> list[str]:
    stored = study.definition
    changes = differences(stored, restated)
    if study.fingerprinted and restated.rules and len(restated.rules) == stored.rule_count:
        earlier, fingerprint = study.fingerprinted
        with suppress(Exception):  # the rules need not cope with the points of an earlier space
            if earlier.with_rules(restated.rules).fingerprint != fingerprint:
                changes.append(RULES_DIFFER)
    return changes
