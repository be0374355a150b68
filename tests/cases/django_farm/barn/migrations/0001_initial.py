# ruff: noqa: RUF012
from django.db import migrations, models

STAMPS = [("made", models.DateTimeField(auto_now_add=True)), ("seen", models.DateField(null=True))]


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Keeper", [("id", models.AutoField(primary_key=True)), ("email", models.EmailField(unique=True))]
        ),
        migrations.CreateModel(
            name="Coop",
            fields=[
                ("code", models.CharField(max_length=8, primary_key=True)),
                ("order", models.PositiveSmallIntegerField()),
                *STAMPS,
            ],
            options={"db_table": "Coops"},
        ),
        migrations.CreateModel(
            name="Hen",
            fields=[
                ("id", models.AutoField(primary_key=True)),
                ("name", models.CharField(max_length=30)),
                ("slug", models.SlugField()),
                ("coop", models.ForeignKey("farm.Coop", models.CASCADE)),
                ("mother", models.ForeignKey("self", on_delete=models.SET_NULL, null=True, db_column="dam")),
                ("keepers", models.ManyToManyField("farm.Keeper")),
                ("friends", models.ManyToManyField("farm.hen")),
                ("weight", models.DecimalField(max_digits=6, decimal_places=2)),
                ("notes", models.TextField(blank=True)),
            ],
            options={"unique_together": {("name", "coop")}},
        ),
        migrations.CreateModel("OldHen", [], options={"proxy": True}, bases=("farm.hen",)),
        migrations.CreateModel("Weather", [("id", models.AutoField(primary_key=True))], options={"managed": False}),
        migrations.CreateModel(
            "Fox", [("id", models.AutoField(primary_key=True)), ("prey", models.ManyToManyField("farm.Hen"))]
        ),
    ]
