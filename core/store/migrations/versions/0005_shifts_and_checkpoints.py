"""Shifts are stored beside events, a live stream has a checkpoint, and "shifted" is no name for a class."""

import json
from itertools import count

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("events", sa.Column("is_shift", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("events", sa.Column("settled", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("events", sa.Column("size", sa.Double(), nullable=True))
    op.add_column("events", sa.Column("renewed", sa.Double(), nullable=True))
    op.create_index(op.f("ix_events_recording_id_raised"), "events", ["recording_id", "raised"])
    op.create_table(
        "checkpoints",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("recording_id", sa.Integer(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["recording_id"], ["recordings.id"], name=op.f("fk_checkpoints_recording_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_checkpoints")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_checkpoints_recording_id"), "checkpoints", ["recording_id"])

    db = op.get_bind()
    for model_id, text in db.execute(sa.text("SELECT id, class_ids FROM models")).all():
        if "shifted" in (class_ids := json.loads(text or "{}")):  # the name under which its file now opens
            class_ids["shifted (class)"] = class_ids.pop("shifted")
            values = {"new": json.dumps(class_ids), "id": model_id}
            db.execute(sa.text("UPDATE models SET class_ids = :new WHERE id = :id"), values)
    classes = db.execute(sa.text("SELECT id, plant_id, name FROM classes")).all()
    taken = {(plant_id, name.casefold()) for _, plant_id, name in classes}
    for class_id, plant_id, name in classes:
        if name.casefold() == "shifted":
            choices = (f"{name} (class{f' {number}' if number > 1 else ''})" for number in count(1))
            new = next(choice for choice in choices if (plant_id, choice.casefold()) not in taken)
            taken.add((plant_id, new.casefold()))
            db.execute(sa.text("UPDATE classes SET name = :new WHERE id = :id"), {"new": new, "id": class_id})
