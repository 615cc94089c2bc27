"""Gathers everything that a result depends on."""

import hashlib

from sqlalchemy.orm import Session

from tare.domain.snapshot import Snapshot
from tare.elicitation.opinions import gathered
from tare.reviews.models import MetaAnalysisRow


def without_opinions(row: MetaAnalysisRow) -> Snapshot:
    return Snapshot(meta_analysis=row.value, evidence=row.evidence, options=row.options)


def snapshot_of(db: Session, row: MetaAnalysisRow, *, up_to_round: int = 2) -> Snapshot:
    opinions, workshop = gathered(db, row, up_to_round=up_to_round)
    return without_opinions(row).model_copy(update={"opinions": opinions, "workshop": workshop})


def fingerprint(snapshot: Snapshot) -> str:
    """Equal for two snapshots that give the same figures."""
    return hashlib.sha256(snapshot.model_dump_json(exclude={"workshop"}).encode()).hexdigest()
