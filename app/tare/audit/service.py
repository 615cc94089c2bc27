from dataclasses import dataclass

from sqlalchemy.orm import Session

from tare.audit.models import Action, AuditEvent
from tare.db.engine import start_writing


@dataclass(frozen=True)
class Actor:
    """Somebody at work, with the transaction that their changes and its audit events share."""

    db: Session
    label: str
    user_id: int | None = None
    review_id: int | None = None

    def record(self, action: Action, detail: str = "") -> None:
        start_writing(self.db)
        self.db.add(
            AuditEvent(
                review_id=self.review_id, user_id=self.user_id, actor=self.label, action=action, detail=detail
            )
        )
