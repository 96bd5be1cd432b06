"""Running several strategies through the same loop, and measuring how they differ."""

from asktell.comparison.compare import compare
from asktell.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
