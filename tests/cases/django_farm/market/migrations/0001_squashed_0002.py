# ruff: noqa: RUF012
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("market", "0001_initial"), ("market", "0002_more")]
    dependencies = [("farm", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.CreateModel(
            name="Sale",
            fields=[
                ("id", models.BigAutoField(primary_key=True)),
                (
                    "seller",
                    models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
                ("hen", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="farm.hen")),
                ("token", models.UUIDField()),
                ("extras", models.JSONField(null=True)),
                ("took", models.DurationField()),
                ("photo", models.BinaryField()),
                ("share", models.FloatField(db_default=1.0)),
            ],
        ),
    ]
