"""A collection of meta-analyses, and the evidence that is fitted from it."""

from pydantic import Field

from tare.domain.base import Frozen, Interval
from tare.domain.evidence import Evidence
from tare.domain.judgements import Domain
from tare.domain.sampling import Diagnostics
from tare.domain.trials import MetaAnalysis

MAX_COLLECTION_TRIALS = 20_000


class CollectionEntry(Frozen):
    """A meta-analysis of counts, named by its title. Trials that lack a judgement are left out of a fit."""

    meta_analysis: MetaAnalysis
    outcome_type: str = ""
    clinical_area: str = ""


class Collection(Frozen):
    name: str
    entries: tuple[CollectionEntry, ...] = Field(min_length=1)
    # Whole sentences for the evidence's assumptions: each choice made on import.
    import_choices: tuple[str, ...] = ()

    @property
    def outcome_types(self) -> list[str]:
        return sorted({entry.outcome_type for entry in self.entries} - {""})

    @property
    def clinical_areas(self) -> list[str]:
        return sorted({entry.clinical_area for entry in self.entries} - {""})


class CollectionFilters(Frozen):
    """An empty filter keeps everything. Case is ignored."""

    outcome_type: str = ""
    clinical_area: str = ""


class DomainBias(Frozen):
    # The ratio of odds ratios, at risk against low risk.
    average_bias: Interval
    # The SD of the log bias between the trials of one meta-analysis.
    kappa: Interval
    # The SD of the average log bias between meta-analyses.
    phi: Interval
    # Meta-analyses with trials both at risk and at low risk. Only they show the domain's bias.
    informative: int
    # True when the figures mostly repeat the priors.
    thin: bool


class EvidenceFit(Frozen):
    evidence: Evidence
    domains: dict[Domain, DomainBias]
    meta_analyses: int
    trials: int
    filters: CollectionFilters
    diagnostics: Diagnostics
    too_thin: bool
    # Sentences that must go wherever the figures go: what is thin, what was left out and any problem.
    notes: tuple[str, ...] = ()
