"""Adapters for Optuna and scikit-learn. Each needs its extra."""
