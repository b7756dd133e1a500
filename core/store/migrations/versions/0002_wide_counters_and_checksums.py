"""Chunks get a checksum, and the counters that live data drives get 64 bits, as they always had in SQLite."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("chunks", sa.Column("checksum", sa.BigInteger().with_variant(sa.Integer(), "sqlite")))
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("chunks", "id", type_=sa.BigInteger())
        op.execute("ALTER SEQUENCE chunks_id_seq AS bigint")
        op.alter_column("recordings", "rows", type_=sa.BigInteger())
