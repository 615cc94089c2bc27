"""Risk-of-bias judgements, and the profiles that they form."""

from enum import StrEnum
from itertools import product
from typing import NamedTuple

from tare.domain.base import Frozen


class Risk(StrEnum):
    LOW = "low"
    UNCLEAR = "unclear"
    HIGH = "high"


class Domain(StrEnum):
    SEQUENCE_GENERATION = "sequence_generation"
    ALLOCATION_CONCEALMENT = "allocation_concealment"
    BLINDING = "blinding"
    INCOMPLETE_DATA = "incomplete_data"

    @property
    def label(self) -> str:
        return self.value.replace("_", " ").capitalize()


# Assessors also see incomplete data, but the evidence shows no bias from it.
PROFILE_DOMAINS = (Domain.SEQUENCE_GENERATION, Domain.ALLOCATION_CONCEALMENT, Domain.BLINDING)


class Judgement(Frozen):
    risk: Risk
    support: str = ""


class Profile(NamedTuple):
    """True where a domain is at high or unclear risk."""

    sequence_generation: bool
    allocation_concealment: bool
    blinding: bool

    @property
    def domains_at_risk(self) -> tuple[Domain, ...]:
        return tuple(domain for domain, at_risk in zip(PROFILE_DOMAINS, self, strict=True) if at_risk)

    @property
    def label(self) -> str:
        names = " + ".join(domain.label.lower() for domain in self.domains_at_risk)
        return names.capitalize() or "Low risk on all three"


PROFILES_AT_RISK = tuple(Profile(*flags) for flags in product((False, True), repeat=3) if any(flags))
