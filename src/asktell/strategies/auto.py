"""The default strategy."""

import attrs

from asktell.context import Context
from asktell.strategies.bayes import usable_device
from asktell.strategies.design import design_then
from asktell.strategies.sampling import EVERYTHING
from asktell.values import Array


@attrs.frozen
class Auto:
    """Expected improvement on warped results, in turns over the whole space and near the best point."""

    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        return design_then(self._from_model, context, n, centre=True)

    def _from_model(self, context: Context, n: int) -> Array:
        from asktell.search.auto import auto_batch

        return auto_batch(context, n, self.device)
