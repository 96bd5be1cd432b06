"""The steps of `auto`."""

from functools import cache

import attrs
import numpy as np

from asktell.acquisition.presets import expected_improvement
from asktell.context import Context
from asktell.knobs import K
from asktell.search.batch import fill
from asktell.search.local import close_up
from asktell.search.models import Acceptance, fit_objectives, merit, modelled
from asktell.search.moves import Box
from asktell.search.seeker import Seeker
from asktell.surrogate.frame import Frame
from asktell.surrogate.isolation import isolated
from asktell.values import Array


def auto_batch(context: Context, n: int, device: str) -> Array:
    with isolated(0, len(context.X), device):
        frame, seen = Frame(context.space, device), modelled(context)
        acceptance = Acceptance.fit(seen, frame)

        @cache
        def wide() -> Seeker:
            model, scaled = fit_objectives(seen, frame, warped=seen.Y.shape[1] == 1)
            return Seeker(scaled, model, expected_improvement, acceptance, frame)

        @cache
        def close() -> Seeker:
            lengthscales = np.exp(context.memory["objective 0"]["theta"][: context.dim])
            near, local, box = close_up(seen, lengthscales, device, K.get('radius', 1.0), merit(seen))
            state = context.memory.setdefault("local 0", {})
            if K.get('lcold'): state.clear()
            if state: state['fitted'] = -1000
            model, scaled = fit_objectives(near, local, key="local", warped=K.get('lwarp', True))
            return Seeker(scaled, model, expected_improvement, acceptance, frame, box)

        def step(i):
            d = int(np.sum(~context.space.categorical & (context.space.sizes > 16)))
            ok = d and seen.Y.shape[1] == 1 and "objective 0" in context.memory and len(seen.X) >= K.get('lstart', 3) * min(d, 10) + 2 and seen.feasible.any()
            pattern = K.get('pattern', 'GL')
            return close() if ok and pattern[i % len(pattern)] == 'L' else wide()

        return fill(context, n, step)
