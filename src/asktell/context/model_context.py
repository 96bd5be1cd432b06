"""The context that the functions given to `Bayes` see."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from asktell.context import Context
from asktell.context.observations import Observations

if TYPE_CHECKING:
    from torch import Tensor


@attrs.frozen(eq=False)
class ModelContext(Context):
    """A `Context` whose `X` and `Y` are what the model has seen, with tensors under BoTorch's own names.

    `Y` is standardized. For an acquisition, pending and failed points follow, with the results expected of them.

    Attributes:
        device: Where the tensors are.
    """

    device: str

    @classmethod
    def of(cls, context: Context, seen: Observations, device: str) -> "ModelContext":
        """The context of a model that has seen these observations."""
        fields = attrs.asdict(context, recurse=False)
        fields["complete"] = seen
        fields["partial"] = seen.select(slice(0))
        fields["pending"] = context.pending[:0]
        fields["pending_ids"] = context.pending_ids[:0]
        return cls(**fields, device=device)

    def _tensor(self, array: Any) -> "Tensor":
        import torch

        return torch.tensor(array, dtype=torch.float64, device=self.device)

    @property
    def train_X(self) -> "Tensor":
        """`X` as a tensor: the `X_baseline` of noisy expected improvement."""
        return self._tensor(self.X)

    @property
    def train_Y(self) -> "Tensor":
        """`Y` as a tensor."""
        return self._tensor(self.Y)

    @property
    def train_Yvar(self) -> "Tensor | None":
        """The known noise variances of `Y`, or None unless every result has a `sem`."""
        return None if np.isnan(self.sem).any() else self._tensor(self.sem**2)

    @property
    def cat_dims(self) -> list[int]:
        """The columns that hold unordered choices."""
        return np.flatnonzero(self.space.categorical).tolist()

    @property
    def bounds(self) -> "Tensor":
        """The unit cube (2 x dim)."""
        return self._tensor([[0] * self.dim, [1] * self.dim])


def surrogate_keywords(make: Callable[..., Any], context: ModelContext | None) -> dict[str, Any]:
    """What a user's surrogate takes besides X and Y. Raises TypeError if it cannot be called so."""
    signature = inspect.signature(make, annotation_format=Format.FORWARDREF)  # annotations may not be importable
    keywords = {"context": context} if "context" in signature.parameters else {}
    signature.bind("X", "Y", **keywords)
    return keywords
