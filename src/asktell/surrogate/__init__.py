"""The default model: a small dense Gaussian process."""
