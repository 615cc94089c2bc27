"""The intraclass correlation of ratings by REML, with assessors fixed and trials random.

Once the assessors' effects are projected out, the ratings rotate into independent contrasts with
variance `residual + eigenvalue * between`. A bootstrap fit then needs only their squares.
"""

import numpy as np

from tare.stats.arrays import Floats, Indices

BOOTSTRAP_FITS = 2_000
# Logits of the ICC. The likelihood is smooth on this scale, and flat beyond its ends.
_LOGITS = np.linspace(-10, 14, 81)


class NotEstimableError(ValueError):
    """Its message says why."""


def intraclass_correlation(
    ratings: Floats, assessor: Indices, trial: Indices, seed: int
) -> tuple[float, float, float]:
    """The estimate and its 95% percentile interval. Assessors and trials are numbered from 0."""
    rated = np.zeros((assessor.max() + 1, trial.max() + 1))
    rated[assessor, trial] = 1
    if rated.sum(axis=0).max() < 2:
        raise NotEstimableError("No trial has opinions from two assessors.")
    loads = rated.sum(axis=1)
    if loads.max() < 2:
        raise NotEstimableError("No assessor gave opinions on two trials.")
    centred = ratings - (np.bincount(assessor, ratings) / loads)[assessor]
    if np.abs(centred).max() <= 1e-9 * np.abs(ratings).max():
        raise NotEstimableError("Each assessor gave every trial the same bias, so nothing varies.")
    eigenvalues, copies, squares = _contrasts(rated, np.bincount(trial, centred).astype(float))
    spare = len(ratings) - len(loads) - int(copies.sum())
    if not spare:
        raise NotEstimableError(
            "Assessors share too few trials to tell disagreement from trials' differences."
        )
    residual = max(centred @ centred - squares.sum(), 0)
    icc = float(_fit(squares[None], np.array([residual]), eigenvalues, copies, spare, passes=3)[0])

    random = np.random.default_rng(seed)
    single = int((copies == 1).sum())
    draws = np.hstack(
        [
            random.standard_normal((BOOTSTRAP_FITS, single)) ** 2,
            random.chisquare(copies[single:], (BOOTSTRAP_FITS, len(copies) - single)),
        ]
    )
    residuals = (1 - icc) * random.chisquare(spare, BOOTSTRAP_FITS)
    fits = _fit(draws * (1 - icc + icc * eigenvalues), residuals, eigenvalues, copies, spare, passes=1)
    lower, upper = np.quantile(fits, [0.025, 0.975])
    return icc, float(lower), float(upper)


def _contrasts(rated: Floats, totals: Floats) -> tuple[Floats, Floats, Floats]:
    """Eigenvalues, how many contrasts share each (single ones first), and those contrasts' sums of squares.

    Among trials with the same number of ratings, any contrast that no assessor's effect touches has that
    number as its eigenvalue. Only the others are decomposed, so the cost is linear in the trials.
    """
    counts = rated.sum(axis=0)
    scaled = rated.T / np.sqrt(rated.sum(axis=1))[None]
    diagonal, touched, shared = [], [], []
    for count in np.unique(counts):
        group = np.column_stack([scaled[counts == count], totals[counts == count]])
        if (untouched := len(group) - len(rated)) > 1:
            triangle = np.asarray(np.linalg.qr(group, mode="r"))
            group = triangle[:-1]
            shared.append((count, untouched, triangle[-1, -1] ** 2 / count))
        diagonal += [count] * len(group)
        touched.append(group)
    rest = np.vstack(touched)
    values, vectors = np.linalg.eigh(np.diag(diagonal) - rest[:, :-1] @ rest[:, :-1].T)
    values, vectors = values[values > 1e-8], vectors[:, values > 1e-8]
    single = np.column_stack([values, np.ones(len(values)), (rest[:, -1] @ vectors) ** 2 / values])
    eigenvalues, copies, squares = np.vstack([single, *shared]).T
    return eigenvalues, copies, squares


def _fit(
    squares: Floats, residual: Floats, eigenvalues: Floats, copies: Floats, spare: int, passes: int
) -> Floats:
    """More than one pass narrows the grid about the first row's optimum, so suits only a single fit."""
    logits, rows = _LOGITS, np.arange(len(squares))
    for remaining in reversed(range(passes)):
        inflation = 1 + eigenvalues[:, None] * np.exp(logits)
        deviance = np.log(squares @ (1 / inflation) + residual[:, None])
        deviance += copies @ np.log(inflation) / (spare + copies.sum())
        best = deviance.argmin(axis=1)
        inner = np.clip(best, 1, len(logits) - 2)
        if remaining:
            logits = np.linspace(logits[inner[0] - 1], logits[inner[0] + 1], 21)
    before, middle, after = (deviance[rows, inner + shift] for shift in (-1, 0, 1))
    vertex = np.clip((before - after) / np.maximum(2 * (before - 2 * middle + after), 1e-300), -1, 1)
    logit = np.where(best == inner, logits[inner] + vertex * (logits[1] - logits[0]), logits[best])
    return np.where(logit <= _LOGITS[0], 0, np.where(logit >= _LOGITS[-1], 1, 1 / (1 + np.exp(-logit))))
