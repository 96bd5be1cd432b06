"""A study as a strategy sees it."""

from typing import Any

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.normalizer import Normalizer
from asktell.context.observations import Observations, folded
from asktell.study.history import Role
from asktell.study.imputation import imputed_finals
from asktell.study.ledger import Ledger


def current_normalizer(ledger: Ledger) -> Normalizer:
    """The normalizer of the results so far."""
    history = ledger.history
    history.refresh(ledger.trials)
    definition = ledger.definition
    sign = {name: definition.sign(name) for name in definition.outcomes}
    return Normalizer.fit(
        definition.space, sign, history.outcomes[history.ids(Role.COMPLETE, Role.PARTIAL)], definition.targets
    )


def _observations(ledger: Ledger, normalizer: Normalizer, role: Role) -> Observations:
    history = ledger.history
    ids = history.ids(role)
    names = ledger.definition.outcomes
    objectives = len(ledger.definition.objectives)
    values = history.outcomes[ids]
    if role == Role.STOPPED and len(ids):
        values[:, :objectives] = imputed_finals(ledger, ids.tolist())
    for column, name in enumerate(names):
        values[:, column] = normalizer.normalize(name, values[:, column])
    sem = history.sem[ids] / [normalizer.scale[name] for name in names]

    limited = []
    margins = []
    for name, side, bound in ledger.definition.bounds:
        column = names.index(name)
        margins.append(side * normalizer.sign[name] * (values[:, column] - normalizer.normalize(name, bound)))
        limited.append(column)

    Y, sides = folded(values[:, :objectives], ledger.definition.has_target)
    return Observations(
        X=history.X[ids],
        Y=Y,
        sem=sem[:, :objectives],
        margins=np.array(margins).reshape(len(limited), len(ids)).T,
        margin_sem=sem[:, limited],
        feasible=history.feasible[ids],
        ids=ids,
        sides=sides,
    )


def build_context(ledger: Ledger, fixed: dict[str, Any], memory: dict[str, Any], cache: dict[Any, Any]) -> Context:
    """A snapshot, which later tells leave alone."""
    normalizer = current_normalizer(ledger)
    history = ledger.history
    complete = _observations(ledger, normalizer, Role.COMPLETE)
    partial = complete.select(slice(0))
    for role in (Role.PARTIAL, Role.STOPPED):
        if len(history.ids(role)):
            partial = partial.append(_observations(ledger, normalizer, role))
    pending = history.ids(Role.PENDING)
    failed = history.ids(Role.FAILED)
    seed = ledger.definition.seed % 2**64
    return Context(
        complete=complete,
        partial=attrs.evolve(partial, feasible=np.zeros(len(partial), bool)),  # none of them is one to beat
        sources=ledger.definition.normalized_sources,
        pending=history.X[pending],
        pending_ids=pending,
        failed=history.X[failed],
        failed_ids=failed,
        next_id=ledger.next_id,
        revision=ledger.revision,
        region=ledger.definition.region(history.tried(), fixed),
        seed=seed,
        rng=np.random.default_rng([ledger.next_id, seed]),
        memory=memory,
        cache=cache,
    )
