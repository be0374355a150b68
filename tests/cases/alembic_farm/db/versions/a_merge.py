from alembic import op

revision = "merge"
down_revision = ("left", "right")


def upgrade():
    with op.batch_alter_table("raid") as raid:
        raid.create_foreign_key("of_hen", "hen", ["hen_id"], ["id"], ondelete="CASCADE")
    op.create_index("by_label", "hen", ["label"], unique=True)
