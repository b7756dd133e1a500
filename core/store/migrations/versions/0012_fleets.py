"""Plants get an area and a type, a type shares its cases, and a job may be done within another."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("plants", sa.Column("area", sa.String(), nullable=True))
    op.add_column("plants", sa.Column("type", sa.String(), nullable=True))
    op.add_column("tags", sa.Column("type_tag", sa.String(), nullable=True))
    op.add_column("classes", sa.Column("learned_on", sa.String(), nullable=True))
    op.add_column("events", sa.Column("learned_on", sa.String(), nullable=True))
    op.add_column("jobs", sa.Column("within_id", sa.Integer(), nullable=True))
    op.create_table(
        "shared_cases",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("plant_id", sa.Integer(), nullable=False),
        sa.Column("recording_id", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False),
        sa.Column("class_id", sa.Integer(), nullable=True),
        sa.Column("tags", sa.Text(), nullable=True),
        sa.Column("origin", sa.Integer(), nullable=False),
        sa.Column("signatures", sa.LargeBinary(), nullable=False),
        *(
            sa.ForeignKeyConstraint(
                [column], [f"{table}.id"], name=op.f(f"fk_shared_cases_{column}"), ondelete="CASCADE"
            )
            for column, table in (
                ("plant_id", "plants"),
                ("recording_id", "recordings"),
                ("class_id", "classes"),
            )
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_shared_cases")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_shared_cases_plant_id"), "shared_cases", ["plant_id"])
