"""The covariance, as a sum of terms that each bring their own hyperparameters, prior and derivatives.

Symbols: F (n x features) and G (m x features) are transformed inputs, K is a covariance matrix, W is the inverse
of the training points' K with their noise, and alpha = W (z - mean).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.prior import LogNormal, Prior
from asktell.values import Array

# The gradients of some scalar by k(F, G) (n x m) and by k(f, f) (n) -> its gradient by F.
type Pullback = Callable[[Tensor, Tensor], Tensor]
type Function = Callable[[Tensor], Tensor]


class Derivatives(NamedTuple):
    """What the marginal likelihood needs of dK, the derivative by each of k log hyperparameters."""

    products: Array  # dK alpha (n x k)
    traces: Array  # tr(W dK) (k)


# W, alpha -> the derivatives. They are NumPy's, whose calls cost a third of torch's on the small matrices of a fit.
type Differentiator = Callable[[Array, Array], Derivatives]


class Term(ABC):
    """One term of the covariance, at given values of its hyperparameters."""

    @abstractmethod
    def __init__(self, inputs: InputTransform, values: Array) -> None: ...

    @staticmethod
    @abstractmethod
    def prior(inputs: InputTransform) -> Prior:
        """The prior of the logs of `values`."""

    @abstractmethod
    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        """k(F, G), as a new tensor. Batch dimensions are allowed if the pullback is not used."""

    @abstractmethod
    def diagonal(self, F: Tensor) -> Tensor | float:
        """k(f, f) for each row."""

    @abstractmethod
    def gram(self, F: Tensor) -> tuple[Tensor, Differentiator]:
        """k(F, F) as a new tensor, and the map from W and alpha to the derivatives."""

    @abstractmethod
    def draw(self, count: int) -> Function:
        """Random functions with this covariance (... x features -> ... x count), from torch's generator."""


