from typing import Any

from django.db import migrations
from django.db.models import F

from dashboard.models.fields import PackedField

_ROWS_AT_A_TIME = 2000


def move_keys(apps: Any, schema_editor: Any) -> None:
    change, changed_key = (apps.get_model("dashboard", name) for name in ("Change", "ChangedKey"))
    every, last = change.objects.annotate(project=F("run__commit__project")).order_by("pk"), 0
    pack = PackedField().get_prep_value
    while rows := list(every.filter(pk__gt=last)[:_ROWS_AT_A_TIME]):
        keys = {
            (it.project, digest): key
            for it in rows
            for digest, key in ((it.digest, it.key), (it.base_digest, it.base_key))
            if key
        }
        changed_key.objects.bulk_create(
            (
                changed_key(project_id=project, digest=digest, key=key)
                for (project, digest), key in keys.items()
            ),
            ignore_conflicts=True,
        )
        # bulk_update would take many times as long.
        with schema_editor.connection.cursor() as cursor:
            cursor.executemany(
                "UPDATE dashboard_change SET packed_before = %s, packed_after = %s WHERE id = %s",
                [(pack(it.before), pack(it.after), it.pk) for it in rows],
            )
        last = rows[-1].pk


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0005_keys")]
    operations = [migrations.RunPython(move_keys)]
