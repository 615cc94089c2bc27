"""The choices that an analyst can make about the model."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat
from pydantic_core import PydanticCustomError

from tare.domain.base import Frozen
from tare.domain.mixture import MixtureOptions


def _within_reach(size: float) -> float:
    """Wide enough for any unit, and narrow enough that a precision neither overflows nor vanishes."""
    if not 1e-20 <= size <= 1e20:
        raise PydanticCustomError("size", "Input should be from 1e-20 to 1e20")
    return size


Size = Annotated[float, Field(gt=0), AfterValidator(_within_reach)]


class TauFamily(StrEnum):
    UNIFORM = "uniform"
    HALF_NORMAL = "half_normal"
    HALF_CAUCHY = "half_cauchy"
    LOG_NORMAL = "log_normal"


class TauPrior(Frozen):
    family: TauFamily = TauFamily.UNIFORM
    # The uniform's upper bound, the half-normal's or half-Cauchy's scale, or the SD of log tau².
    scale: Size = 2.0
    # The mean of log tau², for the log-normal alone.
    location: float = Field(default=0.0, ge=-100, le=100)

    @property
    def label(self) -> str:
        if self.family is TauFamily.UNIFORM:
            return f"Uniform from 0 to {self.scale:.3g}"
        if self.family is TauFamily.LOG_NORMAL:
            return f"Log-normal variance (log mean {self.location:.3g}, SD {self.scale:.3g})"
        shape = "Half-normal" if self.family is TauFamily.HALF_NORMAL else "Half-Cauchy"
        return f"{shape} with scale {self.scale:.3g}"


class Pooling(StrEnum):
    MEDIAN = "median"
    LINEAR = "linear"
    LOGARITHMIC = "logarithmic"


class Options(Frozen):
    # None stands for the default, which is scaled to the outcome's units.
    tau_prior: TauPrior | None = None
    effect_prior_sd: Size | None = None
    # What one unit of the default priors is, in the units of a difference.
    scale: Size | None = None
    pooling: Pooling = Pooling.MEDIAN
    opinion_weight: PositiveFloat = 1.0
    evidence_weight: PositiveFloat = 1.0
    opinion_on_low_risk: bool = False
    # Gives a trial that lacks an opinion its method 1 prior.
    fall_back_to_evidence: bool = False
    average_bias_only: bool = False
    hartung_knapp: bool = False
    # As it is reported: a ratio, for a ratio measure.
    smallest_important_effect: float | None = None
    # None when the latent-bias mixture is not wanted.
    mixture: MixtureOptions | None = None
    seed: int = Field(default=1, ge=0, lt=2**31)
