"""Tags get a role, a model the stretches that it left out, and a label the expert's word for such a one."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tags", sa.Column("role", sa.String(), nullable=True))
    op.add_column("models", sa.Column("upsets", sa.Text(), nullable=True))
    op.add_column("labels", sa.Column("vouched", sa.Boolean(), nullable=False, server_default=sa.false()))
