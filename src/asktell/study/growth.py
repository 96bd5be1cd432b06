"""Parameters and outcomes that a study has gained, and what they mean for the trials before."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import attrs

from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.values import FrozenDict


class Growth:
    """It follows from the journal's definitions, so no stored trial is rewritten.

    Attributes:
        earlier: By parameter, the latest `earlier` value that it has been given.
        outcomes: The objectives and limited outcomes that the first definition lacked.
    """

    def __init__(self) -> None:
        self.earlier: dict[str, Any] = {}
        self.outcomes: set[str] = set()
        self._superseded: dict[str, Any] = {}  # the `earlier` values that the latest definition has corrected
        self._predating: dict[str, set[int]] = {}  # by added parameter, the ids of the trials before it

    def record(self, old: Definition | None, new: Definition, ids: Iterable[int]) -> None:
        """Takes in a definition, which comes after the trials with these ids."""
        given = {name: parameter.earlier for name, parameter in new.space.by_name.items() if parameter.has_earlier}
        self._superseded = {name: value for name, value in self.earlier.items() if name in given}
        self.earlier |= given
        if old is not None:
            self.outcomes |= set(new.outcomes) - set(old.outcomes)
            self._predating |= {name: set(ids) for name in new.space.names if name not in old.space.by_name}

    def extended(self, trial: Trial, definition: Definition) -> Trial:
        """The trial with its `earlier` values, and with any new objective as not measured."""
        params = dict(trial.params)
        lacked = {name for name, ids in self._predating.items() if trial.id in ids} | set(trial.assumed)
        earlier = {name: _noted(trial, name, definition, self.earlier[name]) for name in lacked & self.earlier.keys()}
        for name in earlier.keys() & self._superseded.keys() & params.keys():
            if params[name] == self._superseded[name]:  # and not what the trial has since been corrected to
                params[name] = earlier[name]
        if earlier:
            trial = attrs.evolve(trial, params=FrozenDict(definition.space.with_earlier(params, earlier)))
        lacking = [name for name in definition.objectives if name not in trial.outcomes]
        if lacking and trial.status == "complete":
            trial = attrs.evolve(trial, outcomes=FrozenDict(trial.outcomes | dict.fromkeys(lacking)))
        return trial


def _noted(trial: Trial, name: str, definition: Definition, otherwise: Any) -> Any:
    """The parameter's value from a note of that name, as when a sheet had its column before the study did."""
    parameter = definition.space.by_name[name]
    for key, note in trial.notes.items():
        if key.strip().casefold() == name.casefold():
            with suppress(ValueError, TypeError):
                return parameter.accept(float(str(note).replace(",", ".")) if parameter.numeric else note, name)[0]
    return otherwise
