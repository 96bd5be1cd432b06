"""What the figures share."""

import io
import math
from typing import Any

from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f6fb2", "#d9601a", "#9aa0a6"


class _Figure(Figure):
    def _repr_png_(self) -> bytes:  # shows in a notebook without pyplot
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def text(value: Any) -> str:
    """Users' text as a label: short, and not taken for a formula."""
    shown = str(value)
    return (shown if len(shown) <= 40 else shown[:39] + "\u2026").replace("$", r"\$")


def panels(count: int = 1, size: tuple[float, float] = (6.4, 4.2), **options: Any) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes, in rows of at most three."""
    columns = 2 if count == 4 else min(count, 3)
    rows, (width, height) = math.ceil(count / columns), size if count == 1 else (3.6, 3.0)
    figure = _Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    for ax in axes[:count]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes[:count]
