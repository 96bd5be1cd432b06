"""Values of parameters, as they are typed on the command line."""

from collections.abc import Sequence
from typing import Any

from asktell.errors import InvalidValue, unknown
from asktell.optimizer import Optimizer
from asktell.space.choice import Choice
from asktell.space.parameters import Parameter
from asktell.study.trial import Trial
from asktell.tables.formats.cells import fold, readings


def parameter_name(optimizer: Optimizer, typed: str) -> str:
    """The name that is spelt so, or so but for case and spaces."""
    names = optimizer.space.names
    matches = [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]
    if len(matches) != 1:
        raise unknown("parameter", typed, names)
    return matches[0]


def fixed_values(optimizer: Optimizer, settings: Sequence[str]) -> dict[str, Any]:
    """From texts like NAME=VALUE."""
    values = {}
    for setting in settings:
        typed, equals, text = setting.partition("=")
        if not equals:
            raise InvalidValue(f"--fixed takes NAME=VALUE, like temperature=90, not {setting!r}.")
        name = parameter_name(optimizer, typed)
        if name in values:
            raise InvalidValue(f"--fixed gives {name!r} twice. Give it one value, and ask again for the other.")
        values[name] = _value(optimizer.space.by_name[name], name, text)
    return values


def _value(parameter: Parameter, name: str, text: str) -> Any:
    for spell in (str, fold) if isinstance(parameter, Choice) else ():
        assert isinstance(parameter, Choice)
        if len(matches := [value for value in parameter.values if spell(value) == spell(text)]) == 1:
            return matches[0]
    numbers = sorted(set(readings(text).values()), key=abs)
    if len(numbers) > 1 and "," in text:
        raise InvalidValue(f"{name}={text} could be {numbers[0]:g} or {numbers[1]:g}. Write one of them.")
    return parameter.accept(numbers[0] if numbers else text, name)[0]


def trials_with(optimizer: Optimizer, ids: Sequence[int]) -> list[Trial]:
    """The trials with these ids, all of which must exist."""
    return [optimizer.revisions(trial_id)[-1] for trial_id in dict.fromkeys(ids)]
