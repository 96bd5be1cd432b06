"""What `compare` returns."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.comparison.measures import bootstrap, log_saving, mean_difference
from asktell.errors import InvalidValue
from asktell.study.directions import SIGNS
from asktell.values import Array, finite

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

NOTHING_FOUND = 1e300  # the loss of a run without a feasible trial: last in rank, and finite so that it interpolates


@attrs.frozen(repr=False, eq=False)
class Comparison:
    """The outcome of `compare`.

    Attributes:
        problem: The problem's name.
        curves: By strategy, the best value so far (seeds x evaluations); NaN until a trial is feasible. Under
            noise, the true value of the trial that looks best. With several objectives, the hypervolume.
        seeds: The seed of each row of a curve.
        direction: Which way the curves improve: `"minimize"` or `"maximize"`.
        optimum: The best that a curve can reach, if it is known.
        reference: With several objectives, the point from which hypervolume is counted.
    """

    problem: str
    curves: dict[str, Array]
    seeds: list[int]
    direction: str
    optimum: float | None
    reference: dict[str, float] | None = None

    def _losses(self, label: str) -> Array:
        return np.nan_to_num(-SIGNS[self.direction] * self.curves[label], nan=NOTHING_FOUND)

    def quartiles(self, label: str) -> Array:
        """The quartiles over seeds of one strategy's curve (3 x evaluations). Having nothing ranks last."""
        losses = np.quantile(self._losses(label), [0.25, 0.5, 0.75], axis=0)
        values = -SIGNS[self.direction] * np.where(losses > NOTHING_FOUND / 8, np.nan, losses)
        return values if self.direction == "minimize" else values[::-1]

    def _regret(self, values: Any) -> Any:
        assert self.optimum is not None
        return np.maximum(SIGNS[self.direction] * (self.optimum - values), 0)  # a stated optimum may be rounded

    @property
    def summary(self) -> "pd.DataFrame":
        """By strategy, the quartiles of the final best value, and the median regret if the optimum is known."""
        import pandas as pd

        final = {label: self.quartiles(label)[[1, 0, 2], -1] for label in self.curves}
        table = pd.DataFrame.from_dict(final, "index", columns=["median", "lower quartile", "upper quartile"])
        if self.optimum is not None:
            table["median regret"] = self._regret(table["median"])
        return table.rename_axis("strategy")

    def differences(self, level: float = 0.9) -> "pd.DataFrame":
        """For each pair of strategies, how far the first is ahead of the second, with intervals.

        `lead` is the mean over seeds of how much better its final value is, with a paired t interval; NaN if some
        run found nothing feasible. `saving` is how many times fewer evaluations its median curve needs, with a
        bootstrap interval. A lead above 0 and a saving above 1 favour the first.
        """
        import pandas as pd

        if not 0 < finite(level, "level") < 1:
            raise InvalidValue(f"level must lie between 0 and 1, like 0.9, not {level}.")
        pairs = list(combinations(self.curves, 2))
        columns = [f"{name}{end}" for name in ("lead", "saving") for end in ("", " low", " high")]
        index = pd.MultiIndex.from_tuples(pairs, names=["strategy", "against"])
        return pd.DataFrame([self._difference(*pair, level) for pair in pairs], index, columns)

    def _difference(self, first: str, second: str, level: float) -> list[float]:
        final = [SIGNS[self.direction] * self.curves[label][:, -1] for label in (first, second)]
        ours = self._losses(first)
        theirs = self._losses(second)

        def saving(rows: list[Array]) -> float:
            return log_saving(np.median(ours[rows[0]], axis=0), np.median(theirs[rows[0]], axis=0))

        estimate, *interval = np.exp(bootstrap(saving, [len(self.seeds)], level)).tolist()
        if len(self.seeds) < 2:
            interval = [np.nan, np.nan]
        return [*mean_difference(final[0], final[1], level), estimate, *interval]

    def plot(self, path: Any = None) -> "Figure":
        """The median curves with quartile bands, as regret if the optimum is known. Saved to `path`, if given."""
        from asktell.plots.results import bands
        from asktell.plots.style import DPI

        measure = "best value so far" if self.reference is None else "hypervolume"
        quartiles = {label: self.quartiles(label) for label in self.curves}
        if self.optimum is not None:
            quartiles = {label: self._regret(values) for label, values in quartiles.items()}
            measure = f"regret of the {measure}"
        figure = bands(quartiles, measure, log=self.optimum is not None, seeds=len(self.seeds))
        figure.suptitle(self.problem, parse_math=False)
        if path is not None:
            figure.savefig(path, dpi=DPI)
        return figure

    def _tables(self) -> list["pd.DataFrame"]:
        has_pairs = len(self.curves) > 1 and len(self.seeds) > 1
        return [self.summary, self.differences()] if has_pairs else [self.summary]

    def __repr__(self) -> str:
        texts = (table.reset_index().to_string(index=False, float_format="{:.4g}".format) for table in self._tables())
        return "\n\n".join(texts)

    def _repr_html_(self) -> str:
        return "".join(table.to_html(float_format="{:.4g}".format) for table in self._tables())
