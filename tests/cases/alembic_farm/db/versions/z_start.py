import sqlalchemy as sa
from alembic import op

revision: str = "start"
down_revision = None


def stamps(nullable=False):
    return [sa.Column("made", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=nullable)]


def upgrade():
    op.create_table(
        "coop", sa.Column("code", sa.String(8), primary_key=True), sa.Column("order", sa.SmallInteger), *stamps()
    )
    op.create_table(
        "hen",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(length=30), nullable=False, index=True),
        sa.Column("coop_code", sa.String(8)),
        sa.Column("mother_id", sa.Integer, sa.ForeignKey("hen.id", ondelete="SET NULL")),
        sa.Column("weight", sa.Numeric(6, 2), server_default="0"),
        sa.Column("notes", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_hen")),
        sa.ForeignKeyConstraint(["coop_code"], ["coop.code"], name="in_coop"),
        sa.CheckConstraint("weight >= 0", name="has_weight"),
    )
    for animal in ("fox", "owl", "rat"):
        op.create_table(
            f"{animal}_visit",
            sa.Column("day", sa.Date, primary_key=True),
            sa.Column("hen_id", sa.Integer, primary_key=True),
        )


def downgrade():
    op.execute("DROP TABLE hen")
