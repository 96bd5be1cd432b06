"""How long a trial has taken, and how far it has come."""

from asktell.study.trial import Trial, now


def duration(trial: Trial) -> float | None:
    """Its seconds, so far if it is pending. None if they are unknown, or if it waits for a run to resume it."""
    if trial.status != "pending":
        end = trial.finished
    elif trial.claim and trial.claim.run is None:
        end = None
    else:
        end = now()
    if trial.started is None or end is None:
        return None
    return max(0.0, round((end - trial.started).total_seconds(), 3))  # two machines' clocks may differ


def latest_step(trial: Trial) -> float | None:
    """That of its last report, if it has any."""
    return trial.curve[-1][0] if trial.curve else None
