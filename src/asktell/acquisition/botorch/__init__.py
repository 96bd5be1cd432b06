"""Acquisition functions on the border with BoTorch: ours going out, and users' coming in."""
