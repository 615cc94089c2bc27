"""Each trial's likelihood of its own effect, and that likelihood averaged over a normal distribution."""

from abc import ABC, abstractmethod
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from tare.stats.arrays import Floats, Indices
from tare.stats.quadrature import log_integrals


class Likelihoods(ABC):
    # A normal approximation, from which grids take their first guess.
    estimates: Floats
    variances: Floats

    @abstractmethod
    def log_marginal(self, trial: Indices, mean: Floats, variance: Floats) -> Floats:
        """Up to a constant for each trial. The arguments broadcast together."""


class NormalLikelihoods(Likelihoods):
    def __init__(self, estimates: Floats, standard_errors: Floats) -> None:
        self.estimates, self.variances = estimates, standard_errors**2

    def log_marginal(self, trial: Indices, mean: Floats, variance: Floats) -> Floats:
        total = self.variances[trial] + variance
        return -0.5 * ((self.estimates[trial] - mean) ** 2 / total + np.log(total))


# Log likelihoods are tabulated at `estimate + _WIDTH * sinh(u)` for even steps of u: closely where they
# bend, and ever more sparsely along their straight tails.
_WIDTH = 2.5
_STEP = 0.075
_COMPUTED = 44
# Steps on each side. Only a heavy-tailed prior looks past the short table's 150 log odds.
_SHORT, _LONG = 64, 250
_REACH = 5.6
_QUINTIC = np.linalg.inv(np.vander(np.arange(-2.0, 4.0)))


@cache
def _offsets(steps: int) -> Floats:
    offsets: Floats = _WIDTH * np.sinh(_STEP * np.arange(-steps, steps + 1))
    return offsets


class _Table:
    """Quintics through the six nearest points, as coefficients of the position between the middle two."""

    def __init__(self, cells: Floats, computed: Floats, steps: int) -> None:
        self.steps, self.offsets, self._pieces = steps, _offsets(steps), 2 * steps - 4
        self.logs = _with_tails(cells, computed, self.offsets[steps + _COMPUTED - 1 :])
        # They include the log of du's stretch, since every integral is over u.
        stretched = self.logs + np.log(np.hypot(self.offsets, _WIDTH))
        windows = np.array([stretched[:, first : first + self._pieces] for first in range(6)])
        self._coefficients = _QUINTIC @ windows.reshape(6, -1)

    def at(self, trial: Indices, u: Floats) -> Floats:
        position = u * (1 / _STEP)
        position += self.steps - 2
        whole = np.floor(position)
        position -= whole
        whole += trial * float(self._pieces)
        piece = whole.astype(np.intp)
        logs: Floats = self._coefficients[0].take(piece)
        for coefficients in self._coefficients[1:]:
            logs *= position
            logs += coefficients.take(piece)
        return logs


