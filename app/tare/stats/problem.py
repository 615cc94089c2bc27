"""What a posterior depends on: the trials' likelihoods, their biases and the priors."""

from dataclasses import dataclass, replace

import numpy as np

from tare.stats.arrays import Flags, Floats, Indices
from tare.stats.likelihoods import Likelihoods

_FAR = 1e6
_BLOCK = 100_000


@dataclass(frozen=True)
class Heterogeneity:
    """The prior for tau. For the log-normal, `location` and `scale` describe log tau²."""

    family: str
    scale: float
    location: float = 0.0

    @property
    def support(self) -> tuple[float, float]:
        """A prior without a bound is followed to a million times its typical tau."""
        if self.family == "log_normal":
            typical = float(np.exp(np.clip(self.location / 2, -50, 50)))
            return typical * float(np.exp(-min(3.25 * self.scale, 40) - 1)), typical * _FAR
        return 0.0, self.scale * (1 if self.family == "uniform" else _FAR)

    def log_density(self, tau: Floats, knee: float) -> Floats:
        """Of u, where tau is `knee * sinh(u)`, up to a constant."""
        logs: Floats = self._log_density(tau) + np.log(np.hypot(tau, knee))
        return logs

    def _log_density(self, tau: Floats) -> Floats:
        if self.family == "half_normal":
            return -0.5 * (tau / self.scale) ** 2
        if self.family == "half_cauchy":
            return -np.log1p((tau / self.scale) ** 2)
        if self.family == "log_normal":
            log_tau: Floats = np.log(tau)
            return -0.5 * ((2 * log_tau - self.location) / self.scale) ** 2 - log_tau
        return np.zeros_like(tau)


@dataclass(frozen=True)
class Problem:
    likelihoods: Likelihoods
    # Which of the likelihoods take part, and each one's bias.
    trials: Indices
    bias_mean: Floats
    bias_sd: Floats
    tau_prior: Heterogeneity
    effect_prior_sd: float
    unit: float = 1.0

    def only(self, kept: Indices | Flags) -> "Problem":
        return replace(
            self, trials=self.trials[kept], bias_mean=self.bias_mean[kept], bias_sd=self.bias_sd[kept]
        )

    def terms(self, tau: Floats, effects: Floats) -> Floats:
        """Each trial's log likelihood, for one row of effects at each tau."""
        result = np.empty((len(self.trials), *effects.shape))
        size = max(1, _BLOCK // effects.size)
        for start in range(0, len(result), size):
            part = (slice(start, start + size), None, None)
            result[part[0]] = self.likelihoods.log_marginal(
                self.trials[part], effects + self.bias_mean[part], tau[:, None] ** 2 + self.bias_sd[part] ** 2
            )
        return result

    def approximate(self, tau: Floats) -> tuple[Floats, Floats, Floats]:
        """With normal likelihoods: the effect's mean and SD at each tau, and tau's log likelihood."""
        estimates = self.likelihoods.estimates[self.trials] - self.bias_mean
        weights = 1 / (self.likelihoods.variances[self.trials] + self.bias_sd**2 + tau[:, None] ** 2)
        precision = weights.sum(axis=1) + self.effect_prior_sd**-2
        mean = weights @ estimates / precision
        misfit = (weights * (estimates - mean[:, None]) ** 2).sum(axis=1) + (mean / self.effect_prior_sd) ** 2
        return mean, precision**-0.5, 0.5 * (np.log(weights).sum(axis=1) - np.log(precision) - misfit)
