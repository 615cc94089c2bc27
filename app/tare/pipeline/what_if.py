"""The pooled result if some biases were different. Nothing is stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tare.domain.base import Normal
from tare.domain.methods import Method
from tare.domain.robustness import Conclusion, WhatIf
from tare.domain.snapshot import Snapshot
from tare.errors import InputError
from tare.pipeline.engine import INEXACT, Engine
from tare.pipeline.scales import to_analysis_scale
from tare.stats.exact import solve

# In units: a ratio of about 22,000.
_LARGEST_BIAS = 10


def what_if(
    snapshot: Snapshot, method: Method, biases: Mapping[str, float] | None = None, multiple: float = 1.0
) -> WhatIf:
    """Multiplies the method's bias means, then sets those in `biases`, given as reported. SDs stay."""
    engine, before = _unmoved(_Keyed(snapshot.model_dump_json(), snapshot), method)
    model = engine.model
    priors = model.priors.by_method[method]
    means = {name: multiple * prior.mean for name, prior in priors.items()}
    for name, bias in (biases or {}).items():
        if name not in model.names and name not in model.uninformative:
            raise InputError(f"The meta-analysis has no trial named {name}.")
        if model.measure.is_ratio and bias <= 0:
            raise InputError(f"Give the bias in {name} as a {model.measure.bias_label}, which is above 0.")
        means[name] = to_analysis_scale(bias, model.measure)
    if not (math.isfinite(multiple) and all(abs(m) <= _LARGEST_BIAS * model.unit for m in means.values())):
        raise InputError("That bias is too large to be meant. Try a smaller one.")
    moved = {
        name: Normal(mean=mean, sd=priors[name].sd if name in priors else 0) for name, mean in means.items()
    }
    after = solve(engine.problem(model.bias(moved)))
    if not after.converged:
        raise InputError(INEXACT)
    effect = engine.interval(after.posterior.effect[0])
    reached = engine.conclusion(effect)
    return WhatIf(
        effect=effect,
        conclusion=reached,
        changes_conclusion=reached is not before,
        probability_of_benefit=engine.probability_of_benefit(after),
    )


@dataclass(frozen=True)
class _Keyed:
    """A snapshot holds dictionaries, so its text stands in for it as a key."""

    text: str
    snapshot: Snapshot = field(compare=False)


# A slider asks about one snapshot and method many times a second.
@lru_cache(maxsize=2)
def _unmoved(keyed: _Keyed, method: Method) -> tuple[Engine, Conclusion]:
    engine = Engine(keyed.snapshot)
    model = engine.model
    if model.unbounded or method not in model.priors.by_method:
        why = model.unbounded or model.priors.unavailable.get(method)
        raise InputError(why or f"{method.label} needs evidence or opinions that this analysis lacks.")
    solution = solve(engine.problem(model.bias(model.priors.by_method[method])))
    return engine, engine.conclusion(engine.interval(solution.posterior.effect[0]))
