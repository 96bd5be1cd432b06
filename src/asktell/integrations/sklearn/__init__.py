"""Hyperparameter search for scikit-learn."""

from asktell.integrations.sklearn.search import AskTellSearchCV

__all__ = ["AskTellSearchCV"]
