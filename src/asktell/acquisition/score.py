"""What the search maximizes."""

from collections.abc import Callable
from typing import Any

import attrs
from torch import Tensor

from asktell.values import Array


@attrs.frozen(eq=False)
class Score:
    """An acquisition function, ready to be maximized.

    Attributes:
        function: m x dim -> m
        is_log: Whether it is the log of a gain.
        hints: Points (k x dim) that are known to score well, or None.
    """

    function: Callable[[Tensor], Tensor]
    is_log: bool
    hints: Array | None = None


# Given a surrogate, and the pending points that it could not believe (p x dim).
type Acquisition = Callable[[Any, Array], Score]
