"""The names that files give to effect measures."""

import re

from tare.domain.measures import Measure
from tare.importers.text import key

_MEASURES = {
    Measure.ODDS_RATIO: r"or|petoor|(peto)?oddsratios?",
    Measure.RISK_RATIO: r"rr|riskratios?|relativerisks?",
    Measure.HAZARD_RATIO: r"hr|hazardratios?",
    Measure.STANDARDISED_MEAN_DIFFERENCE: r"smd|g|hedgesg|cohensd|(std|standardi[sz]ed)meandifferences?",
    Measure.MEAN_DIFFERENCE: r"w?md|(weighted)?meandifferences?",
    Measure.RATIO: r"irr|rom|\w*ratio(s|of\w+)?",
    Measure.DIFFERENCE: r"rd|\w*difference\w*",
}
_LOG = re.compile(r"^(log|ln)")


def measure_named(name: str) -> Measure | None:
    letters = _LOG.sub("", key(name)[:100])
    return next((measure for measure, pattern in _MEASURES.items() if re.fullmatch(pattern, letters)), None)


def heading_is_logged(heading: str) -> bool | None:
    """metafor's yi and meta's TE are always on the analysis scale. None when the heading does not say."""
    if _LOG.match(key(heading)) or key(heading) in ("yi", "te"):
        return True
    measure = measure_named(heading)
    return False if measure and measure.is_ratio else None


def recipe_measure(name: str) -> str:
    """RevMan's code or label for a measure, as Tare writes it in a sentence."""
    if "peto" in key(name):
        return "Peto odds ratio"
    if key(name) in ("rd", "riskdifference"):
        return "risk difference"
    measure = measure_named(name)
    if measure in (None, Measure.RATIO, Measure.DIFFERENCE):
        return name.lower() or "estimate"
    return measure.label
