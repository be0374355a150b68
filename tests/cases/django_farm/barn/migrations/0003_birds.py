# ruff: noqa: RUF012
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("farm", "0002_reshape"), ("market", "0001_squashed_0002")]
    operations = [
        migrations.RenameModel("Hen", "Bird"),
        migrations.AlterField("keeper", "id", models.BigAutoField(primary_key=True)),
        migrations.AlterField("bird", "coop", models.ForeignKey("farm.Coop", models.CASCADE, db_constraint=False)),
        migrations.RenameField("bird", "keepers", "carers"),
        migrations.AlterModelTable("coop", None),
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunSQL("ALTER TABLE farm_coop RENAME COLUMN seen TO cleaned")],
            state_operations=[migrations.RenameField("coop", "seen", "cleaned")],
        ),
        migrations.SeparateDatabaseAndState(state_operations=[migrations.RemoveField("coop", "made")]),
    ]
