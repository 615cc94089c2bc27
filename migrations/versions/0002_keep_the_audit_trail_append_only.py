"""Keep the audit trail append-only: an event never changes, and goes only with its whole review"""

from alembic import op

revision = "0002"
down_revision = "0001"

REFUSAL = "'The audit trail is append-only'"
REVIEW_REMAINS = "OLD.review_id IS NULL OR EXISTS (SELECT 1 FROM reviews WHERE id = OLD.review_id)"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        # INSERT OR REPLACE would overwrite a row without firing the other two.
        overwrites = "EXISTS (SELECT 1 FROM audit_events WHERE id = NEW.id)"
        for change, refused in {"update": "TRUE", "delete": REVIEW_REMAINS, "insert": overwrites}.items():
            op.execute(
                f"CREATE TRIGGER audit_{change} BEFORE {change} ON audit_events WHEN {refused} "
                f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
            )
        return
    op.execute(
        f"""
        CREATE FUNCTION guard_audit_trail() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP <> 'DELETE' OR {REVIEW_REMAINS} THEN RAISE EXCEPTION {REFUSAL}; END IF;
            RETURN OLD;
        END $$
        """
    )
    for name, change, each in (("change", "UPDATE OR DELETE", "ROW"), ("truncate", "TRUNCATE", "STATEMENT")):
        op.execute(
            f"CREATE TRIGGER audit_{name} BEFORE {change} ON audit_events "
            f"FOR EACH {each} EXECUTE FUNCTION guard_audit_trail()"
        )
