"""The data that stan/bias_adjusted.stan takes, as plain lists and numbers that are ready for JSON."""

from typing import Any

from tare.domain.options import TauFamily, TauPrior
from tare.domain.trials import Counts
from tare.pipeline.model import Bias, Model
from tare.stats.arrays import Floats

_TAU_FAMILIES = {
    TauFamily.UNIFORM: 1,
    TauFamily.HALF_NORMAL: 2,
    TauFamily.HALF_CAUCHY: 3,
    TauFamily.LOG_NORMAL: 4,
}


def stan_data(model: Model, bias: Bias, keep_trial_effects: bool = False) -> dict[str, Any]:
    """Trials are in the order of `model.names`."""
    data = estimates_data(model.estimates, model.standard_errors, model.effect_prior_sd, model.tau_prior)
    if model.counts:
        data |= {"binomial": 1, "estimate": [], "se": []}
        data |= {column: getattr(model.counts, column).tolist() for column in Counts.model_fields}
    return data | {
        "bias_mean": bias.mean.tolist(),
        "bias_sd": bias.sd.tolist(),
        "keep_trial_effects": int(keep_trial_effects),
    }


def estimates_data(
    estimates: Floats, errors: Floats, effect_sd: float, tau_prior: TauPrior
) -> dict[str, Any]:
    """For a normal likelihood and no bias."""
    return {
        "N": len(estimates),
        "binomial": 0,
        **{column: [] for column in Counts.model_fields},
        "estimate": estimates.tolist(),
        "se": errors.tolist(),
        "bias_mean": [0.0] * len(estimates),
        "bias_sd": [0.0] * len(estimates),
        "effect_sd": effect_sd,
        "tau_family": _TAU_FAMILIES[tau_prior.family],
        "tau_scale": tau_prior.scale,
        "tau_location": tau_prior.location,
        "keep_trial_effects": 0,
    }
