"""Standard optimization test functions, shifted to be 0 at the origin and positive elsewhere."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def ellipsoid(x: Array) -> Array:
    """A quadratic with condition number 1000: its coefficients are log-spaced from 1 to 1000."""
    return np.asarray((np.logspace(0, 3, x.shape[-1]) * x**2).sum(-1))


def rosenbrock(x: Array) -> Array:
    a, b = x[..., :-1] / 2, x[..., 1:] / 2
    return np.asarray((100 * (b + 1 - (a + 1) ** 2) ** 2 + a**2).sum(-1))


def rastrigin(x: Array) -> Array:
    return np.asarray((x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(-1))


def ackley(x: Array) -> Array:
    mean_cosine = np.cos(2 * np.pi * x).mean(-1)
    return np.asarray(
        20 - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(-1))) + np.e - np.exp(mean_cosine)
    )


def levy(x: Array) -> Array:
    w = x / 2
    inner_terms = w[..., :-1] ** 2 * (1 + 10 * np.sin(np.pi * w[..., :-1] + 1) ** 2)
    last_term = w[..., -1] ** 2 * (1 + np.sin(2 * np.pi * w[..., -1]) ** 2)
    return np.asarray(np.sin(np.pi * w[..., 0]) ** 2 + inner_terms.sum(-1) + last_term)


def sphere(x: Array) -> Array:
    return np.asarray((x**2).sum(-1))


def different_powers(x: Array) -> Array:
    """The exponents rise from 2 to 6, so the Hessian is singular at the optimum."""
    return np.asarray((np.abs(x) ** np.linspace(2, 6, x.shape[-1])).sum(-1))


def log_cosh(x: Array) -> Array:
    """Quadratic near the optimum and linear far from it, with weights from 1 to 100."""
    return np.asarray((np.logspace(0, 2, x.shape[-1]) * np.log(np.cosh(x))).sum(-1))


def schaffer(x: Array) -> Array:
    """Schaffer's F7: concentric ripples whose frequency rises toward the optimum."""
    radii = np.hypot(x[..., :-1], x[..., 1:])
    return np.asarray((np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)).mean(-1) ** 2)
