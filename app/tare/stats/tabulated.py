"""Distributions held as densities at evenly spaced points, along the last axis."""

import numpy as np

from tare.stats.arrays import Floats

MEDIAN_AND_LIMITS = np.array([0.5, 0.025, 0.975])


def cumulative(density: Floats) -> Floats:
    """The running integral in units of one step, by the trapezoid rule with its end correction."""
    slope = np.empty_like(density)
    slope[..., 1:-1] = (density[..., 2:] - density[..., :-2]) / 2
    slope[..., 0] = 2 * (density[..., 1] - density[..., 0]) - slope[..., 1]
    slope[..., -1] = 2 * (density[..., -1] - density[..., -2]) - slope[..., -2]
    total: Floats = np.cumsum(density, axis=-1) - density / 2 - slope / 12
    return total - total[..., :1]


def _cubic(cdf: Floats, density: Floats, cell: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    index = cell.astype(np.intp) + np.arange(0, cdf.size, cdf.shape[-1]).reshape(*cdf.shape[:-1], 1)
    start, first, last = cdf.take(index), density.take(index), density.take(index + 1)
    rise = cdf.take(index + 1) - start
    return start, first, 3 * rise - 2 * first - last, first + last - 2 * rise


def interpolate(cdf: Floats, density: Floats, positions: Floats) -> tuple[Floats, Floats]:
    """The distribution function and density at fractional positions."""
    positions = np.clip(positions, 0, cdf.shape[-1] - 1 - 1e-9)
    cell = np.floor(positions)
    t = positions - cell
    c0, c1, c2, c3 = _cubic(cdf, density, cell)
    return c0 + t * (c1 + t * (c2 + t * c3)), c1 + t * (2 * c2 + 3 * t * c3)


def quantile_positions(cdf: Floats, density: Floats, levels: Floats = MEDIAN_AND_LIMITS) -> Floats:
    target = cdf[..., -1:] * levels
    cell = np.clip((cdf[..., None, :] < target[..., None]).sum(axis=-1) - 1.0, 0, cdf.shape[-1] - 2)
    c0, c1, c2, c3 = _cubic(cdf, density, cell)
    c0 = c0 - target
    t = np.clip(-c0 / np.maximum(c1 + c2 + c3, 1e-300), 0, 1)
    for _ in range(2):
        t -= (c0 + t * (c1 + t * (c2 + t * c3))) / np.maximum(c1 + t * (2 * c2 + 3 * t * c3), 1e-300)
        t = np.clip(t, 0, 1)
    positions: Floats = cell + t
    return positions
