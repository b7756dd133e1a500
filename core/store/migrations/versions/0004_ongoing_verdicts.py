"""Verdicts on events that go on get a table, and a demo's first model a flag. Both were known by a name."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "ongoing_verdicts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("event_id", sa.Integer(), nullable=False),
        sa.Column("verdict_id", sa.Integer(), nullable=False),
        sa.Column("start", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["event_id"], ["events.id"], name=op.f("fk_ongoing_verdicts_event_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["verdict_id"], ["verdicts.id"], name=op.f("fk_ongoing_verdicts_verdict_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ongoing_verdicts")),
        sqlite_autoincrement=True,
    )
    db, lessons = op.get_bind(), "FROM settings WHERE key LIKE 'unfinished lesson %'"
    still_standing = sa.text(
        "INSERT INTO ongoing_verdicts (event_id, verdict_id, start) "
        "SELECT id, verdict_id, :start FROM events WHERE id = :event_id AND verdict_id = :verdict_id"
    ).bindparams(sa.bindparam("start", type_=sa.Double()))
    for value in db.scalars(sa.text(f"SELECT value {lessons}")).all():
        db.execute(still_standing, json.loads(value))
    db.execute(sa.text(f"DELETE {lessons}"))

    op.add_column("models", sa.Column("founding", sa.Boolean(), nullable=False, server_default=sa.false()))
    of_a_demo = "plant_id IN (SELECT id FROM plants WHERE demo IS NOT NULL)"
    db.execute(sa.text(f"UPDATE models SET founding = TRUE WHERE reason = 'First model' AND {of_a_demo}"))
    db.execute(
        sa.text(
            f"UPDATE jobs SET params = :params WHERE kind = 'train' AND title = 'First model' AND {of_a_demo}"
        ),
        {"params": json.dumps({"founding": True})},
    )
