"""What every value type has in common."""

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Normal(Frozen):
    """A distribution of bias: on the log scale for a ratio, else additive. Below 0 flatters the treatment."""

    mean: float
    sd: float = Field(ge=0)


class Interval(Frozen):
    """A posterior median and central 95% interval."""

    median: float
    lower: float
    upper: float


class Density(Frozen):
    """A posterior density on the analysis scale, for drawing."""

    x: tuple[float, ...]
    y: tuple[float, ...]
