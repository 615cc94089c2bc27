"""Tables of how far a conclusion survives, and of what it means per 1,000 people."""

from collections.abc import Sequence

from tare.domain.base import Interval
from tare.domain.methods import Method
from tare.domain.result import Result
from tare.domain.robustness import MethodRobustness, Refit, Thresholds
from tare.domain.snapshot import Snapshot
from tare.domain.trials import MetaAnalysis
from tare.pipeline.absolute import absolute_risk, default_baseline_risk
from tare.reports.numbers import NONE, Numbers, fixed, probability
from tare.reports.tables.base import Row, Table
from tare.reports.words import bias_direction, bias_name, effect_name, simulated_note
from tare.wording import capital


def absolute_table(snapshot: Snapshot, result: Result, baseline: float | None = None) -> Table | None:
    """`baseline` is the risk without treatment, from 0 to 1."""
    baseline = default_baseline_risk(snapshot.meta_analysis) if baseline is None else baseline
    if not baseline:
        return None
    rows = []
    decimals = 0 if baseline >= 0.02 else 1 if baseline >= 0.002 else 2
    for method, fit in result.results.items():
        if risk := absolute_risk(fit.effect, result.measure, baseline):
            treated = (
                fixed(value, decimals)
                for value in (risk.treated.median, risk.treated.lower, risk.treated.upper)
            )
            cells = (method.label, "{} ({} to {})".format(*treated), _difference(risk.difference, decimals))
            rows.append(Row(cells, method))
    if not rows:
        return None
    header = ("Method", "With treatment, per 1,000 (95% CrI)", "Difference per 1,000 (95% CrI)")
    notes = (
        f"If {fixed(1000 * baseline, decimals)} of every 1,000 people have the event without treatment. "
        "That baseline risk is taken as known.",
        *simulated_note(snapshot),
    )
    return Table("absolute", "Absolute risk", header, tuple(rows), notes)


def _difference(difference: Interval, decimals: int) -> str:
    def worded(value: float) -> str:
        return f"{fixed(abs(value), decimals)} {'fewer' if value < 0 else 'more'}"

    return f"{worded(difference.median)} ({worded(difference.lower)} to {worded(difference.upper)})"


def tipping_point(checked: MethodRobustness, limit: float) -> str:
    return f"Over {limit:g}" if checked.tipping_multiple is None else fixed(checked.tipping_multiple, 2)


STANDING_IN = "Where a refit leaves a trial without an opinion, the whole panel's stands in."
TIPPING = (
    "The tipping multiple is how many times its expected size every bias must be for the conclusion to "
    "differ from that with no expected bias. Below 1, the method's own biases already tip it."
)


def robustness_table(snapshot: Snapshot, result: Result) -> Table | None:
    if result.robustness is None or not result.robustness.methods:
        return None
    numbers, rows = Numbers.of(result), []
    for method, checked in result.robustness.methods.items():
        medians = [refit.effect.median for refit in checked.refits if refit.effect]
        cells = (
            method.label,
            capital(checked.conclusion.label),
            f"{numbers.effect(min(medians))} to {numbers.effect(max(medians))}" if medians else NONE,
            f"{len(checked.changes):,} of {len(medians):,}",
            NONE if method is Method.UNADJUSTED else tipping_point(checked, result.robustness.multiple_limit),
        )
        rows.append(Row(cells, method, strong=bool(checked.changes)))
    header = ("Method", "The interval", "Medians across refits", "Refits that change it", "Tipping multiple")
    notes = (TIPPING, *simulated_note(snapshot))
    return Table("robustness", "Robustness of each conclusion", header, tuple(rows), notes, (0, 1))


def _refit_cells(refit: Refit, numbers: Numbers) -> tuple[str, str]:
    if refit.effect is None or refit.conclusion is None:
        return NONE, refit.note
    verdict = ("Changes: " if refit.changes_conclusion else "") + refit.conclusion.label
    return numbers.interval(refit.effect), capital(verdict) + (f". {refit.note}" if refit.note else "")


def refits_table(snapshot: Snapshot, result: Result, title: str, refits: Sequence[Refit]) -> Table:
    numbers = Numbers.of(result)
    rows = tuple(
        Row((each.label, *_refit_cells(each, numbers)), strong=each.changes_conclusion) for each in refits
    )
    header = ("Refit", f"{effect_name(snapshot.meta_analysis)} (95% CrI)", "The interval")
    return Table("refits", title, header, rows, (), (0, 2))


def tau_table(snapshot: Snapshot, result: Result) -> Table | None:
    """For a run in which the prior for heterogeneity matters."""
    if not result.tau_sensitivity:
        return None
    numbers = Numbers.of(result)
    rows = tuple(
        Row(
            (method.label, refit.label, *_refit_cells(refit, numbers)),
            method,
            strong=refit.changes_conclusion,
        )
        for method, refits in result.tau_sensitivity.items()
        for refit in refits
    )
    header = ("Method", "Prior", f"{effect_name(snapshot.meta_analysis)} (95% CrI)", "The interval")
    return Table("tau", "Other priors for heterogeneity", header, rows, simulated_note(snapshot), (0, 1, 3))


def thresholds_note(analysis: MetaAnalysis, thresholds: Thresholds, numbers: Numbers) -> str:
    low, high = map(numbers.effect, thresholds.limits)
    return (
        f"{bias_name(analysis)}. {bias_direction(analysis)} A threshold is the least bias in that trial "
        f"alone that changes the unadjusted conclusion. A dash means that none from {low} to {high} does."
    )


def thresholds_table(snapshot: Snapshot, result: Result) -> Table | None:
    thresholds = result.robustness and result.robustness.thresholds
    if not thresholds:
        return None
    numbers = Numbers.of(result)
    rows = tuple(
        Row(
            (
                row.trial,
                *(
                    NONE if bias is None else numbers.effect(bias)
                    for bias in (row.flattering, row.understating)
                ),
                numbers.interval(row.plausible) if row.plausible else NONE,
                NONE if row.probability is None else probability(row.probability),
                "Yes" if row.could_matter else "No",
            ),
            trial=row.trial,
            strong=row.could_matter,
        )
        for row in thresholds.trials
    )
    header = (
        "Trial",
        "Flattering threshold",
        "Understating threshold",
        "Plausible bias (95% range)",
        "Chance of passing a threshold",
        "Opinion could matter",
    )
    notes = (thresholds_note(snapshot.meta_analysis, thresholds, numbers), *thresholds.notes)
    return Table("thresholds", "Bias thresholds", header, rows, notes, (0, 5))
