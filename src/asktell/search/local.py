"""A close-up of the neighbourhood of the best point."""

import numpy as np

from asktell.context import Context
from asktell.knobs import K
from asktell.search.models import merit
from asktell.search.moves import FEW_LEVELS, Box
from asktell.surrogate.frame import Frame
from asktell.values import Array


def close_up(context: Context, lengthscales: Array, device: str, radius: float, quality) -> tuple[Context, Frame, Box]:
    space = context.space
    centre = context.X[quality.argmax()]
    numeric = np.flatnonzero(~space.categorical)
    smooth = np.flatnonzero(~space.categorical & (space.sizes > FEW_LEVELS))
    d = len(smooth)
    D = context.X - centre
    apart = (D[:, space.categorical] != 0)
    D[:, space.categorical] = apart
    ls = lengthscales ** K.get('lspow', 1.0)
    D = D / ls
    count = min(len(D), max(int(K.get('near', 7) * d), K.get('nearmin',12)), 200)
    rotation = np.eye(d)
    distance = (D**2).sum(1)
    rest = distance - (D[:, smooth]**2).sum(1)
    for it in range(K.get('iters', 2)):
        near = np.argsort(distance, kind="stable")[:count]
        elite = near[np.argsort(-quality[near], kind="stable")][1 : 1 + max(int(count * K.get('elite', 0.5)), 2)]
        w = np.log(len(elite) + 0.5) - np.log(np.arange(1, len(elite) + 1))
        w = w / w.sum()
        E = D[elite][:, smooth]
        if K.get('cap'):
            r = np.linalg.norm(E, axis=1, keepdims=True) + 1e-300
            E = E * np.minimum(1, K['cap'] * np.median(r) / r)
        C = (E * w[:, None]).T @ E
        if d > K.get('rotmax', 12):
            C = np.eye(d) * np.trace(C) / d
        C += np.eye(d) * (np.trace(C) / d * K.get('ridge', 1e-3) + 1e-18)
        variances, rotation = np.linalg.eigh(C)
        distance = ((D[:, smooth] @ rotation) ** 2 / variances).sum(1) * variances.mean() + rest
    near = np.sort(near)
    sd = np.sqrt(variances)
    spread = np.sqrt(((D[near][:, smooth] @ rotation) ** 2).mean(0)) + sd * 0.1
    axes, basis = np.eye(space.dim), np.eye(space.dim)
    directions = rotation.T * ls[smooth]
    axes[np.ix_(smooth, smooth)] = 2 * radius * sd[:, None] * directions
    basis[np.ix_(smooth, smooth)] = np.linalg.inv(np.sqrt(12) * spread[:, None] * directions)
    middle = np.full(space.dim, 0.5)
    middle[smooth] = centre[smooth]
    return context.select(near), Frame(space, device, middle, basis[np.ix_(numeric, numeric)]), Box(middle, axes)
