"""The model over two parameters, or over three parts of a mixture. What the constraints forbid is left blank."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.plots.style import GREY, ORANGE, panels, text
from asktell.plots.view import View
from asktell.space.constraints import Linear
from asktell.values import Array

SIDE_POINTS = 50  # along each side; the cost is its square
LEVELS = 20  # about as many shades as the eye tells apart
MIN_SMOOTH = 8  # with fewer values on a side, contours would suggest results between them
CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
CORNER_OFFSETS = [(0, -24), (0, -24), (0, 6)]  # of their labels, in points
ROUNDING = 1e-9  # a share or a unit value this far out of range is on its edge


def contour(optimizer: Optimizer, x: str | None = None, y: str | None = None, outcome: str | None = None) -> Figure:
    """The model over two parameters, by default the most important. Two parts of three in a mixture give a triangle."""
    view = View(optimizer, outcome)
    named = [view.space.column(name) for name in (x, y) if name is not None]
    columns = list(dict.fromkeys([*named, *view.leading(2)]))[:2]
    if len(columns) < 2 or view.space.sizes[columns].min() < 2:
        raise InvalidValue("A contour needs two parameters that vary. For one, use slices().")
    names = {view.space.names[column] for column in columns}
    for mixture in _mixtures(view):
        if names <= mixture.weights.keys() and len(mixture.weights) == 3:
            return _triangle(view, mixture)
    trial_id, anchor = view.anchor(columns)
    units = [view.sweep(column, SIDE_POINTS) for column in columns]
    X, allowed = view.varied(anchor, columns, np.stack(np.meshgrid(*units), -1).reshape(-1, 2))
    allowed = allowed.reshape(len(units[1]), -1)
    if allowed.sum(0).max() < 2 or allowed.sum(1).max() < 2:
        raise InvalidValue(f"The constraints do not let {' and '.join(sorted(names))} vary apart. Use slices().")
    mean = np.ma.array(view.model.predict(X).mean.reshape(allowed.shape), mask=~allowed)

    figure, (ax,) = panels(size=(6.4, 4.8))
    grid = [view.positions(column, unit) for column, unit in zip(columns, units, strict=True)]
    stepped = min(map(len, units)) < MIN_SMOOTH or view.space.categorical[columns].any()
    surface = ax.pcolormesh(*grid, mean) if stepped else ax.contourf(*grid, mean, LEVELS)
    shown = np.vstack([view.X[view.having(columns)], anchor])
    _mark_trials(ax, np.column_stack([view.positions(column, shown[:, column]) for column in columns]))
    for side, column in zip("xy", columns, strict=True):
        view.label(ax, side, column)
    figure.colorbar(surface, label=f"{text(view.name)}, modelled through trial {trial_id} (star)")
    return figure


def triangle(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """The model over a mixture's three parts; of more, over the largest three in the recommended trial."""
    view = View(optimizer, outcome)
    if not (mixtures := _mixtures(view)):
        raise InvalidValue("A triangle needs a mixture: a Linear of three or more parts, whose low equals its high.")
    return _triangle(view, mixtures[0])


def _mixtures(view: View) -> list[Linear]:
    return [total for total in view.equalities if len(total.weights) >= 3 and min(total.weights.values()) > 0]


def _mark_trials(ax: Any, points: Array) -> None:
    """The last is the anchor."""
    ax.plot(*points[:-1].T, "o", color="white", mec="black", ms=4, clip_on=False)
    ax.plot(*points[-1], "*", color=ORANGE, mec="black", ms=14, clip_on=False)


def _triangle(view: View, mixture: Linear) -> Figure:
    """Each corner has all that can be shared out of one part, and the least of the other two."""
    space = view.space
    trial_id, anchor = view.anchor()
    (params,) = space.decode(anchor[None])
    terms = {name: weight * params[name] for name, weight in mixture.weights.items() if name in params}
    usual = dict(zip(space.names, view.X.mean(0), strict=True))  # decides among those that the trial lacks
    parts = sorted(sorted(terms, key=lambda name: (terms[name], usual[name]))[-3:], key=space.column)
    columns = [space.column(name) for name in parts]
    weights = np.array([mixture.weights[name] for name in parts])
    least = np.array([space.by_name[name].bounds[0] for name in parts])
    spare = mixture.interval[0] - sum(term for name, term in terms.items() if name not in parts) - weights @ least
    if len(parts) < 3 or spare <= 0:
        raise InvalidValue(f"Trial {trial_id} leaves no three parts of the mixture to vary. Use slices().")
    reach = spare / weights

    shares = _lattice([space.by_name[name] for name in parts[:2]], reach)
    X = np.tile(anchor, (len(shares), 1))
    for column, numbers in zip(columns, (least + shares * reach).T, strict=True):
        X[:, column] = space.parameters[column].to_unit(numbers)
    is_inside = (np.abs(X - 0.5) <= 0.5 + ROUNDING).all(1)
    X = space.snap(X)
    allowed = is_inside & view.region.admits(X)
    mesh = Triangulation(*(shares @ CORNERS).T)
    sparsity = view.region.sparsity  # a cell may have more ingredients inside than at its corners
    is_sparse = sparsity.holds(X[mesh.triangles].mean(1)) if sparsity else True
    mesh.set_mask(~(allowed[mesh.triangles].all(1) & is_sparse))
    if not len(mesh.get_masked_triangles()):
        raise InvalidValue(f"The constraints do not let {', '.join(parts)} vary together. Use slices().")
    mean = view.model.predict(X).mean

    figure, (ax,) = panels(size=(6.4, 5.2))
    surface = ax.tricontourf(mesh, np.where(allowed, mean, mean[allowed].mean()), LEVELS)
    ax.fill(*CORNERS.T, fill=False, color=GREY)
    shown = np.vstack([view.X[view.having(columns)], anchor])
    tried = (space.from_unit(shown)[:, columns] - least) / reach
    in_plane = np.isclose(tried.sum(1), 1, atol=0.02)  # as near as a weighed mixture must be
    in_plane[-1] = True
    _mark_trials(ax, tried[in_plane] @ CORNERS)
    for name, most, corner, offset in zip(parts, least + reach, CORNERS, CORNER_OFFSETS, strict=True):
        ax.annotate(f"{text(name)} = {most:.3g}", corner, offset, textcoords="offset points", ha="center")
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.95))
    ax.set_axis_off()
    figure.colorbar(surface, label=f"{text(view.name)}, modelled through trial {trial_id} (star)")
    return figure


def _lattice(parameters: Sequence[Any], reach: Array) -> Array:
    """Shares of three parts (n x 3) that sum to 1, with the first two on those parameters' grids."""
    sides = []
    for parameter, span in zip(parameters, reach, strict=False):
        low, high = parameter.bounds
        numbers = low + np.linspace(0, span, SIDE_POINTS)
        sides.append(np.unique(np.where(numbers <= high, parameter.nearest(numbers), numbers) - low) / span)
    first, second = (side.ravel() for side in np.meshgrid(*sides))
    shares = np.column_stack([first, second, 1 - first - second])
    return np.unique(np.vstack([shares[shares[:, 2] > -ROUNDING].clip(0), np.eye(3)]), axis=0)
