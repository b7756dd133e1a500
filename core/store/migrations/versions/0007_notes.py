"""Events get notes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("plant_id", sa.Integer(), nullable=False),
        sa.Column("event_id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.String(), nullable=False) for name in ("actor", "about", "text")),
        *(sa.Column(name, sa.String(), nullable=True) for name in ("status", "owner", "work_order")),
        sa.ForeignKeyConstraint(["plant_id"], ["plants.id"], op.f("fk_notes_plant_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], op.f("fk_notes_event_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
        sqlite_autoincrement=True,
    )
    for column in ("plant_id", "event_id"):
        op.create_index(op.f(f"ix_notes_{column}"), "notes", [column])