class BinomialLikelihoods(Likelihoods):
    """Two binomial arms, with a flat prior on the control arm's log odds integrated out."""

    def __init__(
        self, events_treat: ArrayLike, n_treat: ArrayLike, events_ctrl: ArrayLike, n_ctrl: ArrayLike
    ) -> None:
        a, n1, c, n0 = np.array([events_treat, n_treat, events_ctrl, n_ctrl], dtype=float)
        cells = np.array([a, n1 - a, c, n0 - c])
        padded = cells + 0.5
        self.estimates = np.log(padded[0] * padded[3] / (padded[1] * padded[2]))
        self.variances = (1 / padded).sum(axis=0)
        self._steepest = np.minimum(cells[:2], cells[:1:-1]).max(axis=0)
        self._cells, self._computed = cells, _compute(cells, self.estimates)
        self._short = table = _Table(cells, self._computed, _SHORT)
        # For each side, the precision of the normal that falls as far as the likelihood does.
        falls = -np.array([table.logs, table.logs[:, ::-1]])
        edge = np.maximum(np.argmax(falls < _REACH**2 / 2, axis=2) - 1, 0)
        fall = falls[np.arange(2)[:, None], np.arange(len(a)), edge]
        self._precisions = 2 * np.maximum(fall, 0) / table.offsets[edge] ** 2

    @cached_property
    def _long(self) -> _Table:
        return _Table(self._cells, self._computed, _LONG)

    def log_marginal(self, trial: Indices, mean: Floats, variance: Floats) -> Floats:
        centre = (mean - self.estimates[trial]) / _WIDTH
        if not variance.any():
            # With nothing to average over, the table has the answer.
            u = np.arcsinh(centre + variance)
            exact: Floats = self._tabulated(trial, u) - np.log(_WIDTH * np.cosh(u) / np.sqrt(2 * np.pi))
            return exact
        shape = np.broadcast(centre, variance).shape
        row, centre, spread = (
            np.full(shape, each).ravel() for each in (trial, centre, np.maximum(variance, 1e-12))
        )
        shrink = 1 / (1 + spread * self._precisions.take(row, axis=1))
        # A likelihood's slope is bounded, so it can pull the mode only so far.
        pull = self._steepest[row] * spread / _WIDTH
        modes = np.minimum(np.maximum(centre * shrink, centre - pull), centre + pull)
        reach = (_REACH / _WIDTH) * np.sqrt(spread * shrink)
        lower = np.arcsinh(np.minimum(modes[0], modes[1]) - reach[0])
        upper = np.arcsinh(np.maximum(modes[0], modes[1]) + reach[1])
        curvature = -0.5 * _WIDTH**2 / spread

        def integrand(which: Indices, u: Floats) -> Floats:
            normal: Floats = np.sinh(u)
            normal -= centre[which]
            normal *= normal
            normal *= curvature[which]
            normal += self._tabulated(row[which], u)
            return normal

        marginals: Floats = log_integrals(integrand, lower, upper, nodes=18) - 0.5 * np.log(spread)
        return marginals.reshape(shape)

    def _tabulated(self, trial: Indices, u: Floats) -> Floats:
        if max(u.max(), -u.min()) < (_SHORT - 3) * _STEP:
            return self._short.at(trial, u)
        return self._long.at(trial, u.clip((3 - _LONG) * _STEP, (_LONG - 3) * _STEP))


def _compute(cells: Floats, estimates: Floats) -> Floats:
    effects = estimates[:, None] + _offsets(_COMPUTED)
    logs = _integrate_baseline(cells, effects).reshape(effects.shape)
    return logs - logs[:, _COMPUTED, None]


def _with_tails(cells: Floats, logs: Floats, offsets: Floats) -> Floats:
    """`offsets` are the last two that were computed, and then those that are wanted."""
    gap, beyond = offsets[1] - offsets[0], offsets[2:] - offsets[1]
    # Far out, a likelihood decays at the smaller cell's rate, times a linear term if they tie.
    one, other = cells[:2], cells[:1:-1]
    edge, before, rate = logs.T[[0, -1]], logs.T[[1, -2]], np.minimum(one, other)
    growth = (one == other) * -np.expm1(np.minimum(before - edge - rate * gap, 0)) / gap
    left, right = edge[..., None] - rate[..., None] * beyond + np.log1p(growth[..., None] * beyond)
    return np.concatenate([left[:, ::-1], logs, right], axis=1)


def _integrate_baseline(cells: Floats, effects: Floats) -> Floats:
    # Counting non-events changes only signs. Counting the rarer outcome keeps the mode accurate.
    flip = cells[0] + cells[2] > cells[1] + cells[3]
    a, b, c, d = np.where(flip, cells[[1, 0, 3, 2]], cells).repeat(effects.shape[1], axis=1)
    effects = np.where(flip[:, None], -effects, effects).ravel()
    treated, controls, events = a + b, c + d, a + c
    # At the mode the expected events equal those observed, which is a quadratic in the baseline odds.
    ratio = np.exp(effects)
    square, linear = ratio * (b + d), ratio * (treated - events) + (controls - events)
    root = np.sqrt(linear**2 + 4 * square * events) + np.abs(linear)
    mode = np.log(np.where(linear > 0, 2 * events / root, root / (2 * square)))
    information = treated / (2 + 2 * np.cosh(mode + effects)) + controls / (2 + 2 * np.cosh(mode))
    sd = np.minimum(information**-0.5, 4)

    def integrand(which: Indices, base: Floats) -> Floats:
        odds = np.exp(base)
        base *= events[which]
        for arm, arms_odds in ((treated, odds * ratio[which]), (controls, odds)):
            np.log1p(arms_odds, out=arms_odds)
            arms_odds *= arm[which]
            base -= arms_odds
        return base

    reach = sd * (_REACH + 4 * np.minimum(sd, 1.5))
    integrals: Floats = a * effects + log_integrals(integrand, mode - reach, mode + reach, nodes=28)
    return integrals
