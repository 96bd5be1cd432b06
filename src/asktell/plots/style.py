"""What the figures share."""

import io
import math
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

BLUE = "#1f6fb2"  # results and models
ORANGE = "#d9601a"  # the best; told from blue by the colour-blind too
GREY = "#9aa0a6"  # what is there for comparison
AIM: dict[str, Any] = {"color": "black", "lw": 0.8, "ls": "--"}  # a target, or a limit
BAND_OPACITY = 0.18  # points and other bands show through
DPI = 130  # of saved pictures: sharp on a screen, and small enough to embed
LOG_SPAN = 100  # on a linear axis, the small ones of results that span this factor all look like zero
MAX_LABEL = 40  # characters; a longer label squeezes its axes
MAX_COLUMNS = 3  # as many panels as fit across a page
PANEL_SIZE = (3.6, 3.0)  # inches, for each of several
# Matplotlib's own font has no Chinese, Japanese or Korean. These come with Linux, macOS and Windows.
CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("PingFang SC", "Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)


class _Figure(Figure):
    def draw(self, renderer: Any) -> None:
        """Gives each label that needs them the installed `CJK_FONTS` to fall back on."""
        installed = set(fontManager.get_font_names())
        families = [*rcParams["font.family"], *(name for name in CJK_FONTS if name in installed)]
        for label in self.findobj(Text):
            if not label.get_text().isascii():
                label.set_fontfamily(families)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:  # shows in a notebook without pyplot
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def text(value: Any) -> str:
    """Users' text as a label: short, and not taken for a formula."""
    shown = str(value)
    if len(shown) > MAX_LABEL:
        shown = shown[: MAX_LABEL - 1] + "\u2026"
    return shown.replace("$", r"\$")


def panels(count: int = 1, size: tuple[float, float] = (6.4, 4.2), **options: Any) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes, in rows. `size` is that of a lone one, in inches."""
    columns = 2 if count == 4 else min(count, MAX_COLUMNS)  # four make a square
    rows = math.ceil(count / columns)
    width, height = size if count == 1 else PANEL_SIZE
    figure = _Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    for ax in axes[:count]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes[:count]
