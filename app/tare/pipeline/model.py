"""The arrays that a model is fitted to. Both engines and the pack's R script take theirs from here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tare.domain.base import Normal
from tare.domain.measures import Event, Measure
from tare.domain.methods import Method
from tare.domain.options import TauPrior
from tare.domain.snapshot import Snapshot
from tare.domain.trials import Counts, Estimate, Means, Trial
from tare.errors import InputError
from tare.pipeline.opinions import Panel, gather
from tare.pipeline.priors import Priors, method_priors, usable_evidence
from tare.pipeline.scales import analysed_measure, bias_unit
from tare.stats import effect_sizes
from tare.stats.arrays import Floats

DEFAULT_TAU_BOUND = 2.0
DEFAULT_EFFECT_SD = math.sqrt(1e5)


@dataclass(frozen=True)
class CountArrays:
    events_treat: NDArray[np.int64]
    n_treat: NDArray[np.int64]
    events_ctrl: NDArray[np.int64]
    n_ctrl: NDArray[np.int64]


@dataclass(frozen=True)
class Bias:
    """Each trial's `m` and `s` on the analysis scale, so already signed for the event."""

    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class Model:
    """Every array follows `names`: the informative trials, sorted so that the order of rows is irrelevant."""

    event: Event
    measure: Measure
    names: tuple[str, ...]
    # None when the likelihood is normal, on `estimates` and `standard_errors`.
    counts: CountArrays | None
    estimates: Floats
    standard_errors: Floats
    # In the units of the analysis scale, with the defaults filled in. The effect's prior has mean 0.
    tau_prior: TauPrior
    effect_prior_sd: float
    unit: float
    uninformative: dict[str, str]
    # Why the data do not bound the effect, if they do not. No model is then to be fitted.
    unbounded: str | None
    panel: Panel
    priors: Priors

    @property
    def biases(self) -> dict[Method, Bias]:
        """For each method that has priors, the unadjusted analysis first."""
        return {method: self.bias(priors) for method, priors in self.priors.by_method.items()}

    def bias(self, priors: Mapping[str, Normal]) -> Bias:
        mean = np.array([priors[name].mean if name in priors else 0.0 for name in self.names])
        sd = np.array([priors[name].sd if name in priors else 0.0 for name in self.names])
        return Bias(self.event.bias_sign * mean + 0.0, sd)


def build_model(snapshot: Snapshot) -> Model:
    meta_analysis, options = snapshot.meta_analysis, snapshot.options
    measure = analysed_measure(meta_analysis)
    uninformative = {trial.name: why for trial in meta_analysis.trials if (why := _uninformative(trial))}
    trials = sorted((t for t in meta_analysis.trials if t.name not in uninformative), key=lambda t: t.name)
    names = tuple(trial.name for trial in trials)
    estimates, errors = np.array([_estimate(trial, measure) for trial in trials]).reshape(-1, 2).T
    counts = _count_arrays(trials)
    try:
        unit = bias_unit(meta_analysis, options)
    except InputError:
        if not (options.tau_prior and options.effect_prior_sd):
            raise
        # No default prior needs a scale here. The unit sets only tolerances and sensitivity analyses.
        unit = math.sqrt(np.mean(errors**2) + np.var(estimates))
    if not 1e-18 <= unit <= 1e18:
        raise InputError(
            f"The outcome's scale, {unit:.3g}, is too extreme to compute with. Use another unit."
        )
    panel = gather(snapshot, usable_evidence(snapshot))
    return Model(
        event=meta_analysis.event,
        measure=measure,
        names=names,
        counts=counts,
        estimates=estimates,
        standard_errors=errors,
        tau_prior=options.tau_prior or TauPrior(scale=DEFAULT_TAU_BOUND * unit),
        effect_prior_sd=options.effect_prior_sd or DEFAULT_EFFECT_SD * unit,
        unit=unit,
        uninformative=uninformative,
        unbounded=why_unbounded(trials),
        panel=panel,
        priors=method_priors(snapshot, panel, names),
    )


def _uninformative(trial: Trial) -> str | None:
    data = trial.data
    if isinstance(data, Counts):
        events = data.events_treat + data.events_ctrl
        if events == 0:
            return "No events in either arm"
        if events == data.n_treat + data.n_ctrl:
            return "Only events in both arms"
    return None


def _estimate(trial: Trial, measure: Measure) -> tuple[float, float]:
    data = trial.data
    if isinstance(data, Estimate):
        return data.estimate, data.se
    if isinstance(data, Counts) and measure is Measure.ODDS_RATIO:
        return effect_sizes.log_odds_ratio(data.events_treat, data.n_treat, data.events_ctrl, data.n_ctrl)
    if isinstance(data, Means) and measure is Measure.STANDARDISED_MEAN_DIFFERENCE:
        if data.n_treat + data.n_ctrl < 4:
            raise InputError(f"{trial.name} is too small for a {measure.label}, which needs 4 participants.")
        return effect_sizes.hedges_g(**data.model_dump())
    if isinstance(data, Means) and not measure.is_ratio:
        return effect_sizes.mean_difference(**data.model_dump())
    raise InputError(
        f"{trial.name} gives {type(data).__name__.lower()}, which cannot be pooled with {measure.label}s. "
        "Give every trial in the same form, or choose the measure that fits them."
    )


def _count_arrays(trials: list[Trial]) -> CountArrays | None:
    tables = [trial.data for trial in trials if isinstance(trial.data, Counts)]
    if len(tables) < len(trials):
        return None
    rows = [(t.events_treat, t.n_treat, t.events_ctrl, t.n_ctrl) for t in tables]
    return CountArrays(*np.array(rows, dtype=np.int64).reshape(-1, 4).T)


def why_unbounded(trials: list[Trial]) -> str | None:
    if not trials:
        return "The data say nothing about the odds ratio: every trial has no events, or only events."
    tables = [trial.data for trial in trials if isinstance(trial.data, Counts)]
    if len(tables) < len(trials):
        return None
    treated = [(table.events_treat, table.n_treat) for table in tables]
    controls = [(table.events_ctrl, table.n_ctrl) for table in tables]
    for limit, (low_arm, low), (high_arm, high) in (
        ("small", ("treated", treated), ("control", controls)),
        ("large", ("control", controls), ("treated", treated)),
    ):
        none = [events == 0 for events, _ in low]
        every = [events == size for events, size in high]
        if all(none):
            cause = f"no {low_arm} arm has an event"
        elif all(every):
            cause = f"everyone in the {high_arm} arms has the event"
        elif all(map(max, none, every)):
            cause = f"each trial has no events in its {low_arm} arm, or only events in its {high_arm} arm"
        else:
            continue
        return (
            f"The data do not bound the effect: among the informative trials, {cause}, "
            f"so the odds ratio could be as {limit} as any prior allows."
        )
    return None
