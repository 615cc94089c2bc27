"""A trial's own estimate and its standard error."""

import math


def log_odds_ratio(events_treat: int, n_treat: int, events_ctrl: int, n_ctrl: int) -> tuple[float, float]:
    """Adds a half to all four cells if one is zero."""
    cells = (events_treat, n_treat - events_treat, events_ctrl, n_ctrl - events_ctrl)
    a, b, c, d = (cell + 0.5 * (0 in cells) for cell in cells)
    return math.log(a * d / (b * c)), math.sqrt(1 / a + 1 / b + 1 / c + 1 / d)


def mean_difference(
    mean_treat: float, sd_treat: float, n_treat: int, mean_ctrl: float, sd_ctrl: float, n_ctrl: int
) -> tuple[float, float]:
    return mean_treat - mean_ctrl, math.sqrt(sd_treat**2 / n_treat + sd_ctrl**2 / n_ctrl)


def hedges_g(
    mean_treat: float, sd_treat: float, n_treat: int, mean_ctrl: float, sd_ctrl: float, n_ctrl: int
) -> tuple[float, float]:
    """With the exact small-sample correction and the large-sample variance (Hedges 1981)."""
    degrees = n_treat + n_ctrl - 2
    pooled_sd = math.sqrt(((n_treat - 1) * sd_treat**2 + (n_ctrl - 1) * sd_ctrl**2) / degrees)
    correction = math.exp(math.lgamma(degrees / 2) - math.lgamma((degrees - 1) / 2)) / math.sqrt(degrees / 2)
    g = correction * (mean_treat - mean_ctrl) / pooled_sd
    return g, math.sqrt(1 / n_treat + 1 / n_ctrl + g**2 / (2 * (n_treat + n_ctrl)))
