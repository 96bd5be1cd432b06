"""CMA-ES, from the cmaes library, as an asktell strategy.

The library's state is not JSON. So `context.memory` keeps the generations, which are replayed to rebuild it.
"""

import copy

import attrs
import numpy as np
from cmaes import CMA

import asktell


@attrs.frozen
class CMAES:
    """The covariance matrix adaptation evolution strategy."""

    sigma: float = 0.25

    def propose(self, context: asktell.Context, n: int) -> np.ndarray:
        generations = context.memory.setdefault("generations", [])  # each lists [id, point], best first
        proposed = context.memory.setdefault("proposed", [])  # [id, point] in no generation yet
        cma = self._replay(context, generations)

        # Y is rescaled at every ask, so only the order within a generation is kept.
        results = dict(zip(context.ids.tolist(), context.Y[:, 0], strict=True))
        results |= dict.fromkeys(context.failed_ids.tolist(), -np.inf)
        while len(done := [pair for pair in proposed if pair[0] in results]) >= cma.population_size:
            generations.append(sorted(done[: cma.population_size], key=lambda pair: -results[pair[0]]))
            proposed[:] = [pair for pair in proposed if pair not in generations[-1]]
            cma = self._replay(context, generations)

        cma.reseed_rng(int(context.rng.integers(2**32)))
        points = np.array([cma.ask() for _ in range(n)])
        proposed += [[context.next_id + i, point.tolist()] for i, point in enumerate(points)]
        return points[:, : context.dim]

    def _replay(self, context: asktell.Context, generations: list) -> CMA:
        dim = max(context.dim, 2)  # the library needs two
        fresh = CMA(np.full(dim, 0.5), self.sigma, bounds=np.tile([0.0, 1.0], (dim, 1)))
        cma, told = context.cache.pop("replayed", (fresh, 0))
        for generation in generations[told:]:
            cma.tell([(np.array(point), rank) for rank, (_, point) in enumerate(generation)])
        context.cache["replayed"] = cma, len(generations)
        # Sampling refreshes the library's decomposition in place, which a replay would not repeat.
        return copy.deepcopy(cma)
