"""Snapshots made up for tests."""

import numpy as np

from tare.domain.judgements import PROFILE_DOMAINS, Judgement
from tare.domain.options import Options
from tare.domain.snapshot import Snapshot
from tare.domain.trials import Counts, MetaAnalysis, Trial


def judged(*risks):
    return {domain: Judgement(risk=risk) for domain, risk in zip(PROFILE_DOMAINS, risks, strict=False)}


def snapshot_of(data, risks=None, evidence=None, opinions=(), measure="odds_ratio", **options):
    """Trials T0, T1… from data, or tuples of counts. `risks` gives each a level for all three domains."""
    trials = [
        Trial(
            name=f"T{index}",
            data=Counts(**dict(zip(Counts.model_fields, row, strict=True)))
            if isinstance(row, tuple)
            else row,
            judgements=judged(*[risks[index]] * 3) if risks and risks[index] else {},
        )
        for index, row in enumerate(data)
    ]
    meta_analysis = MetaAnalysis(event="harmful", measure=measure, trials=trials)
    return Snapshot(
        meta_analysis=meta_analysis, evidence=evidence, opinions=opinions, options=Options(**options)
    )


def simulated_counts(seed, trials, effect=-0.4, tau=0.3, sizes=(20, 500), baseline=-1.0):
    random = np.random.default_rng(seed)
    size = np.exp(random.uniform(*np.log(sizes), trials)).astype(int)
    base = random.normal(baseline, 0.7, trials)
    treated, controls = (
        random.binomial(size, 1 / (1 + np.exp(-odds)))
        for odds in (base + random.normal(effect, tau, trials), base)
    )
    return [tuple(row) for row in np.column_stack([treated, size, controls, size]).tolist()]
