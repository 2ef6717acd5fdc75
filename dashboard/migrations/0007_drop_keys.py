from django.db import migrations, models

from dashboard.models.fields import PackedField


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0006_move_keys")]
    operations = [
        migrations.RemoveIndex(model_name="change", name="dashboard_c_base_di_c59230_idx"),
        *(migrations.RemoveField("change", name) for name in ("key", "base_key", "before", "after")),
        migrations.RenameField("change", "packed_before", "before"),
        migrations.RenameField("change", "packed_after", "after"),
        migrations.AlterField("change", "before", PackedField()),
        migrations.AlterField("change", "after", PackedField()),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(
                fields=["base_digest"],
                condition=~models.Q(base_digest=models.F("digest")),
                name="change_by_lost_key",
            ),
        ),
    ]
