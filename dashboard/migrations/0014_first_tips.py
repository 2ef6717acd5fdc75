"""The first tip of a project that CI builds was a ref in its mirror, which is now only a cache."""

from typing import Any

from django.db import migrations

from collectors.checkouts.git import find_commit
from workers.home import home


def copy_first_tips(apps: Any, schema_editor: Any) -> None:
    projects = apps.get_model("dashboard", "Project").objects.filter(builder="ci")
    for pk, slug in projects.values_list("pk", "slug"):
        folder = home() / "mirrors/projects" / slug
        if folder.exists() and (sha := find_commit(folder, "refs/boundwatch/first-tip")):
            projects.filter(pk=pk).update(first_tip_sha=sha)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0013_processes")]
    operations = [migrations.RunPython(copy_first_tips)]
