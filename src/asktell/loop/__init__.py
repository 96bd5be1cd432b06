"""The loop around a study: opening it, asking, and running evaluations."""
