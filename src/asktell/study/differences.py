"""How two definitions of one study differ, in words."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from asktell.errors import InvalidValue, warn
from asktell.space.choice import Choice
from asktell.space.parameters import Parameter
from asktell.space.space import Space
from asktell.study.definition import Definition
from asktell.study.trial import Trial

RULES_DIFFER = "the Allowed rules admit other points than before"


def check_continues(old: Definition, new: Definition, trials: Collection[Trial]) -> None:
    """Refuses a change that would alter what the stored trials mean."""
    before = old.space.by_name
    after = new.space.by_name
    misfits = [f"parameter {name!r} was removed" for name in before if name not in after]
    misfits += [
        _was(f"parameter {name!r}", before[name], after[name])
        for name in before
        if name in after and not _alike(before[name], after[name])
    ]
    parents = {parent for parameter in after.values() for parent in parameter.when}
    misfits += [
        f"the earlier value of {name!r} decides which parameters the trials have, and was {before[name].earlier!r}"
        for name in parents & before.keys()
        if before[name].has_earlier and after[name].has_earlier and after[name].earlier != before[name].earlier
    ]
    if not old.objectives.items() <= new.objectives.items():
        misfits.append(_was("direction", old.direction, new.direction))
    if misfits:
        raise InvalidValue(
            f"This does not fit the stored study:{_listed(misfits)}\n"
            "Undo the change, or start a new study and bring the results over with tell_table."
        )
    if added := [name for name in after if name not in before]:
        _check_earlier(new.space, added, trials)


def _check_earlier(space: Space, added: list[str], trials: Collection[Trial]) -> None:
    """Refuses a new parameter whose value in some trial is not known."""
    earlier = {name: space.by_name[name].earlier for name in added if space.by_name[name].has_earlier}
    for trial in trials:
        needed = space.required(earlier | trial.params)
        if lacking := [name for name in added if name in needed and name not in earlier]:
            remedy = "Give it the value that it had in the trials so far, as earlier=... (in TOML, earlier = ...)."
            if space.table is not None:
                remedy = "A pool cannot gain a column. Start a new study, and give it this one as learn_from."
            raise InvalidValue(f"This does not fit the stored study: parameter {lacking[0]!r} was added. {remedy}")


def differences(old: Definition, new: Definition) -> list[str]:
    """All that differs but for the order of names and constraints, and the code of the rules."""
    found = list(_space_differences(old.space, new.space))
    before = old.stored_constraints
    after = new.stored_constraints
    found += [f"{constraint} was removed" for constraint in before if constraint not in after]
    found += [f"{constraint} was added" for constraint in after if constraint not in before]
    if old.rule_count != new.rule_count:
        found.append(_was("the number of Allowed rules", old.rule_count, new.rule_count))
    found += [f"it no longer learns from {source.name}" for source in old.sources if source not in new.sources]
    found += [f"it now learns from {source.name}" for source in new.sources if source not in old.sources]
    found += [f"the objective {name!r} was added" for name in new.objectives if name not in old.objectives]
    if old.vocabulary != new.vocabulary:
        found.append("the headers and marks of sheets have other meanings")
    if old.seed != new.seed:
        found.append(_was("the seed", old.seed, new.seed))
    if old.strategy != new.strategy:
        found.append(f"the strategy was {_strategy(old.strategy)} and is now {_strategy(new.strategy)}")
    return found


def announce(heading: str, changes: list[str]) -> None:
    """Warns of changes to a study's definition, if there are any."""
    if changes:
        warn(f"{heading}:{_listed(changes)}")


def _space_differences(old: Space, new: Space) -> Iterator[str]:
    for name, after in new.by_name.items():
        if (before := old.by_name.get(name)) is None:
            yield f"parameter {name!r} was added" + (
                f", at {after.earlier!r} in earlier trials" if after.has_earlier else ""
            )
            continue
        if after.has_earlier and repr(after.earlier) != repr(before.earlier):
            yield f"the earlier value of parameter {name!r} is now {after.earlier!r}"
        if repr(before) == repr(after):  # == would hold the choices 1 and True equal
            if isinstance(before, Choice) and isinstance(after, Choice) and not before.is_described_like(after):
                yield f"parameter {name!r} has other descriptors"
            continue
        if isinstance(before, Choice) and isinstance(after, Choice) and (gist := _choice_difference(before, after)):
            yield f"parameter {name!r} {gist}"
        else:
            yield _was(f"parameter {name!r}", before, after)
    if old.table is None and new.table is None:
        return
    if old.table is None or new.table is None:
        yield "the space is now a pool" if old.table is None else "the space is no longer a pool"
    elif old.dim != new.dim or not np.array_equal(old.table, new.table[:, [new.column(name) for name in old.names]]):
        yield f"the pool had {len(old.table):,} rows and now has other ones, {len(new.table):,} in all"


def _choice_difference(old: Choice, new: Choice) -> str:
    before = list(map(repr, old.values))
    after = list(map(repr, new.values))
    gained = ", ".join(value for value in after if value not in before)
    lost = ", ".join(value for value in before if value not in after)
    return " and ".join(f"{verb} {values:.200}" for verb, values in (("gained", gained), ("lost", lost)) if values)


def _alike(old: Parameter, new: Parameter) -> bool:
    # A condition may list more values, for new choices, but the stored trials must keep their parameters.
    return (old.numeric == new.numeric or type(old) is type(new)) and old.when.keys() == new.when.keys()


def _strategy(description: dict[str, Any]) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in description.get("fields", {}).items())
    return f"{description.get('name') or description['code']}({fields})"


def _was(what: str, old: object, new: object) -> str:
    return f"{what} was {old!r:.200} and is now {new!r:.200}"


def _listed(lines: list[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)
