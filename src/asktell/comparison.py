"""Running several strategies through the same loop."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell import registry
from asktell.context import Strategy
from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.problems import Problem, as_problem
from asktell.space.constraints import Constraint
from asktell.values import Array, whole

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Strategies = Sequence[str | Strategy] | Mapping[str, str | Strategy]


@attrs.frozen(repr=False, eq=False)
class Comparison:
    """The outcome of `compare`.

    Attributes:
        problem: The problem's name.
        curves: By strategy, the best value so far (seeds x evaluations); NaN until a trial is feasible.
        seeds: The seed of each row of a curve.
        direction: `"minimize"` or `"maximize"`.
        optimum: The best possible value, if it is known.
    """

    problem: str
    curves: dict[str, Array]
    seeds: list[int]
    direction: str
    optimum: float | None

    def quartiles(self, label: str) -> Array:
        """The quartiles over seeds of one strategy's curve (3 x evaluations). Having nothing ranks last."""
        worst = 1e300 if self.direction == "minimize" else -1e300
        quartiles = np.quantile(np.nan_to_num(self.curves[label], nan=worst), [0.25, 0.5, 0.75], axis=0)
        return np.where(np.abs(quartiles) > 1e298, np.nan, quartiles)

    @property
    def summary(self) -> "pd.DataFrame":
        """By strategy, the quartiles of the final best value, and the median regret if the optimum is known."""
        import pandas as pd

        final = {label: self.quartiles(label)[[1, 0, 2], -1] for label in self.curves}
        table = pd.DataFrame.from_dict(final, "index", columns=["median", "lower quartile", "upper quartile"])
        if self.optimum is not None:
            table["median regret"] = (table["median"] - self.optimum) * (1 if self.direction == "minimize" else -1)
        return table.rename_axis("strategy")

    def plot(self, path: Any = None) -> "Figure":
        """The median best-so-far with quartile bands, saved to `path` if one is given."""
        from asktell.plots.results import bands

        figure = bands({label: self.quartiles(label) for label in self.curves}, self.optimum, len(self.seeds))
        figure.suptitle(self.problem, parse_math=False)
        if path is not None:
            figure.savefig(path, dpi=130)
        return figure

    def __repr__(self) -> str:
        return self.summary.reset_index().to_string(index=False, float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return self.summary.to_html(float_format="{:.4g}".format)


def _labelled(strategies: Strategies) -> dict[str, Strategy]:
    pairs: list[tuple[str, Any]] = []
    for item in [strategies] if isinstance(strategies, str | Mapping) else strategies:
        pairs += item.items() if isinstance(item, Mapping) else [(item if isinstance(item, str) else repr(item), item)]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InvalidValue("Give at least one strategy, each once. Label variants: {'bold': LCB(beta=4)}.")
    return {label: registry.resolve(strategy) for label, strategy in pairs}


def _curve(problem: Problem, optimizer: Optimizer, budget: int, first: Iterable[Mapping[str, Any]]) -> Array:
    optimizer.run(problem.f, budget, first=first, progress=False)
    sign = 1 if optimizer.objectives.popitem()[1] == "minimize" else -1
    curve, best = np.full(budget, np.nan), np.inf
    for i, trial in enumerate(optimizer.trials):
        if trial.feasible and trial.value is not None and sign * trial.value < best:
            best = sign * trial.value
            curve[i:] = problem.noiseless(**trial.params) if problem.noiseless else trial.value
    return curve


def compare(
    problem: Any,
    strategies: Strategies = ("lcb", "ei", "random"),
    *,
    budget: int = 22,
    seeds: int | Iterable[int] = 20,
    space: Any = None,
    direction: str | Mapping[str, str] | None = None,
    constraints: Sequence[Constraint] = (),
    optimum: float | None = None,
    first: Sequence[Mapping[str, Any]] | None = None,
    progress: bool = True,
) -> Comparison:
    """Runs each strategy on the same seeds, from the same starting points.

    Args:
        problem: `"branin"`, a BoTorch test function, or your own function of the parameters.
        strategies: Names, instances, or a dict of them by label.
        budget: Evaluations per run, starting points included.
        seeds: How many runs per strategy, or the seeds themselves.
        space: The space of your own function.
        direction: As for `Optimizer`, with one objective.
        constraints: As for `Optimizer`.
        optimum: The best possible value, so that regret can be shown.
        first: The starting points. By default (-3, 1) and (2, 10) on Branin, and otherwise two at random.
        progress: Show a progress bar.
    """
    from tqdm.auto import tqdm

    task, labelled = as_problem(problem, space), _labelled(strategies)
    budget = whole(budget, "budget", least=1)
    listed = list(seeds) if isinstance(seeds, Iterable) else list(range(whole(seeds, "seeds", least=1)))

    def optimizer(strategy: str | Strategy, seed: int) -> Optimizer:
        way = direction or task.direction
        return Optimizer(task.space, direction=way, strategy=strategy, constraints=constraints, seed=seed)

    (way, *others), *_ = [optimizer(strategy, 0).objectives.values() for strategy in labelled.values()]
    if others or not listed:
        raise InvalidValue("compare needs one objective and at least one seed.")
    curves: dict[str, list[Array]] = {label: [] for label in labelled}
    with tqdm(total=len(listed) * len(labelled), unit="run", disable=not progress) as bar:
        for seed in listed:
            starts = task.first if first is None else first
            if starts is None:
                starts = [trial.params for trial in optimizer("random", seed).ask(2)]
            for label, strategy in labelled.items():
                curves[label].append(_curve(task, optimizer(strategy, seed), budget, starts))
                bar.update()
    if optimum is None and way == task.direction:
        optimum = task.optimum
    return Comparison(task.name, {label: np.array(rows) for label, rows in curves.items()}, listed, way, optimum)
