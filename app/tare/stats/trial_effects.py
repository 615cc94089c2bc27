"""The posterior of each trial's own effect without its bias, and of the effect in a new trial.

A trial's density is its likelihood times what the other trials predict for it. The predictions share
one kernel, so all of them come from one matrix product.
"""

import numpy as np

from tare.stats import tabulated
from tare.stats.arrays import Floats
from tare.stats.exact import Solution

_STEP = 0.125
_BLOCK = 200


def trial_effects(solution: Solution) -> tuple[Floats, Floats]:
    """Medians and 95% limits: the prediction's, then a row for each trial."""
    posterior = solution.posterior
    problem, grid = posterior.problem, posterior.grid
    rows = np.flatnonzero(np.abs(posterior.weights[0]) > 1e-7)
    # Every other point is enough, unless much of the posterior has a tau that is finer than such steps.
    fine = grid.tau < 2 * grid.width / posterior.row_density.shape[-1]
    stride = 1 if posterior.weights[0] @ fine > 0.5 else 2
    thin = (rows, slice(None, None, stride))
    effects, tau = grid.fine_effects[thin], grid.tau[rows, None]
    conditional = posterior.row_density[0][thin]
    conditional = conditional / conditional.sum(axis=1, keepdims=True)
    mass = conditional * posterior.weights[0, rows, None]
    means = (conditional * effects).sum(axis=1)
    spreads = np.sqrt((conditional * (effects - means[:, None]) ** 2).sum(axis=1) + tau[:, 0] ** 2)
    narrowest = np.argmin(np.where(posterior.weights[0, rows] > 1e-4, spreads, np.inf))
    centre, scale = means[narrowest], spreads[narrowest]

    estimates = problem.likelihoods.estimates[problem.trials] - problem.bias_mean
    errors = np.sqrt(problem.likelihoods.variances[problem.trials] + problem.bias_sd**2)
    lowest = min((effects[:, :1] - 5 * tau).min(), (estimates - 6 * errors).min())
    highest = max((effects[:, -1:] + 5 * tau).max(), (estimates + 6 * errors).max())
    first, last = np.arcsinh((np.array([lowest, highest]) - centre) / scale)
    u = np.arange(first - 2 * _STEP, last + 3 * _STEP, _STEP)
    kernel = _kernel(effects, tau, centre + scale * np.sinh(u))

    density = mass.ravel() @ kernel * np.cosh(u)
    positions = tabulated.quantile_positions(tabulated.cumulative(density), density)
    prediction = centre + scale * np.sinh(u[0] + _STEP * positions)

    quantiles = np.empty((len(estimates), 3))
    for start in range(0, len(estimates), _BLOCK):
        part = slice(start, start + _BLOCK)
        own = solution.terms[part][:, rows] @ grid.upsamplers()[0][:, ::stride]
        log_others = np.log(np.abs(mass) + 1e-300) - own
        others = np.sign(mass) * np.exp(log_others - log_others.max(axis=(1, 2), keepdims=True))
        predicted = np.log(np.maximum(others.reshape(len(own), -1) @ kernel, 1e-200))
        # Steps are finest at the trial's sharpest feature: its own peak, or the pooled effect's.
        share = scale**2 / (scale**2 + errors[part, None] ** 2)
        apart = np.abs(estimates[part, None] - centre) > 5 * errors[part, None]
        middle = np.where(apart, estimates[part, None], centre + share * (estimates[part, None] - centre))
        width = errors[part, None] * np.where(apart, 1, np.sqrt(share))
        low, high = np.arcsinh((lowest - middle) / width), np.arcsinh((highest - middle) / width)
        count = int((high - low).max() / 0.1) + 2
        v = low + (high - low) * np.linspace(0, 1, count)
        points = middle + width * np.sinh(v)
        logs = _cubic(predicted, (np.arcsinh((points - centre) / scale) - u[0]) / _STEP)
        logs += problem.likelihoods.log_marginal(
            problem.trials[part, None],
            points + problem.bias_mean[part, None],
            problem.bias_sd[part, None] ** 2,
        )
        density = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.cosh(v)
        positions = tabulated.quantile_positions(tabulated.cumulative(density), density)
        quantiles[part] = middle + width * np.sinh(low + (high - low) * positions / (count - 1))
    return prediction, quantiles


def _kernel(effects: Floats, tau: Floats, points: Floats) -> Floats:
    """Normal densities. One too narrow for its row's steps is widened, and corrected to second order."""
    sd = np.maximum(tau, 0.9 * (effects[:, 1:2] - effects[:, :1]))
    squares = (points / sd)[:, None] - (effects / sd)[..., None]
    squares *= squares
    squares.clip(0, 1_000, out=squares)
    kernel: Floats = np.exp(-0.5 * squares)
    kernel *= 1 / sd[..., None]
    widened = (tau < sd)[:, 0]
    excess, squares = 1 - (tau / sd)[widened, None] ** 2, squares[widened]
    kernel[widened] *= 1 - excess / 2 * (squares - 1) + excess**2 / 8 * (squares * (squares - 6) + 3)
    return kernel.reshape(-1, len(points))


def _cubic(table: Floats, positions: Floats) -> Floats:
    cell = np.clip(positions.astype(np.intp), 1, table.shape[1] - 3)
    t = positions - cell
    cell += np.arange(0, table.size, table.shape[1])[:, None]
    a, b, c, d = (table.take(cell + shift) for shift in (-1, 0, 1, 2))
    bend = t * (t - 1) / 6 * ((2 - t) * (a - 2 * b + c) + (1 + t) * (b - 2 * c + d))
    # The cap stops an overshoot beside a point where the prediction has underflowed.
    values: Floats = np.minimum(b + t * (c - b) + bend, np.maximum(b, c) + 0.5)
    return values
