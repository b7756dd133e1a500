"""An event says when it was found, if that was in rows that a historian gave afterwards."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("events", sa.Column("found_at", sa.Double(), nullable=True))
