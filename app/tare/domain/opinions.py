"""An assessor's opinion of the bias in one trial."""

from enum import StrEnum
from typing import Self

from pydantic import NonNegativeInt, model_validator

from tare.domain.base import Frozen, Normal

# The quarters of an evidence curve, from the most flattering to the least.
AREAS = "ABCD"


class Strategy(StrEnum):
    PLAIN = "plain"
    EMPIRICAL = "empirical"
    AREAS = "areas"
    CHIPS = "chips"

    @property
    def label(self) -> str:
        return _STRATEGY_LABELS[self]

    @property
    def instruction(self) -> str:
        """What an assessor is asked to do, on screen and on paper."""
        task = _TASKS[Strategy.PLAIN if self.is_range else self]
        return f"{_ABOUT_THE_CURVE} {task}" if self.shows_evidence else task

    @property
    def is_range(self) -> bool:
        return self in (Strategy.PLAIN, Strategy.EMPIRICAL)

    @property
    def shows_evidence(self) -> bool:
        return self is not Strategy.PLAIN


_STRATEGY_LABELS = {
    Strategy.PLAIN: "Range on a plain scale",
    Strategy.EMPIRICAL: "Range on the evidence curve",
    Strategy.AREAS: "Areas of the evidence curve",
    Strategy.CHIPS: "Chips on the evidence curve",
}
_ABOUT_THE_CURVE = "The curve shows the bias in other trials with the same judgements."
_TASKS = {
    Strategy.PLAIN: "Mark a range so that this trial's bias is as likely to lie inside it as outside.",
    Strategy.AREAS: (
        "Choose every area in which this trial's bias might lie. Each holds a quarter of those trials."
    ),
    Strategy.CHIPS: (
        "Put chips on the areas: the likelier this trial's bias is to lie in one, the more it gets."
    ),
}


class Opinion(Frozen):
    # A pseudonym. Names never reach a snapshot.
    assessor: str
    trial: str
    strategy: Strategy
    # Quartiles as the assessor gave them: ratios for a ratio measure, else in the outcome's units.
    lower: float | None = None
    upper: float | None = None
    # Adjacent letters in order, such as "BC".
    areas: str | None = None
    chips: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
    # The curve that the assessor saw. None stands for the analysis's own evidence.
    curve: Normal | None = None
    rationale: str = ""
    simulated: bool = False
    transcribed: bool = False
    round: int = 1

    @model_validator(mode="after")
    def _answer_fits_strategy(self) -> Self:
        if self.strategy.is_range:
            if self.lower is None or self.upper is None or self.lower > self.upper:
                raise ValueError("a range needs a lower end, and an upper end that is not below it")
        elif self.strategy is Strategy.AREAS:
            if not self.areas or self.areas not in AREAS:
                raise ValueError("choose one area, or areas that are next to each other")
        elif not any(self.chips or ()):
            raise ValueError("place at least one chip")
        return self
