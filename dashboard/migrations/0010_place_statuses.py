"""GitLab's statuses went to the pipeline of a ref. Each open merge request now gets its own in the one that it heeds."""

from typing import Any

from django.db import migrations


def place_statuses(apps: Any, schema_editor: Any) -> None:
    write, commit, pull = (apps.get_model("dashboard", name) for name in ("ForgeWrite", "Commit", "Pull"))
    for row in write.objects.filter(forge__kind="gitlab", content__state="pending"):
        refs = [row.content["ref"], *row.content.get("other_refs", [])]
        pipelines = [{"sha": row.content["sha"], "ref": ref} for ref in refs]
        write.objects.filter(pk=row.pk).update(placement={"pipelines": pipelines, "is_pending": True})
    heads = pull.objects.filter(project__forge__kind="gitlab", state="open").values("head")
    commit.objects.filter(pk__in=heads).update(is_unsettled=True)


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0009_delivery")]
    operations = [migrations.RunPython(place_statuses)]
