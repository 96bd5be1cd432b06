"""The search spaces of scikit-learn and scikit-optimize as asktell's."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import attrs
import joblib
import numpy as np

from asktell import Integer, Parameter, Real
from asktell.errors import InvalidType, InvalidValue
from asktell.integrations.choices import index_parameter
from asktell.values import is_number

UNBOUNDED_TAIL = 1e-3  # the probability left out at each end of a distribution that has no bounds
BOUNDED_TAIL = 1e-6  # keeps off the bounds themselves, which `rvs` never draws: C=0 from uniform(0, 4)
MAX_LISTED = 10_000  # a wider discrete distribution is searched by quantile
DRAWS = 1000  # the sample that stands for an object with only `rvs`; it resolves 0.1% of the probability
BRANCH = "branch"  # the parameter that picks one of several dicts


@attrs.frozen
class Dimension:
    """How one argument of the estimator is searched.

    Attributes:
        parameter: What the optimizer varies.
        decode: Turns the parameter's value into the estimator's.
        listed: The estimator's values, where the parameter is an index into them.
    """

    parameter: Parameter
    decode: Callable[[Any], Any] = lambda value: value
    listed: Sequence[Any] | None = None

    def encode(self, values: Sequence[Any]) -> Sequence[Any]:
        """The parameter's values that stand for these of the estimator."""
        if self.listed is None:
            return values
        if unlisted := [value for value in values if value not in self.listed]:
            raise InvalidValue(f"when= names {unlisted[0]!r}, which is not in that parameter's list. Add it there.")
        return [self.listed.index(value) for value in values]


class SearchSpace:
    """Dicts of distributions as one conditional space, with a branch for each dict.

    Attributes:
        parameters: The space to give an `Optimizer`.
    """

    def __init__(self, branches: Sequence[Mapping[str, Any]], rng: np.random.RandomState) -> None:
        self.parameters: dict[str, Parameter] = {}
        self._arguments: dict[str, tuple[str, Dimension]] = {}
        if len(branches) == 1 and branches[0]:
            self._add_branch(branches[0], rng, prefix="", condition={})
            return
        self.parameters[BRANCH] = index_parameter(len(branches))
        for index, branch in enumerate(branches):
            self._add_branch(branch, rng, prefix=f"{index}: ", condition={BRANCH: [index]})

    def _add_branch(
        self, branch: Mapping[str, Any], rng: np.random.RandomState, prefix: str, condition: Mapping[str, Any]
    ) -> None:
        dimensions = {name: _dimension(name, given, rng) for name, given in branch.items()}
        for name, dimension in dimensions.items():
            when = dict(condition)
            for parent, values in dimension.parameter.when.items():
                when[prefix + parent] = dimensions[parent].encode(values) if parent in dimensions else values
            parameter: Any = dimension.parameter
            self.parameters[prefix + name] = attrs.evolve(parameter, when=when)
            self._arguments[prefix + name] = (name, dimension)

    def candidate(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters as arguments of the estimator's `set_params`."""
        return {
            name: dimension.decode(params[key]) for key, (name, dimension) in self._arguments.items() if key in params
        }


def _dimension(name: str, given: Any, rng: np.random.RandomState) -> Dimension:
    if isinstance(given, Parameter):
        return Dimension(given)
    if hasattr(given, "prior") and hasattr(given, "bounds"):
        return _from_scikit_optimize(given)
    if hasattr(given, "ppf") and hasattr(given, "support"):
        return _from_scipy(given)
    if hasattr(given, "rvs"):
        return _from_draws(given, rng)
    if _is_range(given):
        kind = Integer if all(isinstance(bound, Integral) for bound in given[:2]) else Real
        return Dimension(kind(given[0], given[1], log="log-uniform" in given))
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise InvalidType(
            f"Cannot search {name!r} over {given!r}. Give a list, a distribution with rvs, or a Real or Integer."
        )
    if not len(given):
        raise InvalidValue(f"The list for {name!r} is empty. Give it at least one value.")
    return _from_list(given)


def _is_range(given: Any) -> bool:
    """Whether this is scikit-optimize's `(low, high)`, perhaps with a prior and a logarithm's base after it."""
    if not isinstance(given, tuple) or len(given) < 2 or not all(map(is_number, given[:2])):
        return False
    return given[2:3] in ((), ("uniform",), ("log-uniform",))


def _from_list(values: Iterable[Any]) -> Dimension:
    """Numbers are sorted, so that neighbours are alike. A `range` is in order already, and may be vast."""
    listed = values if isinstance(values, range) else list(values)
    ordered = isinstance(listed, range) or all(map(is_number, listed))
    if ordered and isinstance(listed, list):
        listed.sort()
    return Dimension(index_parameter(len(listed), ordered), listed.__getitem__, listed)


def _from_scikit_optimize(given: Any) -> Dimension:
    if hasattr(given, "categories"):
        return _from_list(given.categories)
    kind = Integer if np.issubdtype(given.dtype, np.integer) else Real
    return Dimension(kind(given.low, given.high, log=given.prior == "log-uniform"))


def _from_scipy(distribution: Any) -> Dimension:
    """Only values that `rvs` could draw: a list of them if it is short, and otherwise the quantiles."""
    low, high = distribution.support()
    discrete = hasattr(distribution, "pmf")
    unfrozen = getattr(distribution, "dist", distribution)
    if hasattr(unfrozen, "pk"):  # rv_discrete(values=...). Going through ppf applies its `loc`.
        chances = unfrozen.pk[unfrozen.pk > 0]
        values = distribution.ppf(np.cumsum(chances) - chances / 2)
        return _from_list(values.astype(np.result_type(unfrozen.xk, low)).tolist())
    if discrete and high - low < MAX_LISTED:
        values = np.arange(int(low), int(high) + 1)
        return _from_list(values[distribution.pmf(values) > BOUNDED_TAIL].tolist())
    tail = BOUNDED_TAIL if math.isfinite(high - low) else UNBOUNDED_TAIL
    return Dimension(Real(tail, 1 - tail), partial(_quantile, distribution, int if discrete else float))


def _quantile(distribution: Any, kind: type, probability: float) -> Any:
    return kind(distribution.ppf(probability))


def _from_draws(distribution: Any, rng: np.random.RandomState) -> Dimension:
    """A sample stands in for the distribution. Sorted, it is the empirical quantile function."""
    draws = [distribution.rvs(random_state=rng) for _ in range(DRAWS)]
    return _from_list({joblib.hash(draw): draw for draw in draws}.values())
