"""Many posteriors that each differ from one model in a single trial.

Such a posterior's log likelihood is the model's with one term replaced, so all cost about as much as
one fit. Any that the shared grid does not serve is fitted afresh, and its grid is offered to the rest.
"""

from dataclasses import replace

import numpy as np

from tare.stats.arrays import Flags, Floats, Indices
from tare.stats.exact import Posteriors, Problem, Solution, solve

_BLOCK = 128


def vary_each(base: Solution, which: Indices, bias_means: Floats | None = None) -> tuple[Floats, Flags]:
    """The effect's quantiles with each trial given its new bias, or else left out, and which converged."""
    problem = base.posterior.problem
    quantiles, converged = np.empty((len(which), 3)), np.ones(len(which), dtype=bool)
    pending, grid, terms = np.arange(len(which)), base.posterior.grid, base.terms
    while True:
        total, failed = terms.sum(axis=0), [pending[:0]]
        for start in range(0, len(pending), _BLOCK):
            part = pending[start : start + _BLOCK]
            logs = total - terms[which[part]]
            if bias_means is not None:
                moved = replace(problem.only(which[part]), bias_mean=bias_means[part])
                logs += moved.terms(grid.tau, grid.effects)
            posteriors = Posteriors(problem, grid, logs)
            quantiles[part] = posteriors.effect
            failed.append(part[~posteriors.trustworthy])
        pending = np.concatenate(failed)
        if not len(pending):
            return quantiles, converged
        # The one that moved furthest has the grid most likely to serve the others.
        first = pending[np.argmax(np.abs(quantiles[pending] - base.posterior.effect).max(axis=1))]
        solution = solve(_varied(problem, which[first], None if bias_means is None else bias_means[first]))
        quantiles[first], converged[first] = solution.posterior.effect[0], solution.converged
        pending, grid = pending[pending != first], solution.posterior.grid
        own = problem.only(which[[first]]).terms(grid.tau, grid.effects)
        before, after = (
            solution.terms[: which[first]],
            solution.terms[which[first] + (bias_means is not None) :],
        )
        terms = np.concatenate([before, own, after])


def _varied(problem: Problem, trial: int, bias_mean: float | None) -> Problem:
    others = np.arange(len(problem.trials)) != trial
    if bias_mean is None:
        return problem.only(others)
    return replace(problem, bias_mean=np.where(others, problem.bias_mean, bias_mean))
