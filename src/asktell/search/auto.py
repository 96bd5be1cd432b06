"""The steps of `auto`: over the whole space, or close to the best point, as their record suggests."""

from collections.abc import Iterator
from functools import cache, partial

from asktell.acquisition.presets import expected_improvement
from asktell.context import Context
from asktell.search.acceptance import Acceptance
from asktell.search.batch import fill
from asktell.search.local import can_close_up, close_up
from asktell.search.models import fit_objectives, merit, modelled
from asktell.search.seeker import Seeker
from asktell.surrogate.frame import Frame
from asktell.surrogate.isolation import isolated
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array

PATIENCE = {"wide": 1, "close": 2}  # results without a new best, after which the other step takes over


def _favoured_step(context: Context) -> str:
    record = context.memory.setdefault("record", {"step": "wide", "misses": 0, "best": -1, "revision": -1})
    if record["revision"] != context.revision:
        best = int(context.ids[merit(context).argmax()])
        record.update(
            misses=record["misses"] + 1 if best == record["best"] else 0, best=best, revision=context.revision
        )
        if record["misses"] >= PATIENCE[record["step"]]:
            record.update(step="wide" if record["step"] == "close" else "close", misses=0)
    return record["step"]


def auto_batch(context: Context, n: int, device: str) -> Array:
    with isolated(len(context.X)):
        frame, seen = Frame(context.space, device), modelled(context)
        acceptance, acquisition = Acceptance.fit(seen, frame), partial(expected_improvement, augmented=True)
        assume = Assumptions(warped=seen.Y.shape[1] == 1, pessimism=1)
        favoured = _favoured_step(seen) if can_close_up(seen) else None

        @cache
        def wide() -> Seeker:
            model, scaled = fit_objectives(seen, frame, assume)
            return Seeker(scaled, model, acquisition, acceptance, frame)

        @cache
        def close() -> Seeker:
            near, local_frame, box = close_up(seen, device)
            model, scaled = fit_objectives(near, local_frame, assume, key="local")
            return Seeker(scaled, model, acquisition, acceptance, frame, box)

        def seekers(trial_id: int) -> Iterator[Seeker]:
            # While other points are being evaluated the record lags, so the steps simply alternate.
            alone = n == 1 and not len(context.pending)
            if favoured and (favoured == "close" if alone else trial_id % 2):
                yield close()
            yield wide()

        return fill(context, n, seekers)
