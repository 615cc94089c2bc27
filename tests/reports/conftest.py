from datetime import UTC, datetime

import numpy as np
import pytest

from tare.domain.methods import Method
from tare.domain.snapshot import Exclusion, Workshop
from tare.reports.pack import AuditRow, pack_files
from tests.support.runs import run


@pytest.fixture(scope="session")
def workshop_run():
    """Hostile names, from a workshop in which one opinion was excluded."""
    snapshot, result = run("hostile", checked=True)
    excluded = snapshot.opinions[0].model_copy(update={"assessor": "S10"})
    workshop = Workshop(
        invited=12,
        started=10,
        finished=9,
        could_not_judge=2,
        unblinded=("S02",),
        exclusions=(Exclusion(opinion=excluded, reason="S10 reversed the scale"),),
    )
    analysis = snapshot.meta_analysis.model_copy(
        update={"import_choices": ("Two blinding items were joined.",)}
    )
    return snapshot.model_copy(update={"workshop": workshop, "meta_analysis": analysis}), result


@pytest.fixture(scope="session")
def pack(workshop_run):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    draws = {Method.OPINION: {"effect": -values, "tau": values / 10, "prediction": values * 2}}
    audit = [AuditRow(datetime(2026, 3, 4, 9, 30, tzinfo=UTC), "Facilitator", "Run started", "=1+1")]
    return pack_files(*workshop_run, draws, audit)
