"""The posterior of the pooled effect and of tau, by numerical integration on grids that the data choose.

The log likelihood is smooth and nearly quadratic, so it is computed at a few nodes and interpolated from
there. The grid is moved and refined until the error that remains is within the tolerance.
"""

from dataclasses import dataclass, replace

import numpy as np

from tare.stats.arrays import Floats
from tare.stats.grid import first_grid, first_shape, regrid
from tare.stats.posteriors import Posteriors
from tare.stats.problem import Problem
from tare.stats.quadrature import rewindow

_MOST_TAUS, _MOST_EFFECTS = 257, 65
_PILOT_PASSES, _PASSES = 6, 60


@dataclass(frozen=True)
class Solution:
    posterior: Posteriors
    # Each trial's log likelihood at the grid's nodes.
    terms: Floats
    converged: bool


def solve(problem: Problem) -> Solution:
    grid = first_grid(problem)
    support = grid.support
    terms = problem.terms(grid.tau, grid.effects)
    for attempt in range(_PASSES):
        posterior = Posteriors(problem, grid, terms.sum(axis=0)[None])
        rows, row_logs = len(grid.lower), posterior.row_logs[0].T
        ends = row_logs[[0, -1]]
        # Tidying a window that is merely too wide stops in time, so that it cannot undo a widening for ever.
        tidy = attempt < _PASSES // 2
        misplaced = (ends.max(axis=0) > -13) | (tidy & (ends.min(axis=0) < -70))
        taus_misplaced = posterior.tau_spills(-14).any() or (tidy and (posterior.tau_logs > -20).mean() < 0.5)
        placed = not (misplaced.any() or taus_misplaced)
        if grid.is_pilot and (placed or attempt == _PILOT_PASSES):
            grid = regrid(problem, grid, grid.start, grid.stop, *first_shape(problem, grid.stop - grid.start))
        elif misplaced.any():
            low, high = rewindow(row_logs, grid.lower, grid.width, drop=19)
            lower, width = np.where(misplaced, low, grid.lower), np.where(misplaced, high - low, grid.width)
            grid = replace(grid, lower=lower, width=width)
            terms[:, misplaced] = problem.terms(grid.tau[misplaced], grid.effects[misplaced])
            continue
        elif taus_misplaced:
            span = np.array([grid.start]), np.array([grid.stop - grid.start])
            start, stop = np.clip(np.concatenate(rewindow(posterior.tau_logs.T, *span, drop=19)), *support)
            grid = regrid(problem, grid, start, stop, rows, grid.columns)
        else:
            # Written so that an error which is not a number counts as too large.
            few_taus, few_effects = (not error[0] <= 1 for error in posterior.errors)
            few_taus |= not posterior.prediction_error <= 0.5
            if not (few_taus or few_effects):
                # Trials of no events against all events reward a large tau, and can outweigh a heavy tail.
                cut_short = problem.tau_prior.family != "uniform" and posterior.tau_logs[0, -1] > -9
                return Solution(posterior, terms, converged=not cut_short)
            more_rows = min(rows + few_taus * (rows // 4 * 2), _MOST_TAUS)
            columns = min(grid.columns + few_effects * (grid.columns // 4 * 2), _MOST_EFFECTS)
            if (more_rows, columns) == (rows, grid.columns):
                break
            grid = regrid(problem, grid, grid.start, grid.stop, more_rows, columns)
        terms = problem.terms(grid.tau, grid.effects)
    return Solution(Posteriors(problem, grid, terms.sum(axis=0)[None]), terms, converged=False)
