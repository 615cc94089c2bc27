"""Keeps the last few runs that were read, parsed and laid out, so that moving between pages is quick."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeVar

from sqlalchemy import Text, select, type_coerce
from sqlalchemy.orm import Session

from tare.analysis.models import Run
from tare.analysis.snapshots import count_deeds, fingerprint, snapshot_of, without_opinions
from tare.domain.result import Result
from tare.domain.snapshot import Snapshot
from tare.reports.datasets.base import Dataset
from tare.reports.pack.contents import datasets_of
from tare.results.changes import changes

_Made = TypeVar("_Made")


@dataclass(frozen=True)
class _Memory:
    _made: dict[Hashable, tuple[object, Any]] = field(default_factory=dict, kw_only=True)

    def remember(self, name: Hashable, make: Callable[[], _Made], until_changed: object = None) -> _Made:
        """`until_changed` is whatever else the value depends on, besides what this object holds."""
        kept = self._made.get(name)
        if kept is None or kept[0] != until_changed:
            kept = self._made[name] = until_changed, make()
        made: _Made = kept[1]
        return made


@dataclass(frozen=True)
class _Inputs(_Memory):
    """Outlasts a run's result, which changes as each job ends."""

    snapshot: Snapshot


@dataclass(frozen=True)
class StoredRun(_Memory):
    inputs: _Inputs
    result: Result | None

    @property
    def snapshot(self) -> Snapshot:
        return self.inputs.snapshot

    @property
    def datasets(self) -> list[Dataset]:
        assert self.result
        return self.remember("datasets", partial(datasets_of, self.snapshot, self.result))


@lru_cache(maxsize=4)
def _inputs(snapshot: str) -> _Inputs:
    return _Inputs(Snapshot.model_validate_json(snapshot))


@lru_cache(maxsize=4)
def _parsed(snapshot: str, result: str | None) -> StoredRun:
    return StoredRun(_inputs(snapshot), Result.model_validate_json(result) if result else None)


def stored_run(db: Session, run: Run) -> StoredRun:
    """The stored text is itself the key, so whatever a job or an erasure changes is seen at once."""
    texts = select(type_coerce(Run.snapshot, Text), type_coerce(Run.result, Text)).where(Run.id == run.id)
    return _parsed(*db.execute(texts).one())


def changes_since(db: Session, run: Run, stored: StoredRun | None = None) -> list[str]:
    """Empty while the run is up to date."""
    row, inputs = run.meta_analysis, (stored or stored_run(db, run)).inputs
    if not row.trials:
        return ["Every trial has been removed."]

    deeds, setting = count_deeds(db, row.review_id), fingerprint(without_opinions(row))

    def compare() -> list[str]:
        # Reading every answer is slow.
        if (deeds, setting) == (run.deeds, fingerprint(inputs.snapshot.without_opinions())):
            return []
        now = snapshot_of(db, row)
        return [] if fingerprint(now) == run.fingerprint else changes(inputs.snapshot, now)

    return inputs.remember((run.id, run.created_at), compare, until_changed=(deeds, setting))
