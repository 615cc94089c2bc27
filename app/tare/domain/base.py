"""What every value type has in common."""

from statistics import NormalDist

from pydantic import BaseModel, ConfigDict, Field

_QUARTILE = NormalDist().inv_cdf(0.75)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Normal(Frozen):
    """A distribution of bias: on the log scale for a ratio, else additive. Below 0 flatters the treatment."""

    mean: float
    sd: float = Field(ge=0)

    @property
    def quartiles(self) -> tuple[float, float]:
        return self.mean - _QUARTILE * self.sd, self.mean + _QUARTILE * self.sd


class Interval(Frozen):
    """A posterior median and central 95% interval."""

    median: float
    lower: float
    upper: float


class Density(Frozen):
    """A posterior density on the analysis scale, for drawing."""

    x: tuple[float, ...]
    y: tuple[float, ...]
