"""What was stored before there were teams keeps its meaning."""

from typing import Any

from django.db import migrations

from collectors.checkouts.git import split_credentials


def carry_over(apps: Any, schema_editor: Any) -> None:
    project, alert, member = (apps.get_model("dashboard", name) for name in ("Project", "Alert", "Member"))
    readers = list(apps.get_model("auth", "User").objects.filter(is_superuser=False))
    for row in project.objects.all():
        row.url, row.credentials = split_credentials(row.url)
        row.allow_network = True  # its builds had it
        row.save()
        member.objects.bulk_create(member(project=row, user=user, role="viewer") for user in readers)
    alert.objects.filter(state="resolved").update(is_fix_announced=True)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0003_teams")]
    operations = [migrations.RunPython(carry_over)]
