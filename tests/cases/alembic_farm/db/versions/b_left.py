import sqlalchemy as sa
from alembic import op

revision = "left"
down_revision = "start"


def upgrade():
    op.add_column("hen", sa.Column("title", sa.Unicode(40)))
    op.get_bind().execute(sa.text("UPDATE hen SET title = notes WHERE name <> :name"), {"name": ""})
    with op.batch_alter_table("hen") as batch:
        batch.drop_column("notes")
        batch.drop_constraint("in_coop", type_="foreignkey")
        batch.alter_column("title", type_=sa.String(60), nullable=False, new_column_name="label")
        batch.add_column(sa.Column("lays", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.drop_index(op.f("ix_hen_name"), table_name="hen")
