"""asktell's strategies as an Optuna sampler."""

from asktell.integrations.optuna.sampler import AsktellSampler

__all__ = ["AsktellSampler"]
