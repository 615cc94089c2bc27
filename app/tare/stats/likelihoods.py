"""Each trial's likelihood of its own effect, and that likelihood averaged over a normal distribution."""

from abc import ABC, abstractmethod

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
_TABULATED = 250
_REACH = 5.6
_QUINTIC = np.linalg.inv(np.vander(np.arange(-2.0, 4.0)))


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
        offsets = _WIDTH * np.sinh(_STEP * np.arange(-_TABULATED, _TABULATED + 1))
        table = _tabulate(cells, self.estimates, offsets)
        # Quintics through the six nearest points, as coefficients of the position between the middle two.
        # They include the log of du's stretch, since every integral is over u.
        windows = np.lib.stride_tricks.sliding_window_view(
            table + np.log(np.hypot(offsets, _WIDTH)), 6, axis=1
        )
        self._pieces = windows.shape[1]
        self._coefficients = _QUINTIC @ np.moveaxis(windows, -1, 0).reshape(6, -1)
        # For each side, the precision of the normal that falls as far as the likelihood does.
        fall = table[:, [_TABULATED]] - table
        self._precisions = np.empty((2, len(table)))
        for index, side in enumerate((fall, fall[:, ::-1])):
            edge = np.maximum(np.argmax(side < _REACH**2 / 2, axis=1) - 1, 0)
            self._precisions[index] = 2 * np.maximum(side[np.arange(len(side)), edge], 0) / offsets[edge] ** 2

    def log_marginal(self, trial: Indices, mean: Floats, variance: Floats) -> Floats:
        centre = (mean - self.estimates[trial]) / _WIDTH
        if not variance.any():
            # With nothing to average over, the table has the answer.
            u = np.arcsinh(centre + variance)
            exact: Floats = self._tabulated(trial, u) - np.log(_WIDTH * np.cosh(u) / np.sqrt(2 * np.pi))
            return exact
        arrays = np.broadcast_arrays(trial, centre, np.maximum(variance, 1e-12))
        row, centre, spread = (array.ravel() for array in arrays)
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
        return marginals.reshape(arrays[0].shape)

    def _tabulated(self, trial: Indices, u: Floats) -> Floats:
        position = u * (1 / _STEP)
        position += _TABULATED - 2
        position.clip(0, self._pieces - 1, out=position)
        whole = np.floor(position)
        position -= whole
        whole += trial * float(self._pieces)
        piece = whole.astype(np.intp)
        logs: Floats = self._coefficients[0].take(piece)
        for coefficients in self._coefficients[1:]:
            logs *= position
            logs += coefficients.take(piece)
        return logs


def _tabulate(cells: Floats, estimates: Floats, offsets: Floats) -> Floats:
    near = offsets[_TABULATED - _COMPUTED : _TABULATED + _COMPUTED + 1]
    effects = (estimates[:, None] + near).ravel()
    logs = _integrate_baseline(np.repeat(cells, len(near), axis=1), effects).reshape(-1, len(near))
    logs -= logs[:, [_COMPUTED]]
    beyond = offsets[_TABULATED + _COMPUTED + 1 :] - near[-1]
    gap = near[-1] - near[-2]

    def tail(edge: Floats, before: Floats, one: Floats, other: Floats) -> Floats:
        """Far out, a likelihood decays at the smaller cell's rate, times a linear term if they tie."""
        rate = np.minimum(one, other)
        growth = (one == other) * np.maximum(-np.expm1(np.minimum(before - edge - rate * gap, 0)), 0) / gap
        far: Floats = edge[:, None] - rate[:, None] * beyond + np.log1p(growth[:, None] * beyond)
        return far

    a, b, c, d = cells
    return np.hstack(
        [tail(logs[:, 0], logs[:, 1], a, d)[:, ::-1], logs, tail(logs[:, -1], logs[:, -2], b, c)]
    )


def _integrate_baseline(cells: Floats, effects: Floats) -> Floats:
    # Counting non-events changes only signs. Counting the rarer outcome keeps the mode accurate.
    flip = cells[0] + cells[2] > cells[1] + cells[3]
    a, b, c, d = np.where(flip, cells[[1, 0, 3, 2]], cells)
    effects = np.where(flip, -effects, effects)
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
        logs: Floats = events[which] * base - controls[which] * np.log1p(odds)
        logs -= treated[which] * np.log1p(odds * ratio[which])
        return logs

    reach = sd * (_REACH + 4 * np.minimum(sd, 1.5))
    integrals: Floats = a * effects + log_integrals(integrand, mode - reach, mode + reach, nodes=28)
    return integrals
