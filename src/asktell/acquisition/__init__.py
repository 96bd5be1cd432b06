"""Acquisition functions. They are ordinary BoTorch ones, usable without the rest of asktell."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asktell.acquisition.botorch.functions import (
        LogExpectedImprovement,
        LogHypervolumeImprovement,
        LowerConfidenceBound,
    )

__all__ = ["LogExpectedImprovement", "LogHypervolumeImprovement", "LowerConfidenceBound"]


def __getattr__(name: str) -> Any:
    # The built-in strategies use this package too, and should not wait a second for BoTorch to be imported.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from asktell.acquisition.botorch import functions

    return getattr(functions, name)
