from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Float, Interval, MetaData, Table

revision = "right"
down_revision = "start"
TABLE = "owl_visit"


def upgrade():
    op.drop_table("rat_visit")
    op.rename_table("fox_visit", "raid")
    op.execute(f"""
        ALTER TABLE {TABLE}
        ADD COLUMN hoots integer
    """)
    columns = (
        Column("id", BigInteger, primary_key=True),
        Column("share", Float),
        Column("took", Interval),
        Column("extras", JSON),
    )
    Table("egg", MetaData(), *columns).create(op.get_bind())