class Stationary(Term):
    """amplitude * c(r), where r is the distance in lengthscales. Its values are a lengthscale per column, and the
    amplitude.
    """

    AMPLITUDE = LogNormal(0, 2, -9, 12)  # about the variance of the results, which are standardized
    LENGTHSCALE_BOUNDS = (-7, 7)  # of the log: from a thousandth of the range to a parameter that does nothing
    FREQUENCIES = 1024  # in a random function; its covariance is then right to about 3%
    STRETCH: float  # r^2 = STRETCH * sum((difference / lengthscale)^2)

    def __init__(self, inputs: InputTransform, values: Array) -> None:
        self._inputs = inputs
        self.scale = inputs.tensor(math.sqrt(self.STRETCH) / values[inputs.column])
        self.amplitude = float(values[-1])

    @staticmethod
    def prior(inputs: InputTransform) -> Prior:
        # A log lengthscale is the sum of two normal parts: one of its own, and one of variance 1 that all share,
        # since a few results cannot tell which parameters matter. Coarse columns say little about theirs, and
        # are held near a long one, so that their levels inform each other.
        dim = inputs.dim
        shared = np.where(inputs.coarse, 0.3, 1)
        own_variance = min(max(dim / 40, 0.25), 2.5)  # among many parameters, some are likely to be idle
        typical = 0.5 * math.log(dim) - 1  # distances in the cube grow as sqrt(dim)
        mean = typical + np.where(inputs.coarse, 0.7, 0)
        # The inverse of own_variance * I + shared shared^T, by Sherman and Morrison.
        precision = (np.eye(dim) - np.outer(shared, shared) / (own_variance + shared @ shared)) / own_variance
        lengthscales = Prior(mean, precision, np.tile(Stationary.LENGTHSCALE_BOUNDS, (dim, 1)))
        return Prior.joined([lengthscales, Prior.independent(Stationary.AMPLITUDE)])

    @abstractmethod
    def correlation(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        """c and its slope -6 dc/d(r^2), given r^2."""

    @abstractmethod
    def frequency_scales(self, count: int) -> Tensor:
        """Factors that turn standard normal vectors into draws from the spectral density of c."""

    def between(self, A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
        """`correlation` for the rows of features that have been multiplied by `scale`."""
        squares = (A * A).sum(-1)
        lengths = squares.unsqueeze(-1) + (squares if B is A else (B * B).sum(-1)).unsqueeze(-2)
        return self.correlation(lengths.add_(A @ B.mT, alpha=-2))

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        A = F * self.scale
        B = G * self.scale
        correlations, slope = self.between(A, B)

        def pullback(by_cross: Tensor, by_diagonal: Tensor) -> Tensor:
            # dc(a, b)/da = slope (b - a) / 3
            pull = by_cross * slope
            by_A = torch.addmm(pull.sum(1, keepdim=True) * A, pull, B, beta=-1)
            return by_A * self.scale * (self.amplitude / 3)

        return correlations * self.amplitude, pullback

    def diagonal(self, F: Tensor) -> float:
        return self.amplitude

    def gram(self, F: Tensor) -> tuple[Tensor, Differentiator]:
        A = F * self.scale
        correlations, slope = self.between(A, A)

        def derivatives(W: Array, alpha: Array) -> Derivatives:
            # By a log lengthscale, dK_ij = amplitude slope_ij (a_i - a_j)^2 / 3, for each feature a of its column.
            # The square is expanded, so that no n x n x features array is needed.
            a, C, S = map(_array, (A, correlations, slope))
            squares = a * a
            weights = alpha[:, None]
            products = squares * (S @ weights) - 2 * a * (S @ (a * weights)) + S @ (squares * weights)
            H = S * W
            traces = 2 * (H.sum(1) @ squares - (a * (H @ a)).sum(0))
            # By the log amplitude, dK = K.
            products = np.concatenate([self._inputs.by_column(products) / 3, C @ weights], axis=1)
            traces = np.append(self._inputs.by_column(traces) / 3, np.vdot(C, W))
            return Derivatives(self.amplitude * products, self.amplitude * traces)

        return correlations * self.amplitude, derivatives

    def draw(self, count: int) -> Function:
        # Random Fourier features (Rahimi and Recht, 2007).
        like = self.scale
        directions = _normal(like, len(like), self.FREQUENCIES) * like[:, None]
        frequencies = directions * self.frequency_scales(self.FREQUENCIES)
        weights = _normal(like, 2, self.FREQUENCIES, count) * math.sqrt(self.amplitude / self.FREQUENCIES)

        def function(F: Tensor) -> Tensor:
            phases = F @ frequencies
            return phases.cos() @ weights[0] + phases.sin() @ weights[1]

        return function


class Matern(Stationary):
    """Matern-5/2: c = (1 + r + r^2 / 3) exp(-r)."""

    STRETCH = 5
    SQUARES = (1e-30, 40_000)  # the root keeps a finite slope, and exp stays clear of denormal numbers, which are slow

    def correlation(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        squares = squares.clamp(*self.SQUARES)
        distances = squares.sqrt()
        decay = distances.neg().exp_()
        slope = torch.addcmul(decay, distances, decay)
        return torch.addcmul(slope, squares, decay, value=1 / 3), slope

    def frequency_scales(self, count: int) -> Tensor:
        return _normal(self.scale, 5, count).square().sum(0).rsqrt()  # Student's t with 5 degrees of freedom


class Gaussian(Stationary):
    """The squared exponential: c = exp(-r^2 / 6)."""

    STRETCH = 3
    SQUARES = (0, 1200)  # exp stays clear of denormal numbers, which are slow

    def correlation(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        correlations = torch.exp(squares.clamp(*self.SQUARES) / -6)
        return correlations, correlations

    def frequency_scales(self, count: int) -> Tensor:
        return self.scale.new_full((count,), 3**-0.5)


class Trend(Term):
    """linear * s + quadratic * s^2 with s = 12 f.g / dim, which averages 1 for f = g. Its values are those two."""

    LINEAR = LogNormal(-3, 2, -20, 9)  # small, until the results call for more
    QUADRATIC = LogNormal(-4.5, 2, -20, 9)
    UNIFORM_VARIANCE = 1 / 12

    def __init__(self, inputs: InputTransform, values: Array) -> None:
        unit = 1 / (self.UNIFORM_VARIANCE * inputs.dim)
        self._inputs = inputs
        self._linear = float(values[0]) * unit
        self._quadratic = float(values[1]) * unit**2

    @staticmethod
    def prior(inputs: InputTransform) -> Prior:
        return Prior.independent(Trend.LINEAR, Trend.QUADRATIC)

    def _polynomial(self, dots: Tensor) -> Tensor:
        return torch.addcmul(dots * self._linear, dots, dots, value=self._quadratic)

    def _slope(self, dots: Tensor) -> Tensor:
        return dots * (2 * self._quadratic) + self._linear

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        dots = F @ G.mT

        def pullback(by_cross: Tensor, by_diagonal: Tensor) -> Tensor:
            own = by_diagonal * self._slope(torch.linalg.vecdot(F, F))
            return torch.addmm(own[:, None] * F, by_cross * self._slope(dots), G, beta=2)

        return self._polynomial(dots), pullback

    def diagonal(self, F: Tensor) -> Tensor:
        return self._polynomial(torch.linalg.vecdot(F, F))

    def gram(self, F: Tensor) -> tuple[Tensor, Differentiator]:
        dots = F @ F.mT

        def derivatives(W: Array, alpha: Array) -> Derivatives:
            s = _array(dots)
            return _of_parts(np.array([self._linear * s, self._quadratic * s * s]), W, alpha)

        return self._polynomial(dots), derivatives

    def draw(self, count: int) -> Function:
        # f.w has the covariance f.g, and f^T M f has (f.g)^2, for standard normal w and M.
        size = len(self._inputs.column)
        like = self._inputs.tensor(0.0)
        w = _normal(like, size, count) * math.sqrt(self._linear)
        M = _normal(like, size, size, count) * math.sqrt(self._quadratic)
        return lambda F: F @ w + (torch.tensordot(F, M, 1) * F[..., None]).sum(-2)


class SourceWeights(Term):
    """(common * mean(f) mean(g) + own * f.g / S) over the S features that sources give. Its values are those two."""

    COMMON = LogNormal(-1, 1, -9, 6)  # sources explain a good part of the standardized results, or nothing
    OWN = LogNormal(-1.5, 1, -9, 6)

    def __init__(self, inputs: InputTransform, values: Array) -> None:
        count = len(inputs.sources or ())
        self._parts = inputs.tensor(
            np.array([np.full((count, count), values[0] / count**2), np.eye(count) * values[1] / count])
        )
        self.covariance = self._parts.sum(0)  # of the weights

    @staticmethod
    def prior(inputs: InputTransform) -> Prior:
        return Prior.independent(SourceWeights.COMMON, SourceWeights.OWN)

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        def pullback(by_cross: Tensor, by_diagonal: Tensor) -> Tensor:
            return (by_cross @ G + 2 * by_diagonal[:, None] * F) @ self.covariance

        return F @ self.covariance @ G.mT, pullback

    def diagonal(self, F: Tensor) -> Tensor:
        return torch.linalg.vecdot(F @ self.covariance, F)

    def gram(self, F: Tensor) -> tuple[Tensor, Differentiator]:
        parts = F @ self._parts @ F.mT
        return parts.sum(0), partial(_of_parts, _array(parts))

    def draw(self, count: int) -> Function:
        weights = torch.linalg.cholesky(self.covariance) @ _normal(self.covariance, len(self.covariance), count)
        return lambda F: F @ weights


class Sliced:
    """A term that sees only some of the features."""

    def __init__(self, term: Term, features: slice) -> None:
        self.term = term
        self._features = features

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        K, pullback = self.term.cross(F[..., self._features], G[..., self._features])

        def padded(by_cross: Tensor, by_diagonal: Tensor) -> Tensor:
            gradient = torch.zeros_like(F)
            gradient[:, self._features] = pullback(by_cross, by_diagonal)
            return gradient

        return K, padded

    def diagonal(self, F: Tensor) -> Tensor | float:
        return self.term.diagonal(F[..., self._features])

    def gram(self, F: Tensor) -> tuple[Tensor, Differentiator]:
        return self.term.gram(F[..., self._features])

    def draw(self, count: int) -> Function:
        function = self.term.draw(count)
        return lambda F: function(F[..., self._features])


class Kernel:
    """The sum of some terms."""

    def __init__(self, terms: Sequence[Any]) -> None:
        self.terms = terms

    def __call__(self, F: Tensor, G: Tensor) -> Tensor:
        """... x n x features and ... x m x features -> ... x n x m"""
        return self.cross(F, G)[0]

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        """k(F, G) and its pullback."""
        parts, pullbacks = zip(*(term.cross(F, G) for term in self.terms), strict=True)
        return total(parts), lambda *gradients: total([pullback(*gradients) for pullback in pullbacks])

    def diagonal(self, F: Tensor) -> Tensor | float:
        """k(f, f) for each row."""
        return sum(term.diagonal(F) for term in self.terms)


def total(tensors: Sequence[Tensor]) -> Tensor:
    """Their sum, made in the first of them."""
    first, *others = tensors
    for other in others:
        first += other
    return first


def _of_parts(parts: Array, W: Array, alpha: Array) -> Derivatives:
    """Of a sum of parts (k x n x n), each proportional to its hyperparameter, and so its own derivative."""
    return Derivatives((parts @ alpha).T, parts.reshape(len(parts), -1) @ W.ravel())


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


def _normal(like: Tensor, *shape: int) -> Tensor:
    return torch.randn(shape, dtype=like.dtype, device=like.device)
