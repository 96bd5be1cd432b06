"""From a model and an acquisition to the next points."""
