"""The first points of a study with sources: those that together do best on all of them (Feurer et al., 2022)."""

import numpy as np
import torch

from asktell.context import Context
from asktell.context.observations import folded
from asktell.search.moves import Box, perturb
from asktell.surrogate.isolation import isolated
from asktell.surrogate.transfer import source_means
from asktell.values import Array

LEADERS = 5  # of each source's results, around which candidates are drawn
CANDIDATES = 512  # near those, and as many again anywhere
VIOLATION_COST = 3  # in scores of the objective, for each by which a source's limit is missed
CONSENSUS = 0.3  # the weight of a point's mean score, beside what it adds to each source's best so far
SPACING = 0.2  # from tried points, in the unit cube: a nearer one would teach little


def portfolio(context: Context, tried: Array, n: int, device: str) -> Array:
    """`n` admitted points."""
    region = context.region
    leaders = np.vstack([s.X[np.argsort(-np.nansum(s.Y, axis=1))[:LEADERS]] for s in context.sources])
    near = np.vstack([leaders, perturb(context.space, Box.whole(context.dim), leaders, CANDIDATES, context.rng)])
    near = region.project(near) if region.rows is None else np.vstack([region.nearest_rows(x, 1) for x in leaders])
    X = np.vstack([near[region.admits(near)], region.sample(max(CANDIDATES, n), context.rng, at_least=n)])
    scores = _scores(context, np.vstack([tried, X]), device)
    best = scores[: len(tried)].max(0, initial=-np.inf)
    scores = scores[len(tried) :]
    distances = np.linalg.norm(X[:, None] - tried, axis=2).min(1, initial=np.inf)
    chosen = []
    for _ in range(n):
        merit = np.maximum(scores, best).mean(1) + CONSENSUS * scores.mean(1)
        row = np.lexsort((merit, np.minimum(distances, SPACING)))[-1]
        chosen.append(row)
        best = np.maximum(best, scores[row])
        distances = np.minimum(distances, np.linalg.norm(X - X[row], axis=1))
    return X[chosen]


def _scores(context: Context, X: Array, device: str) -> Array:
    """A column for each source and objective, less a cost for the limits that the sources expect to be broken."""
    with isolated(0), torch.no_grad():
        points = torch.as_tensor(X, device=device)

        def predicted(kind: str, count: int) -> dict[int, Array]:
            models = [source_means(context, kind, column, device) for column in range(count)]
            return {column: model(points).numpy(force=True) for column, model in enumerate(models) if model}

        has_target = context.sources[0].sides[0] != 0
        signed = predicted("signed", len(has_target))
        objectives = [folded(scores, has_target[column])[0] for column, scores in signed.items()]
        bounds = predicted("margins", context.margins.shape[1])
        violations = [np.minimum(margins, 0).mean(1) for margins in bounds.values()]
    return (
        np.hstack(objectives or [np.zeros((len(X), 1))]) + VIOLATION_COST * sum(violations, np.zeros(len(X)))[:, None]
    )
