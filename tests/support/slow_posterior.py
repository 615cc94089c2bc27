"""The bias-adjusted posterior by slow, plain integration that shares no code with the exact engine.

Fixed grids cannot follow heavy tails, hundreds of trials or trials in sharp conflict. Here every window
is found by search, which is safe because the integrands in an effect or a baseline are log-concave.
Windows are then covered densely: by Gauss-Legendre rules, or by splines of the log density.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

LEVELS = (0.5, 0.025, 0.975)
DROP = 24


def zoom(log_density, low, high, count=13):
    """Narrows windows until each just holds all that is within DROP of its peak."""
    for _ in range(80):
        logs = log_density(np.linspace(low, high, count))
        inside = logs >= logs.max(axis=0) - DROP
        first = np.maximum(inside.argmax(axis=0) - 1, 0)
        last = np.minimum(count - inside[::-1].argmax(axis=0), count - 1)
        step = (high - low) / (count - 1)
        low, high = low + first * step, low + last * step
        if np.all(last - first > count / 2):
            return low, high
    raise AssertionError("no window was found")


def log_integral(log_density, edges, count):
    rule = np.polynomial.legendre.leggauss(count)
    nodes, weights = (part.reshape(-1, *[1] * edges[0].ndim) for part in rule)
    panels = [
        log_density(low + (high - low) * (nodes + 1) / 2) + np.log(weights * (high - low) / 2 + 1e-300)
        for low, high in pairwise(edges)
    ]
    return logsumexp(np.concatenate(panels), axis=0)


class Binomial:
    def __init__(self, events_treat, n_treat, events_ctrl, n_ctrl):
        a, b, c, d = events_treat, n_treat - events_treat, events_ctrl, n_ctrl - events_ctrl
        self.estimate = np.log((a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)))
        self.se = np.sqrt(sum(1 / (cell + 0.5) for cell in (a, b, c, d)))
        reach = np.arcsinh(150 / self.se)
        effects = self.estimate + self.se * np.sinh(np.linspace(-reach, reach, 801))

        def joint(base):
            treated = a * log_expit(base + effects) + b * log_expit(-base - effects)
            return treated + c * log_expit(base) + d * log_expit(-base)

        window = zoom(joint, np.full(len(effects), -250.0), np.full(len(effects), 250.0))
        logs = log_integral(joint, np.linspace(*window, 7), 24)
        self.ends, self.slopes = effects[[0, -1]], (min(a, d), -min(b, c))
        self.spline = CubicSpline(effects, logs - logs.max())

    def log_likelihood(self, effect):
        inside = np.clip(effect, *self.ends)
        return self.spline(inside) + np.where(effect < inside, *self.slopes) * (effect - inside)

    def log_marginal(self, mean, sd):
        if not np.any(sd):
            return self.log_likelihood(mean)

        def joint(effect):
            return self.log_likelihood(effect) - 0.5 * ((effect - mean) / sd) ** 2

        # The peak is pulled from the mean toward the estimate, by no more than the steepest slope allows.
        pull = np.clip(self.estimate - mean, self.slopes[1] * sd**2, self.slopes[0] * sd**2)
        low, high = zoom(joint, mean + np.minimum(pull, 0) - 9 * sd, mean + np.maximum(pull, 0) + 9 * sd)
        bends = (np.clip(self.estimate + side * 5 * self.se, low, high) for side in (-1, 1))
        return log_integral(joint, [low, *bends, high], 32) - np.log(sd)


class Gaussian:
    def __init__(self, estimate, se):
        self.estimate, self.se = estimate, se

    def log_marginal(self, mean, sd):
        variance = self.se**2 + sd**2
        return -0.5 * ((self.estimate - mean) ** 2 / variance + np.log(variance))


def tau_distribution(prior):
    if prior.family == "log_normal":
        return stats.lognorm(prior.scale / 2, scale=np.exp(prior.location / 2))
    families = {"uniform": stats.uniform, "half_normal": stats.halfnorm, "half_cauchy": stats.halfcauchy}
    return families[prior.family](scale=prior.scale)


def quantiles(cdf, low, high):
    return np.array([brentq(lambda x, p=p: cdf(x) - p * cdf(high), low, high, xtol=1e-10) for p in LEVELS])


def quantiles_of_density(points, density):
    return quantiles(CubicSpline(points, density).antiderivative(), points[0], points[-1])


class SlowPosterior:
    """Each row is four counts, or an estimate and its SE. Each bias is a mean and SD on the analysis scale.

    `effect` and `tau` are medians with lower and upper limits. Identical trials are computed once.
    """

    def __init__(self, rows, biases, tau_prior, effect_sd=1e5**0.5, taus=121, effects=61):
        self.trials = list(zip(rows, biases or [(0, 0)] * len(rows), strict=True))
        self.likelihoods = {row: (Binomial if len(row) == 4 else Gaussian)(*row) for row in set(rows)}
        self.effect_sd, prior = effect_sd, tau_distribution(tau_prior)

        def log_prior(log_tau):
            return prior.logpdf(np.exp(log_tau)) + log_tau

        def log_marginal(log_tau):
            points, logs = self._rows(np.exp(log_tau), 25)
            return logsumexp(logs, axis=0) + np.log(points[1] - points[0]) + log_prior(log_tau)

        smallest = min(prior.ppf(1e-7), 1e-6 * min(each.se for each in self.likelihoods.values()))
        largest = min(prior.support()[1] * (1 - 1e-12), 1e5 * max(1, prior.median()))
        low, high = zoom(log_marginal, np.log(smallest), np.log(largest), 25)
        # Steps are closest at the peak, where a uniform prior's bound may also be.
        coarse = np.linspace(low, high, 25)
        peak, scale = coarse[log_marginal(coarse).argmax()], (high - low) / 12
        u = np.linspace(*np.arcsinh((np.array([low, high]) - peak) / scale), taus)
        log_tau = peak + scale * np.sinh(u)
        self.taus = np.exp(log_tau)
        self.points, self.logs = self._rows(self.taus, effects)

        self.low, self.width = self.points[0], self.points[-1] - self.points[0]
        peaks, fine = self.logs.max(axis=0), np.linspace(0, 1, 1001)
        self.logs -= peaks
        densities = np.exp(CubicSpline(np.linspace(0, 1, effects), self.logs)(fine))
        self._cdfs = [CubicSpline(fine, column).antiderivative() for column in densities.T]
        masses = np.array([cdf(1) for cdf in self._cdfs])
        log_density = peaks + np.log(masses * self.width * np.cosh(u)) + log_prior(log_tau)
        density = np.exp(log_density - log_density.max())
        self.tau = np.exp(peak + scale * np.sinh(quantiles_of_density(u, density)))
        weights = density * CubicSpline(u, np.eye(taus)).integrate(u[0], u[-1]) + 1e-250
        self._weights = weights / weights.sum() / masses
        self.effect = quantiles(self.probability_below, self.points.min(), self.points.max())

    def _term(self, trial, effect, tau):
        row, (mean, sd) = trial
        return self.likelihoods[row].log_marginal(effect + mean, np.hypot(tau, sd))

    def _rows(self, tau, count):
        copies = Counter(self.trials)

        def log_density(effect):
            terms = (copies[trial] * self._term(trial, effect, tau) for trial in copies)
            return sum(terms) - 0.5 * (effect / self.effect_sd) ** 2

        centres = [0, *(self.likelihoods[row].estimate - mean for row, (mean, _) in copies)]
        reach = 30 * (tau + max(self.likelihoods[row].se + sd for row, (_, sd) in copies))
        points = np.linspace(*zoom(log_density, min(centres) - reach, max(centres) + reach), count)
        return points, log_density(points)

    def probability_below(self, effect):
        shares = np.clip((effect - self.low) / self.width, 0, 1)
        return self._weights @ [cdf(share) for cdf, share in zip(self._cdfs, shares, strict=True)]

    def true_effect(self, index=None):
        """Quantiles of one trial's effect without its bias or, given no trial, of a new trial's."""
        trial = None if index is None else self.trials[index]
        features = [(self.effect[0], (self.effect[2] - self.effect[1]) / 40)]
        if trial:
            own = self.likelihoods[trial[0]]
            features.append((own.estimate - trial[1][0], own.se))
        centres = [centre for centre, _ in features]
        low = min((self.low - 7 * self.taus).min(), min(centres) - 1)
        high = max((self.low + self.width + 7 * self.taus).max(), max(centres) + 1)
        grids = [
            centre + scale * np.sinh(np.arange(*np.arcsinh((np.array([low, high]) - centre) / scale), 0.04))
            for centre, scale in features
        ]
        points = np.unique(np.concatenate(grids))
        logs = self.logs - (self._term(trial, self.points, self.taus) if trial else 0)
        mixed = []
        for row, tau in enumerate(self.taus):
            others = CubicSpline(self.points[:, row], logs[:, row])
            edges = [np.clip(points + z * tau, *self.points[[0, -1], row]) for z in (-300, -6, 6, 300)]

            def joint(effect, others=others, tau=tau):
                return others(effect) - 0.5 * ((points - effect) / tau) ** 2

            mixed.append(log_integral(joint, edges, 40) + np.log(self._weights[row] / self.width[row] / tau))
        total = logsumexp(mixed, axis=0) + (self._term(trial, points, 0) if trial else 0)
        return quantiles_of_density(points, np.exp(total - total.max()))
