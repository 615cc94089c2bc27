"""The measure in which a meta-analysis is analysed, and the size of one unit of it."""

import math

from tare.domain.base import Normal
from tare.domain.measures import Measure
from tare.domain.options import Options
from tare.domain.trials import Counts, Estimate, Means, MetaAnalysis, Trial
from tare.errors import InputError

# The plain scale runs from 0.4 to 2.5 whatever the evidence says, so that it hints at nothing.
_PLAIN_REACH = math.log(2.5)
_CURVE_REACH = 3.0


def analysed_measure(meta_analysis: MetaAnalysis) -> Measure:
    """Counts are analysed as odds ratios, whatever measure their source chose."""
    if all(isinstance(trial.data, Counts) for trial in meta_analysis.trials):
        return Measure.ODDS_RATIO
    return meta_analysis.measure


def to_analysis_scale(value: float, measure: Measure) -> float:
    return math.log(value) if measure.is_ratio else value


def as_reported(value: float, measure: Measure) -> float:
    # A heavy-tailed prior can put a limit beyond the largest ratio that a float holds.
    return math.exp(max(-700.0, min(value, 700.0))) if measure.is_ratio else float(value)


def important_effect_problem(options: Options, measure: Measure) -> str | None:
    effect = options.smallest_important_effect
    if effect is not None and effect <= 0 and measure.is_ratio:
        return "give a ratio above 0, such as 0.8, not its logarithm."
    return None


def bias_unit(meta_analysis: MetaAnalysis, options: Options) -> float:
    """What one unit of a log odds ratio's priors and scales stands for in this meta-analysis."""
    measure = analysed_measure(meta_analysis)
    if not measure.has_unit:
        return 1.0
    if options.scale:
        return options.scale
    spreads = [spread for trial in meta_analysis.trials if (spread := _within_trial_spread(trial))]
    freedom = sum(degrees for _, degrees in spreads)
    if not freedom:
        raise InputError(
            f"A {measure.label} is in the outcome's own units, and these trials do not show how large "
            "those are. Give a scale: the outcome's typical standard deviation between participants."
        )
    return math.sqrt(math.fsum(squares for squares, _ in spreads) / freedom)


def assessors_scale(unit: float, curve: Normal | None) -> tuple[float, float]:
    """The ends of the scale on which a bias is judged, on screen and on paper."""
    if curve is None:
        return -_PLAIN_REACH * unit, _PLAIN_REACH * unit
    reach = _CURVE_REACH * max(curve.sd, unit / 15)
    return min(curve.mean - reach, -reach / 3), max(curve.mean + reach, reach / 3)


def _within_trial_spread(trial: Trial) -> tuple[float, int] | None:
    """The sum of squares within arms, and its degrees of freedom."""
    data = trial.data
    if isinstance(data, Means):
        squares = (data.n_treat - 1) * data.sd_treat**2 + (data.n_ctrl - 1) * data.sd_ctrl**2
        return squares, data.n_treat + data.n_ctrl - 2
    if isinstance(data, Estimate) and data.n_treat and data.n_ctrl:
        degrees = data.n_treat + data.n_ctrl - 2
        return degrees * data.se**2 / (1 / data.n_treat + 1 / data.n_ctrl), degrees
    return None
