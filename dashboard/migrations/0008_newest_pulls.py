from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0007_drop_keys"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="pull",
            index=models.Index(fields=["project", "updated_at", "id"], name="dashboard_p_project_c76c6d_idx"),
        ),
    ]
