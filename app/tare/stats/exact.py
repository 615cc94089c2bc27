"""The posterior of the pooled effect and of tau, by numerical integration on grids that the data choose.

The log likelihood is smooth and nearly quadratic, so it is computed at a few Chebyshev nodes (one row
of effects for each tau) and interpolated from there. Dropping nodes shows the error that remains.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from tare.stats import tabulated
from tare.stats.arrays import Flags, Floats
from tare.stats.problem import Problem
from tare.stats.quadrature import rewindow

# A quarter of the accuracy that is promised, as a share of `Problem.unit`.
TOLERANCE = 5e-4
_FINE_TAUS = 193
_MOST_TAUS, _MOST_EFFECTS = 257, 65
# The normal approximation's small errors add up over many trials and misplace the windows, so a pilot grid
# finds them first.
_MANY_TRIALS, _PILOT_TAUS, _PILOT_EFFECTS, _PILOT_PASSES = 200, 5, 3, 6
_DAMPING = 0.2
_PASSES = 60


@cache
def _nodes(count: int) -> Floats:
    nodes: Floats = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    return nodes


def _upsampler(count: int, fine: int, dropped: int = 0) -> Floats:
    """Takes values at Chebyshev nodes to evenly spaced ones, ignoring the highest `dropped` degrees."""
    kept = count - dropped
    coefficients = np.linalg.inv(chebvander(2 * _nodes(count) - 1, count - 1))[:kept]
    return np.ascontiguousarray((chebvander(np.linspace(-1, 1, fine), kept - 1) @ coefficients).T)


@cache
def _upsamplers(rows: int, columns: int, rough: bool) -> tuple[Floats, Floats]:
    """For effects and for taus. If `rough`, two pairs on a new first axis: fewer taus, then fewer effects."""
    along, across = (
        partial(_upsampler, columns, 8 * columns - 7),
        partial(_upsampler, rows, max(_FINE_TAUS, 4 * rows - 3)),
    )
    if not rough:
        return along(), across()
    # Where many nodes are needed the terms die away slowly, so more are dropped to show the error.
    dropped = max(2, (columns - 9) // 2)
    return np.array([along(), along(dropped)])[:, None], np.array([across(rows // 4), across()])


@dataclass(frozen=True)
class Grid:
    """Tau is `knee * sinh(u)` for u from `start` to `stop`. Each tau has its own window of effects."""

    knee: float
    start: float
    stop: float
    lower: Floats
    width: Floats
    columns: int

    def tau_at(self, share: Floats) -> Floats:
        return self.knee * np.sinh(self.start + (self.stop - self.start) * share)

    @cached_property
    def tau(self) -> Floats:
        return self.tau_at(_nodes(len(self.lower)))

    @cached_property
    def fine_tau(self) -> Floats:
        return self.tau_at(np.linspace(0, 1, _upsamplers(len(self.lower), self.columns, False)[1].shape[1]))

    @cached_property
    def effects(self) -> Floats:
        return self.lower[:, None] + self.width[:, None] * _nodes(self.columns)

    @property
    def upsampler(self) -> Floats:
        return _upsamplers(len(self.lower), self.columns, False)[0]

    @cached_property
    def fine_effects(self) -> Floats:
        return self.lower[:, None] + self.width[:, None] * np.linspace(0, 1, self.upsampler.shape[1])


class Posteriors:
    """Any number of posteriors on one grid, from their log likelihoods at its nodes."""

    def __init__(self, problem: Problem, grid: Grid, logs: Floats, rough: bool = False) -> None:
        self.problem, self.grid, self.logs = problem, grid, logs
        upsampler, across = _upsamplers(len(grid.lower), grid.columns, rough)
        row_logs = (logs - 0.5 * (grid.effects / problem.effect_prior_sd) ** 2) @ upsampler
        peaks = row_logs.max(axis=-1)
        self.row_logs = row_logs - peaks[..., None]
        density = np.exp(np.maximum(self.row_logs, -200))
        cdf = tabulated.cumulative(density)
        self.row_density, self.row_cdf = density / cdf[..., -1:], cdf / cdf[..., -1:]
        marginal = peaks + np.log(cdf[..., -1] * grid.width)
        marginal -= marginal.max(axis=-1, keepdims=True)

        tau_logs = marginal @ across + problem.tau_prior.log_density(grid.fine_tau, grid.knee)
        highest = tau_logs.max(axis=-1, keepdims=True)
        self.tau_logs = tau_logs - highest
        self.tau_density = np.exp(np.maximum(self.tau_logs, -200))
        # Interpolation alone leaves weights of both signs on rows far out in tau's tails. They cancel in the
        # pooled effect but not in an outlying trial's, so part of the density is applied at the rows instead.
        at_rows = marginal + problem.tau_prior.log_density(grid.tau, grid.knee) - highest
        weights = (self.tau_density ** (1 - _DAMPING) * _simpson(across.shape[-1])) @ across.mT
        weights *= np.exp(_DAMPING * np.minimum(at_rows, 50))
        self.weights = weights / weights.sum(axis=-1, keepdims=True)

    @cached_property
    def tau(self) -> Floats:
        """The median, lower limit and upper limit of each posterior."""
        positions = tabulated.quantile_positions(tabulated.cumulative(self.tau_density), self.tau_density)
        return self.grid.tau_at(positions / (self.tau_density.shape[-1] - 1))

    @cached_property
    def effect(self) -> Floats:
        grid = self.grid
        # A mixture of narrow and wide rows needs steps that grow away from the narrowest.
        weights = np.abs(self.weights).max(axis=0)
        rows = np.flatnonzero(weights > 1e-5)
        narrowest = rows[grid.width[rows].argmin()]
        centre = grid.fine_effects[narrowest, self.row_logs[0, narrowest].argmax()]
        scale = grid.width[narrowest] / 8
        ends = np.array([grid.lower[rows].min(), (grid.lower + grid.width)[rows].max()])
        first, last = np.arcsinh((ends - centre) / scale)
        u = np.arange(first, last + 0.1, 0.1)
        cdf, density = self.at(centre + scale * np.sinh(u))
        positions = tabulated.quantile_positions(cdf, density * scale * np.cosh(u) * 0.1)
        guess: Floats = centre + scale * np.sinh(first + 0.1 * positions)
        cdf, density = self.at(guess)
        limit = 0.1 * np.hypot(scale, guess - centre)
        step = (cdf - tabulated.MEDIAN_AND_LIMITS) / np.maximum(density, 1e-300)
        guess -= np.clip(step, -limit, limit)
        return guess

    def at(self, effects: Floats) -> tuple[Floats, Floats]:
        """The effect's distribution function and density, at points that may differ between posteriors."""
        step = self.grid.width[:, None] / (self.row_cdf.shape[-1] - 1)
        positions = (effects[..., None, :] - self.grid.lower[:, None]) / step
        cdf, density = tabulated.interpolate(self.row_cdf, self.row_density, positions)
        weights = self.weights[..., None, :]
        return (weights @ cdf)[..., 0, :], (weights @ (density / step))[..., 0, :]

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """How far any quantile moves with fewer taus, and with fewer effects, in units of the tolerance."""
        spread = (self.effect[:, 2:] - self.effect[:, 1:2]) / 20
        # An error oscillates and may vanish at a quantile by chance, so points beside each are tried too.
        median, limits = self.effect[:, :1], self.effect[:, 1:]
        points = np.hstack([median, *(median + share * (limits - median) for share in (0.15, 0.8, 1))])
        cdf, density = self.at(points)
        # Absolute near the data, and relative far out in a heavy tail.
        unit = self.problem.unit
        allowed = TOLERANCE * np.minimum(np.maximum(unit, spread / 2), 50 * spread)
        tau_allowed = TOLERANCE * np.maximum(unit, self.tau / 10)
        rough = Posteriors(self.problem, self.grid, self.logs, rough=True)
        moved = np.abs(rough.at(points)[0] - cdf) / np.maximum(density, 1e-300) / allowed
        worst = np.maximum(moved.max(axis=-1), (np.abs(rough.tau - self.tau) / tau_allowed).max(axis=-1))
        return worst[0], worst[1]

    @property
    def prediction_error(self) -> float:
        """How far the rows misplace a prediction's limits, in units of the tolerance. For one posterior.

        A prediction depends on tau more sharply than the effect does. A normal curve stands in for it,
        since that can also be averaged over the fine steps of tau, which gives the answer to compare with.
        """
        steps = self.tau_density.shape[-1]
        tau = np.concatenate([self.grid.tau, self.grid.fine_tau])
        sd = (self.effect[0, 2] - self.effect[0, 1]) / 4
        limits = np.hypot(sd, self.tau[0, [0, 0, 2], None]) * np.array([[1], [2], [2]])
        variance = sd**2 + tau**2
        heights = np.exp(-0.5 * limits**2 / variance)
        fine = self.tau_density[0] * _simpson(steps)
        fine /= fine.sum()
        gaps = heights @ np.concatenate([self.weights[0], -fine])
        slopes = (heights * limits / variance)[:, -steps:] @ fine
        allowed = TOLERANCE * np.maximum(self.problem.unit, limits[:, 0] / 10)
        return float(np.max(np.abs(gaps) / slopes / allowed))

    @property
    def trustworthy(self) -> Flags:
        """Whether the grid, which may have been chosen for another posterior, serves each of these."""
        spill = (np.abs(self.weights) * np.exp(self.row_logs[..., [0, -1]].max(axis=-1))).sum(axis=-1)
        held = (spill < 2e-5) & ~self.tau_spills(-10).any(axis=-1)
        # Dropping nodes cannot show that a row is too narrow for the steps between its fine points.
        narrow = (np.abs(self.weights) * (self.row_density.max(axis=-1) > 0.2)).sum(axis=-1)
        sound: Flags = held & (narrow < 1e-3) & (np.maximum(*self.errors) <= 1.5)
        return sound

    def tau_spills(self, level: float) -> Flags:
        first, last = np.arcsinh(np.array(self.problem.tau_prior.support) / self.grid.knee)
        movable = np.array([self.grid.start > first, self.grid.stop < last])
        spills: Flags = movable & (self.tau_logs[:, [0, -1]] > level)
        return spills


