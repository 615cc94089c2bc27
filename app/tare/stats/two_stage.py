"""Conventional random-effects pooling of estimates with known variances."""

import math

import numpy as np

from tare.stats.arrays import Z_95, Floats


def dersimonian_laird(estimates: Floats, variances: Floats) -> float:
    if len(estimates) < 2:
        return 0.0
    weights = 1 / variances
    q = weights @ (estimates - weights @ estimates / weights.sum()) ** 2
    return max(0.0, float((q - len(weights) + 1) / (weights.sum() - weights @ weights / weights.sum())))


def reml(estimates: Floats, variances: Floats) -> float:
    """Searches ever finer grids, since the restricted likelihood can have more than one peak."""
    if len(estimates) < 2:
        return 0.0
    knee = variances.min()
    lower, upper = 0.0, math.log1p((2 * np.ptp(estimates) ** 2 + variances.max()) / knee)
    steps = np.linspace(0, 1, 65)
    for _ in range(5):
        grid = lower + (upper - lower) * steps
        weights = 1 / (variances + knee * np.expm1(grid)[:, None])
        total = weights.sum(axis=1)
        misfit = (weights * (estimates - (weights @ estimates / total)[:, None]) ** 2).sum(axis=1)
        best = int(np.argmax(np.log(weights).sum(axis=1) - np.log(total) - misfit))
        lower, upper = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(knee * np.expm1(grid[best]))


def pooled(estimates: Floats, variances: Floats, tau2: float, hartung_knapp: bool) -> tuple[float, float]:
    """The estimate, and half the width of its 95% interval. One trial always gets a Wald interval."""
    weights = 1 / (variances + tau2)
    total, degrees = weights.sum(), len(weights) - 1
    estimate = float(weights @ estimates / total)
    if not (hartung_knapp and degrees):
        return estimate, Z_95 / math.sqrt(total)
    from scipy.special import stdtrit

    variance = weights @ (estimates - estimate) ** 2 / (degrees * total)
    return estimate, float(stdtrit(degrees, 0.975)) * math.sqrt(variance)
