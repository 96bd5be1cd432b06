"""Models on the border with BoTorch: the built-in one going out, and users' coming in."""
