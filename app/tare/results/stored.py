"""Keeps the last few runs that were read, parsed and laid out, so that moving between pages is quick."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from sqlalchemy import Text, select, type_coerce
from sqlalchemy.orm import Session

from tare.analysis.models import Run
from tare.domain.result import Result
from tare.domain.snapshot import Snapshot

_Made = TypeVar("_Made")


@dataclass(frozen=True)
class StoredRun:
    snapshot: Snapshot
    result: Result | None
    _made: dict[Hashable, tuple[object, Any]] = field(default_factory=dict)

    def remember(self, name: Hashable, make: Callable[[], _Made], until_changed: object = None) -> _Made:
        """`until_changed` is whatever else the value depends on, besides the snapshot and the result."""
        kept = self._made.get(name)
        if kept is None or kept[0] != until_changed:
            kept = self._made[name] = until_changed, make()
        made: _Made = kept[1]
        return made


@lru_cache(maxsize=4)
def _parsed(snapshot: str, result: str | None) -> StoredRun:
    return StoredRun(
        Snapshot.model_validate_json(snapshot), Result.model_validate_json(result) if result else None
    )


def stored_run(db: Session, run: Run) -> StoredRun:
    """The stored text is itself the key, so whatever a job or an erasure changes is seen at once."""
    texts = select(type_coerce(Run.snapshot, Text), type_coerce(Run.result, Text)).where(Run.id == run.id)
    return _parsed(*db.execute(texts).one())
