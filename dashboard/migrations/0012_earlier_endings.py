"""Alerts could end only as fixed, and a commit with no known launch was shown as passed."""

from itertools import groupby
from typing import Any

from django.db import migrations


def name_endings(apps: Any, schema_editor: Any) -> None:
    alerts = apps.get_model("dashboard", "Alert").objects
    alerts.filter(state="resolved", is_dismissed=False).update(ending="fixed")


def mark_unjudged_commits(apps: Any, schema_editor: Any) -> None:
    """How many kernels the other commits judged was not counted, so theirs stays null."""
    runs, commits = (apps.get_model("dashboard", name).objects for name in ("Run", "Commit"))
    rows = runs.filter(is_current=True).order_by("commit").values_list("commit", "counts")
    for commit, own in groupby(list(rows), lambda row: row[0]):
        counts = [row[1] for row in own]
        if all(count.get("with_known_launch") == 0 for count in counts):
            total = sum(count["kernels"] for count in counts)
            commits.filter(pk=commit).update(kernels_judged=0, kernels_to_judge=total)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0011_coverage")]
    operations = [migrations.RunPython(name_endings), migrations.RunPython(mark_unjudged_commits)]
