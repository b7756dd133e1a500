"""What a past report needs: former settings, when an event was closed, and removed rows' times."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("events", sa.Column("closed_at", sa.Double(), nullable=True))
    op.create_table(
        "former_settings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("plant_id", sa.Integer(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["plant_id"], ["plants.id"], name=op.f("fk_former_settings_plant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_former_settings")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_former_settings_plant_id"), "former_settings", ["plant_id"])
    op.create_table(
        "old_stretches",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("recording_id", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["recording_id"],
            ["recordings.id"],
            name=op.f("fk_old_stretches_recording_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_old_stretches")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_old_stretches_recording_id_end"), "old_stretches", ["recording_id", "end"])
