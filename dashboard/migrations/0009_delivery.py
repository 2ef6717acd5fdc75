import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0008_newest_pulls"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="topics",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="forgewrite",
            name="placement",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="mail",
            name="topics",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="pull",
            name="asked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="Unsubscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.TextField()),
                ("created_at", models.DateTimeField(auto_now=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="unsubscriptions",
                        to="dashboard.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "address"), name="one_unsubscription")
                ],
            },
        ),
    ]
