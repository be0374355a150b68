# ruff: noqa: RUF012
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("market", "0002_more"), ("farm", "0003_birds")]
    operations = [
        migrations.AlterOrderWithRespectTo("sale", "hen"),
        migrations.CreateModel(
            "Line",
            [
                ("pk", models.CompositePrimaryKey("sale_id", "number", primary_key=True)),
                ("sale", models.ForeignKey("Sale", models.CASCADE)),
                ("number", models.IntegerField()),
                ("buyer", models.ForeignKey("farm.Keeper", models.CASCADE, to_field="email")),
            ],
        ),
    ]
