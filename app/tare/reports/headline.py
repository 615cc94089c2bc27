"""The answer in plain words: what the effect was, what it is after adjustment, and whether that matters."""

from collections import defaultdict
from dataclasses import dataclass

from tare.domain.base import Interval
from tare.domain.methods import Method
from tare.domain.result import Result
from tare.domain.robustness import Conclusion
from tare.domain.snapshot import Snapshot
from tare.domain.trials import Counts
from tare.pipeline.conclusion import conclusion
from tare.reports.numbers import Numbers
from tare.reports.words import methods_named, simulated_note
from tare.wording import capital, counted, listed

# Fixed in advance, so that the results never choose the method: those that draw on most come first.
_PRECEDENCE = (
    Method.COMBINED,
    Method.INFORMED_RANGE,
    Method.INFORMED_AREAS,
    Method.CHIPS,
    Method.OPINION,
    Method.EVIDENCE,
)


@dataclass(frozen=True)
class Headline:
    # A few words, fit for a heading.
    verdict: str
    sentences: tuple[str, ...]
    # True if any method's conclusion differs from the unadjusted one.
    changed: bool = False

    def __str__(self) -> str:
        return " ".join(self.sentences)


def leading_method(result: Result) -> Method:
    """The method that the headline quotes and the forest plot shows."""
    return next((method for method in _PRECEDENCE if method in result.results), Method.UNADJUSTED)


def conclusion_of(effect: Interval, snapshot: Snapshot, result: Result) -> Conclusion:
    return conclusion(effect, result.event, result.measure, snapshot.options.smallest_important_effect)


def headline(snapshot: Snapshot, result: Result) -> Headline:
    if Method.UNADJUSTED not in result.results:
        return Headline("The effect cannot be estimated", (result.unavailable[Method.UNADJUSTED],))
    numbers, lead = Numbers.of(result), leading_method(result)
    effects = {method: fit.effect for method, fit in result.results.items()}
    found = {method: conclusion_of(effect, snapshot, result) for method, effect in effects.items()}
    before, was = effects.pop(Method.UNADJUSTED), found.pop(Method.UNADJUSTED)
    unit = "" if result.measure.is_ratio else f" {snapshot.meta_analysis.unit}".rstrip()
    sentences = [
        f"With the trials taken at face value, the {result.measure.label} is "
        f"{numbers.effect(before.median)}{unit} (95% credible interval {numbers.limits(before)}), and the "
        f"interval {was.label}."
    ]
    if not found:
        return Headline("Not adjusted for bias", tuple(sentences))

    differing = [method for method in found if found[method] is not was]
    outcome = f"the interval now {found[lead].label}" if lead in differing else "the conclusion is unchanged"
    simulated = ", with simulated opinions" if snapshot.simulated and lead.strategy else ""
    sentences.append(
        f"After adjustment for bias by {methods_named([lead])} ({lead.description}{simulated}) it is "
        f"{numbers.interval(effects[lead])}, and {outcome}."
    )
    for other in dict.fromkeys(found.values()):
        methods = [method for method in found if method is not lead and found[method] is other]
        if methods and other is found[lead]:
            sentences.append(f"{capital(methods_named(methods))} agree{'' if len(methods) > 1 else 's'}.")
        elif methods:
            still = "still " if other is was else ""
            sentences.append(f"Under {methods_named(methods)} the interval {still}{other.label}.")
    if not differing:
        verdict = "Adjusting for bias does not change the conclusion"
    elif len(differing) == len(found):
        verdict = "Adjusting for bias changes the conclusion"
    else:
        verdict = "The conclusion depends on the method of adjustment"
    return Headline(verdict, tuple(sentences), bool(differing))


def description(snapshot: Snapshot, result: Result) -> str:
    """What was pooled, and how to read its direction."""
    analysis = snapshot.meta_analysis
    sizes = [trial.size for trial in analysis.trials]
    text = counted(len(sizes), "trial")
    if all(sizes):
        text += f" with {sum(filter(None, sizes)):,} participants"
    if analysis.treatment and analysis.control:
        text += f", comparing {analysis.treatment} with {analysis.control}"
    side = "below" if result.event.bias_sign > 0 else "above"
    counts = isinstance(analysis.trials[0].data, Counts)
    return (
        f"{text}. {'The event' if counts else 'More of the outcome'} is {result.event.value}, so "
        f"{result.measure.label}s {side} {result.measure.no_effect:g} favour the treatment."
        + (" Counts are analysed as odds ratios." if counts else "")
    )


def cautions(snapshot: Snapshot, result: Result) -> list[str]:
    """The sentences that must stand beside the headline, wherever it goes."""
    sentences = [*simulated_note(snapshot), *result.notes]
    if result.stan and not result.stan.passed:
        sentences.append(result.stan.verdict)
    return list(dict.fromkeys(sentences))


def robustness_sentences(result: Result) -> list[str]:
    """Names every check that changes a conclusion."""
    if result.robustness is None or not result.robustness.methods:
        return []
    checked = result.robustness.methods
    refits = sum(refit.effect is not None for each in checked.values() for refit in each.refits)
    changes = sum(len(each.changes) for each in checked.values())
    if not changes:
        return [f"None of {counted(refits, 'refit')}, each with one thing changed, alters a conclusion."]
    sentences = [
        f"Of {counted(refits, 'refit')}, each with one thing changed, {changes:,} "
        f"alter{'s' * (changes == 1)} a conclusion."
    ]
    by_cause: dict[str, list[Method]] = defaultdict(list)
    for method, each in checked.items():
        parts = [
            f"{check.label.lower()} ({listed((r.label for r in each.changes if r.check is check), 12)})"
            for check in dict.fromkeys(refit.check for refit in each.changes)
        ]
        by_cause["; ".join(parts)].append(method)
    return sentences + [
        f"For {methods_named(methods)}: {cause}." for cause, methods in by_cause.items() if cause
    ]
