"""One evaluation, asked for or told."""

from datetime import UTC, datetime
from typing import Any, Literal

import attrs

from asktell.values import FrozenDict

type Status = Literal["pending", "complete", "stopped", "failed", "discarded"]
NOTHING = FrozenDict()


@attrs.frozen
class Claim:
    """A `run`'s hold on a trial, by which another run can take it over.

    Attributes:
        run: The number of the run that evaluates it, or None while it waits for one.
        in_process: Whether it is evaluated in the run's own process, and so could be what kills that run.
        deaths: How many processes have died while they evaluated it.
    """

    run: int | None
    in_process: bool = False
    deaths: int = 0


@attrs.frozen
class Trial:
    """An immutable record of one evaluation.

    Attributes:
        id: Its number within the study, from 0.
        params: The parameter values. Inactive conditional parameters are absent.
        status: `"pending"`, `"complete"`, `"stopped"`, `"failed"` or `"discarded"`.
        value: The result, for a complete trial with a single objective; otherwise None.
        outcomes: All that was told, by name; of a stopped trial, its last report. An unnamed objective is
            called `"value"`.
        feasible: Whether it is complete and meets the constraints.
        notes: The user's own JSON data.
        sem: The known standard errors, by outcome.
        reason: Why it failed, or was stopped or discarded.
        curve: The `(step, result)` pairs that it has reported.
        started: When it was asked for, or last taken up by a `run`; None if that is not known.
        finished: When it was told, failed, stopped or discarded.
    """

    id: int
    params: dict[str, Any] = attrs.field(hash=False)
    status: Status = "pending"
    value: float | Any = None  # not `| None`, which would make type checkers reject `best.value < 1`
    outcomes: dict[str, Any] = attrs.field(default=NOTHING, hash=False)
    feasible: bool = False
    notes: dict[str, Any] = attrs.field(default=NOTHING, hash=False)
    sem: dict[str, float] = attrs.field(default=NOTHING, hash=False, repr=False)
    reason: str = ""
    curve: tuple[tuple[float, Any], ...] = attrs.field(default=(), hash=False, repr=False)
    started: datetime | None = attrs.field(default=None, repr=False, eq=False)
    finished: datetime | None = attrs.field(default=None, repr=False, eq=False)
    # None unless a `run` asked for it.
    claim: Claim | None = attrs.field(default=None, repr=False, eq=False)
    # Whether it meets the `Allowed` rules. They are code, so a process without them goes by this record.
    allowed: bool = attrs.field(default=True, repr=False, eq=False)
    # Whether it was told as a dict or a row without an id, rather than asked.
    imported: bool = attrs.field(default=False, repr=False, eq=False)
    # The parameters that its sheet had no column for, and that were given their `earlier` values.
    assumed: tuple[str, ...] = attrs.field(default=(), repr=False, eq=False)


def now() -> datetime:
    """The time, as trials record it."""
    return datetime.now(UTC)
