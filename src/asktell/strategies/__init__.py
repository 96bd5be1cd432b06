"""The built-in strategies. Importing them does not import torch; their first model does."""

from asktell.strategies.auto import Auto
from asktell.strategies.bayes import EI, LCB, Bayes
from asktell.strategies.sampling import Random, Sobol

__all__ = ["EI", "LCB", "Auto", "Bayes", "Random", "Sobol"]