@cache
def _simpson(count: int) -> Floats:
    weights = np.full(count, 2.0)
    weights[1::2] = 4
    weights[[0, -1]] = 1
    return weights


@dataclass(frozen=True)
class Solution:
    posterior: Posteriors
    # Each trial's log likelihood at the grid's nodes.
    terms: Floats
    converged: bool


def solve(problem: Problem) -> Solution:
    grid = _first_grid(problem)
    support = np.arcsinh(np.array(problem.tau_prior.support) / grid.knee)
    terms = problem.terms(grid.tau, grid.effects)
    for attempt in range(_PASSES):
        posterior = Posteriors(problem, grid, terms.sum(axis=0)[None])
        rows, row_logs = len(grid.lower), posterior.row_logs[0].T
        ends = row_logs[[0, -1]]
        # Tidying a window that is merely too wide stops in time, so that it cannot undo a widening for ever.
        tidy = attempt < _PASSES // 2
        misplaced = (ends.max(axis=0) > -13) | (tidy & (ends.min(axis=0) < -70))
        taus_misplaced = posterior.tau_spills(-14).any() or (tidy and np.mean(posterior.tau_logs > -20) < 0.5)
        placed = not (misplaced.any() or taus_misplaced)
        if grid.columns == _PILOT_EFFECTS and (placed or attempt == _PILOT_PASSES):
            grid = _regrid(
                problem, grid, grid.start, grid.stop, *_first_shape(problem, grid.stop - grid.start)
            )
        elif misplaced.any():
            low, high = rewindow(row_logs, grid.lower, grid.width, drop=19)
            lower, width = np.where(misplaced, low, grid.lower), np.where(misplaced, high - low, grid.width)
            grid = replace(grid, lower=lower, width=width)
            terms[:, misplaced] = problem.terms(grid.tau[misplaced], grid.effects[misplaced])
            continue
        elif taus_misplaced:
            span = np.array([grid.start]), np.array([grid.stop - grid.start])
            start, stop = np.clip(np.concatenate(rewindow(posterior.tau_logs.T, *span, drop=19)), *support)
            grid = _regrid(problem, grid, start, stop, rows, grid.columns)
        else:
            few_taus, few_effects = (error[0] > 1 for error in posterior.errors)
            few_taus |= posterior.prediction_error > 0.5
            if not (few_taus or few_effects):
                # Trials of no events against all events reward a large tau, and can outweigh a heavy tail.
                cut_short = problem.tau_prior.family != "uniform" and posterior.tau_logs[0, -1] > -9
                return Solution(posterior, terms, converged=not cut_short)
            more_rows = min(rows + few_taus * (rows // 4 * 2), _MOST_TAUS)
            columns = min(grid.columns + few_effects * (grid.columns // 4 * 2), _MOST_EFFECTS)
            if (more_rows, columns) == (rows, grid.columns):
                break
            grid = _regrid(problem, grid, grid.start, grid.stop, more_rows, columns)
        terms = problem.terms(grid.tau, grid.effects)
    return Solution(Posteriors(problem, grid, terms.sum(axis=0)[None]), terms, converged=False)


def _first_grid(problem: Problem) -> Grid:
    prior = problem.tau_prior
    # The likelihood is flat in tau below the smallest standard error, and smooth in log tau above it.
    smallest = np.sqrt(np.min(problem.likelihoods.variances[problem.trials] + problem.bias_sd**2))
    knee = prior.support[0] or float(min(smallest, prior.scale))
    first, last = start, stop = np.arcsinh(np.array(prior.support) / knee)
    for _ in range(8):
        tau = knee * np.sinh(np.linspace(start, stop, 64))
        logs = problem.approximate(tau)[2] + prior.log_density(tau, knee)
        span = stop - start
        window = rewindow((logs - logs.max())[:, None], np.array([start]), np.array([span]), drop=20)
        start, stop = np.clip(np.concatenate(window), first, last)
        if stop - start > span / 2:
            break
    pilot = len(problem.trials) >= _MANY_TRIALS
    rows, columns = (_PILOT_TAUS, _PILOT_EFFECTS) if pilot else _first_shape(problem, stop - start)
    mean, sd, _ = problem.approximate(knee * np.sinh(start + (stop - start) * _nodes(rows)))
    return Grid(knee, start, stop, mean - 7 * sd, 14 * sd, columns)


def _first_shape(problem: Problem, span: float) -> tuple[int, int]:
    """More trials make a posterior more nearly normal, so that fewer rows and columns are likely to do."""
    count = len(problem.trials)
    rows, columns = (21, 13) if count <= 6 else (21, 9) if count < _MANY_TRIALS else (15, 7)
    # A prediction changes over a fixed distance in log tau, so a long range needs more rows.
    return max(rows, 2 * int(2 * span) + 1), columns


def _regrid(problem: Problem, old: Grid, start: float, stop: float, rows: int, columns: int) -> Grid:
    """New rows keep the corrections that their neighbours made to the normal approximation."""
    tau = old.knee * np.sinh(start + (stop - start) * _nodes(rows))
    old_mean, old_sd, _ = problem.approximate(old.tau)
    mean, sd, _ = problem.approximate(tau)
    lower = mean + sd * np.interp(tau, old.tau, (old.lower - old_mean) / old_sd)
    return Grid(old.knee, start, stop, lower, sd * np.interp(tau, old.tau, old.width / old_sd), columns)
