"""Pictures of what the model has learnt. `outcome` defaults to the first objective."""

import numpy as np
from matplotlib.figure import Figure

from asktell.optimizer import Optimizer
from asktell.plots.style import AIM, BAND_OPACITY, BLUE, GREY, ORANGE, panels, text
from asktell.plots.view import MAX_LABELS, View

Z90 = 1.645  # 90% of a normal distribution lies within this many standard deviations
MAX_PANELS = 12  # four rows, which fill a page
SLICE_POINTS = 100  # enough for a curve to look smooth


def slices(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """The model along each parameter (the 12 most important) that can vary from the recommended trial."""
    view = View(optimizer, outcome)
    trial_id, anchor = view.anchor()
    columns = view.leading(MAX_PANELS) or [0]
    figure, axes = panels(len(columns), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        unit = view.sweep(column, SLICE_POINTS)
        X, allowed = view.varied(anchor, [column], unit[:, None])
        mean, _, _, sem = np.where(allowed, view.model.predict(X), np.nan)
        x = view.positions(column, unit)
        present = view.having([column])
        ax.plot(view.positions(column, view.X[present, column]), view.values[present], ".", color=GREY, alpha=0.6)
        if view.space.categorical[column]:
            ax.errorbar(x, mean, Z90 * sem, fmt="o", color=BLUE)
        else:
            ax.plot(x, mean, color=BLUE)
            ax.fill_between(x, mean - Z90 * sem, mean + Z90 * sem, color=BLUE, alpha=BAND_OPACITY, lw=0)
        ax.axvline(view.positions(column, anchor[[column]])[0], color=ORANGE, lw=1, ls=":")
        for aim in view.aims:
            ax.axhline(aim, **AIM)
        view.label(ax, "x", column)
    figure.supylabel(text(view.name), size="medium")
    title = f"Model through trial {trial_id} (dotted), with 90% band; all results in grey"
    figure.suptitle(title + ("\nIts other ingredients make up the total" if view.equalities else ""), size="medium")
    return figure


def importance(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each parameter's share of the model's variation over all that is allowed, interactions included."""
    view = View(optimizer, outcome)
    shares = view.shares
    order = np.argsort(shares)[-MAX_LABELS:]
    figure, (ax,) = panels(size=(6.4, 1.2 + 0.3 * len(order)))
    names = [text(view.space.names[column]) for column in order]
    bars = ax.barh(range(len(order)), shares[order], color=BLUE, tick_label=names)
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.set(xlabel=f"share of the variation in {text(view.name)}", xlim=(0, 1.05))
    return figure


def cross_validation(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each result against its prediction from all the others, with 90% intervals."""
    view = View(optimizer, outcome)
    mean, low, high, _ = view.model.left_out()
    figure, (ax,) = panels(size=(5.2, 4.8))
    ax.vlines(view.values, low, high, color=BLUE, lw=0.7, alpha=0.7)
    ax.plot(view.values, mean, "o", color=BLUE, ms=4, alpha=0.7)
    ax.axline((view.values[0],) * 2, slope=1, color=GREY, lw=1)
    covered = np.mean((low <= view.values) & (view.values <= high))
    ax.set(xlabel=f"{text(view.name)}, observed", ylabel="predicted from the other trials")
    ax.set_title(f"{covered:.0%} of the 90% intervals hold their result", size="medium")
    return figure
