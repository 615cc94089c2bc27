"""Note how long the audit trail was when each run began"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("deeds", sa.Integer(), nullable=True))
