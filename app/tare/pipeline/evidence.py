"""The built-in evidence on bias, and where a set of evidence applies."""

import math
from typing import NamedTuple

from tare.domain.base import Normal
from tare.domain.evidence import Evidence, ProfileEvidence
from tare.domain.judgements import PROFILES_AT_RISK, Profile
from tare.domain.measures import Measure
from tare.domain.trials import MetaAnalysis
from tare.pipeline.scales import analysed_measure


class DomainBias(NamedTuple):
    """A domain's average ratio of odds ratios with its 95% interval, and how much the bias varies."""

    ratio: float
    lower: float
    upper: float
    # SDs of the log ratio between trials, and between meta-analyses.
    kappa: float
    phi: float


_SOURCE = (
    "Savović J, Turner RM, Mawdsley D, et al. Association between risk-of-bias assessments and results of "
    "randomized trials in Cochrane reviews: the ROBES meta-epidemiologic study. American Journal of "
    "Epidemiology 2018;187:1113–1122, Table 5 (multivariable analyses)."
)
_ASSUMPTIONS = (
    "Biases from different domains are taken to be independent and to add on the log odds ratio scale. "
    "Each curve allows for uncertainty in the average bias, and for its variation between meta-analyses and "
    "between trials. The figures concern odds ratios in randomised trials judged with the original Cochrane "
    "tool. They are not the distributions of Rhodes et al. (2020), which are narrower."
)


def _profile_evidence(profile: Profile, domains: tuple[DomainBias, ...]) -> ProfileEvidence:
    at_risk = [domain for domain, flagged in zip(domains, profile, strict=True) if flagged]
    uncertainty = sum((math.log(domain.upper / domain.lower) / 3.92) ** 2 for domain in at_risk)
    variation = sum(domain.kappa**2 + domain.phi**2 for domain in at_risk)
    mean = sum(math.log(domain.ratio) for domain in at_risk)
    return ProfileEvidence(
        profile=profile,
        curve=Normal(mean=mean, sd=math.sqrt(uncertainty + variation)),
        average_sd=math.sqrt(uncertainty),
    )


def _robes(name: str, outcomes: str, *domains: DomainBias) -> Evidence:
    return Evidence(
        name=f"robes-{name}",
        title=f"ROBES, {outcomes}",
        source=_SOURCE,
        assumptions=_ASSUMPTIONS,
        measure=Measure.ODDS_RATIO,
        randomised_only=True,
        profiles=tuple(_profile_evidence(profile, domains) for profile in PROFILES_AT_RISK),
    )


# Each set gives sequence generation, allocation concealment and blinding, in that order.
BUILT_IN: dict[str, Evidence] = {
    evidence.name: evidence
    for evidence in (
        _robes(
            "subjective",
            "subjective or mixed outcomes",
            DomainBias(0.94, 0.84, 1.04, kappa=0.08, phi=0.11),
            DomainBias(0.95, 0.86, 1.07, kappa=0.10, phi=0.08),
            DomainBias(0.84, 0.75, 0.95, kappa=0.17, phi=0.19),
        ),
        _robes(
            "mortality",
            "mortality",
            DomainBias(0.92, 0.75, 1.18, kappa=0.14, phi=0.14),
            DomainBias(0.92, 0.74, 1.13, kappa=0.11, phi=0.15),
            DomainBias(0.87, 0.73, 1.03, kappa=0.10, phi=0.10),
        ),
        _robes(
            "objective",
            "objective outcomes other than mortality",
            DomainBias(1.06, 0.90, 1.28, kappa=0.14, phi=0.20),
            DomainBias(0.94, 0.81, 1.08, kappa=0.07, phi=0.09),
            DomainBias(0.95, 0.79, 1.12, kappa=0.09, phi=0.10),
        ),
        _robes(
            "all",
            "all outcomes",
            DomainBias(0.95, 0.88, 1.03, kappa=0.08, phi=0.11),
            DomainBias(0.96, 0.88, 1.03, kappa=0.06, phi=0.07),
            DomainBias(0.88, 0.81, 0.94, kappa=0.10, phi=0.12),
        ),
    )
}


def evidence_problem(evidence: Evidence, meta_analysis: MetaAnalysis) -> str | None:
    """Why this evidence cannot serve this meta-analysis, if it cannot."""
    title, measure = evidence.title or evidence.name, analysed_measure(meta_analysis)
    if evidence.measure not in (None, measure):
        return (
            f"The evidence “{title}” is about {evidence.measure.label}s, and this meta-analysis pools "
            f"{measure.label}s. Supply evidence of your own for this measure."
        )
    if evidence.randomised_only and not meta_analysis.randomised:
        return (
            f"The evidence “{title}” is about randomised trials, and this meta-analysis includes other "
            "designs. Supply evidence of your own for them."
        )
    units = evidence.unit.casefold(), meta_analysis.unit.casefold()
    if not measure.is_ratio and all(units) and units[0] != units[1]:
        return f"The evidence “{title}” is in {evidence.unit}, and this outcome is in {meta_analysis.unit}."
    return scale_problem(evidence, measure)


def scale_problem(evidence: Evidence, measure: Measure) -> str | None:
    """As logarithms, such means would say that every flaw understates the treatment by 65% or more."""
    if measure.is_ratio and all(row.curve.mean > 0.5 for row in evidence.profiles):
        return (
            f"The means in “{evidence.title or evidence.name}” look like ratios. "
            "Give their natural logarithms: a ratio of 0.85 is −0.16."
        )
    return None
