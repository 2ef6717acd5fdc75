"""Change rows get smaller, in three steps: PostgreSQL will not alter a table in the transaction that filled it."""

import django.db.models.deletion
from django.db import migrations, models

from dashboard.models.fields import PackedField


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0004_carry_over")]
    operations = [
        migrations.CreateModel(
            name="ChangedKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=16)),
                ("key", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changed_keys",
                        to="dashboard.project",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("digest", "project"), name="one_row_per_key")]
            },
        ),
        migrations.AddField(model_name="change", name="packed_before", field=PackedField(null=True)),
        migrations.AddField(model_name="change", name="packed_after", field=PackedField(null=True)),
    ]
