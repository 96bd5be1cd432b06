"""Observations in, a model out.

The built-in model is a Gaussian process per outcome, made of an input transform, kernel terms and an output
transform. It needs torch alone; `botorch/` presents it to BoTorch, and takes in users' models.
"""
