"""A message gets fields, and a route can ask for returns to normal and for the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("messages", sa.Column("fields", sa.Text(), nullable=True))
    op.add_column("routes", sa.Column("returns", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("routes", sa.Column("audited_to", sa.Integer(), nullable=True))
