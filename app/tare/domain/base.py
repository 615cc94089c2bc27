"""What every value type has in common."""

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Normal(Frozen):
    """A distribution of bias: on the log scale for a ratio, else additive. Below 0 flatters the treatment."""

    mean: float
    sd: float = Field(ge=0)
