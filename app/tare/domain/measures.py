"""Effect measures, and the direction of benefit."""

from enum import StrEnum


class Event(StrEnum):
    """Whether more of the outcome (more events, or a higher score) is bad or good."""

    HARMFUL = "harmful"
    BENEFICIAL = "beneficial"

    @property
    def bias_sign(self) -> int:
        """Turns a stored bias into a bias on the analysis scale."""
        return 1 if self is Event.HARMFUL else -1


class Measure(StrEnum):
    ODDS_RATIO = "odds_ratio"
    RISK_RATIO = "risk_ratio"
    HAZARD_RATIO = "hazard_ratio"
    RATIO = "ratio"
    MEAN_DIFFERENCE = "mean_difference"
    STANDARDISED_MEAN_DIFFERENCE = "standardised_mean_difference"
    DIFFERENCE = "difference"

    @property
    def is_ratio(self) -> bool:
        """Ratios are analysed as logarithms and shown as ratios."""
        return self.endswith("ratio")

    @property
    def has_unit(self) -> bool:
        """Whether effects and biases are in the outcome's own unit."""
        return self in (Measure.MEAN_DIFFERENCE, Measure.DIFFERENCE)

    @property
    def no_effect(self) -> float:
        return 1.0 if self.is_ratio else 0.0

    @property
    def label(self) -> str:
        return self.value.replace("_", " ")

    @property
    def bias_label(self) -> str:
        return f"ratio of {self.label}s" if self.is_ratio else f"bias in the {self.label}"
