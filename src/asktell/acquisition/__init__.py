"""Acquisition functions. They are ordinary BoTorch ones, usable without the rest of asktell."""

from asktell.acquisition.ei import LogExpectedImprovement
from asktell.acquisition.hypervolume import LogHypervolumeImprovement
from asktell.acquisition.lcb import LowerConfidenceBound

__all__ = ["LogExpectedImprovement", "LogHypervolumeImprovement", "LowerConfidenceBound"]
