"""The bias-adjusted posterior by sums over dense, fixed grids. It shares no code with the exact engine."""

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import log_expit


def quantiles(points, mass):
    return np.interp([0.5, 0.025, 0.975], (np.cumsum(mass) - mass / 2) / mass.sum(), points)


def likelihood(counts, bias, grid):
    """Sums over the baseline, on the grid's own spacing, as a correlation of the arms' likelihoods."""
    step = grid[1] - grid[0]

    def arm(events, size, odds):
        logs = events * log_expit(odds) + (size - events) * log_expit(-odds)
        return np.exp(logs - logs.max())

    reach = round((grid[-1] + 20) / step)
    control = arm(*counts[2:], step * np.arange(-reach, reach + 1))
    treated = arm(*counts[:2], grid[0] + bias + step * np.arange(-reach, reach + len(grid)))
    return np.maximum(fftconvolve(treated, control[::-1], mode="valid"), 0)


def smoothed(values, sd, step):
    reach = int(7 * sd / step) + 1
    kernel = np.exp(-0.5 * (step * np.arange(-reach, reach + 1) / max(sd, 1e-9)) ** 2)
    padded = np.pad(values, [(0, 0), (reach, reach)], mode="edge")
    return np.maximum(fftconvolve(padded, kernel[None] / kernel.sum(), mode="valid", axes=1), 0)


def brute_force(tables, mean=0.0, sd=0.0, top=2.0, prior=np.ones_like, reach=22, step=0.01, taus=200):
    """Quantiles of the effect, tau, the prediction and each trial. Every trial has the same bias prior."""
    grid = step * np.arange(-round(reach / step), round(reach / step) + 1)
    own = smoothed(np.array([likelihood(table, mean, grid) for table in tables]), sd, step)
    own /= own.max(axis=1, keepdims=True)
    # Midpoints in the square root of tau, which are closer near 0.
    roots = (np.arange(taus) + 0.5) / taus
    effect, prediction, trials, tau_mass = 0, 0, 0, []
    for root in roots:
        tau = top * root**2
        marginals = smoothed(own, tau, step)
        weight = root * prior(np.array(tau)) * np.exp(-0.5 * grid**2 / 1e5)
        joint = weight * marginals.prod(axis=0)
        others = [weight * np.delete(marginals, index, axis=0).prod(axis=0) for index in range(len(own))]
        spread = smoothed(np.array([joint, *others]), tau, step)
        effect, prediction, trials = effect + joint, prediction + spread[0], trials + own * spread[1:]
        tau_mass.append(joint.sum())
    return {
        "effect": quantiles(grid, effect),
        "tau": top * quantiles(roots, np.array(tau_mass)) ** 2,
        "prediction": quantiles(grid, prediction),
        "trials": np.array([quantiles(grid, row) for row in trials]),
    }
