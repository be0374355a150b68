# ruff: noqa: RUF012
from django.db import migrations, models


def name_them(apps, schema_editor):
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("UPDATE farm_hen SET title = notes WHERE title = %s", [""])


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("farm", "0001_initial")]
    operations = [
        migrations.DeleteModel("Fox"),
        migrations.DeleteModel("OldHen"),
        migrations.RenameField("hen", "name", "title"),
        migrations.RunPython(name_them, migrations.RunPython.noop),
        migrations.RemoveField("hen", "notes"),
        migrations.AlterField("hen", "title", models.CharField(max_length=60, null=True)),
        migrations.AddField("hen", "lays", models.BooleanField(default=True)),
        migrations.AddIndex("hen", models.Index(fields=["-lays", "coop"], name="by_lays")),
        migrations.AddConstraint("hen", models.CheckConstraint(condition=models.Q(weight__gt=0), name="has_weight")),
        migrations.AlterUniqueTogether("hen", set()),
        migrations.RemoveIndex("hen", "by_lays"),
    ]
