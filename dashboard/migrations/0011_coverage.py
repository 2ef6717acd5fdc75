from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0010_place_statuses"),
    ]

    operations = [
        migrations.AddField(
            model_name="alert",
            name="ending",
            field=models.CharField(
                blank=True,
                choices=[("fixed", "Fixed"), ("removed", "Removed"), ("waived", "Waived")],
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="ending_note",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="first_build",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="commit",
            name="kernels_judged",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="commit",
            name="kernels_to_judge",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
