"""Sites that earlier releases wrote. tests/data/releases/make.py adds one."""

import json
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.operations.driving import Node, crawl, query, refusal, shell, site_in, succeed
from tests.operations.releases import ENV, PASSWORD, PLAIN_URL, RELEASES, Origin
from tests.support.marks import first_and_thorough
from tests.support.services import wait_for

KEPT = sorted(path.parent for path in RELEASES.glob("*/database.sql.zst"))


@pytest.fixture
def origin(tmp_path):
    found = Origin(tmp_path / "origin")
    found.show(3)
    return found


def opened(release, folder, origin):
    site = site_in(folder, **ENV, **origin.env)
    site.home.mkdir()
    with closing(sqlite3.connect(site.home / "boundwatch.sqlite3")) as connection:
        connection.executescript(zstandard.decompress((release / "database.sql.zst").read_bytes()).decode())
    return site


def holds(new, old):
    """An answer may gain fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def go_on(site, release, origin):
    report = (release / "report.json.zst").read_bytes()
    with site.serving("--no-worker"):
        for path, old in json.loads((release / "answers.json").read_text()).items():
            new = site.get(f"/api/v1/projects/kernels/{path}").json()
            if path == "commits":  # the job was queued after these answers were kept
                new, old = new["items"][1:], old["items"]
            assert holds(new, old), (new, old)

        node = Node(site, ENV["BOUNDWATCH_WORKER_TOKEN"])
        claim = node.claim()
        assert claim["sha"] == origin.shas[2]
        wait_for(lambda: node.call(claim, "source").status_code == 200, 30)
        assert node.call(claim, "report", report).status_code == 204
        origin.show(4)
        site.track(PLAIN_URL)
        assert node.call(node.claim(), "report", report).status_code == 204

        assert site.statuses("kernels", 4) == ["pass", "fail", "pass", "pass"]
        (alert,) = site.items("kernels", "alerts")
        assert (alert["state"], alert["first_sha"], alert["fix_sha"]) == ("resolved", *origin.shas[1:3])
        pages = crawl(site, "/p/kernels/")
    assert {"k", "c", "alerts", "history", "kernels"} <= {path.split("/")[3] for path in pages}
    assert not any(PASSWORD in text for text in pages.values())

    (alarm, _), (_, answered) = query(site, 'SELECT message_id, "references" FROM dashboard_mail ORDER BY id')
    assert alarm and answered == ("" if release.name.startswith("0002") else alarm)  # that one kept no thread
    assert PASSWORD not in str(query(site, "SELECT * FROM dashboard_project"))
    assert shell(site, "print(Project.objects.get(slug='kernels').credentials)") == f"reader:{PASSWORD}"


@pytest.mark.parametrize("release", KEPT, ids=lambda it: it.name)
def test_a_database_of_an_earlier_release_is_migrated_and_goes_on(tmp_path, origin, release):
    go_on(opened(release, tmp_path / "site", origin), release, origin)


@pytest.mark.parametrize("release", first_and_thorough(reversed(KEPT)), ids=lambda it: it.name)
def test_its_backup_is_restored_into_postgresql_and_goes_on(tmp_path, origin, release, postgres_url):
    if not (backup := release / "backup.tar.zst").exists():
        old, backup = opened(release, tmp_path / "old", origin), tmp_path / "backup"
        succeed(old, "backup", backup)
        assert query(old, "SELECT max(name) FROM django_migrations WHERE app = 'dashboard'") == [
            (release.name,)
        ]
    site = site_in(tmp_path / "site", BOUNDWATCH_DATABASE_URL=postgres_url, **ENV, **origin.env)
    succeed(site, "token", "list")  # which leaves today's tables, empty
    succeed(site, "restore", backup)
    go_on(site, release, origin)


def test_what_was_on_its_way_out_is_kept_and_a_pending_status_keeps_its_pipeline(tmp_path, origin):
    site = opened(RELEASES / "0008_newest_pulls", tmp_path / "site", origin)
    succeed(site, "token", "list")  # which migrates it
    status, comment = "ForgeWrite.objects.earliest('pk')", "ForgeWrite.objects.latest('pk')"
    facts = f"{status}.status.state, {status}.shown.pipelines[0].ref, {comment}.comment_id, Delivery.objects.get()"
    assert shell(site, f"print({facts})") == "pending topic 7 ping to #1 hooks.example.invalid"


def test_a_database_of_a_later_release_is_refused(tmp_path, origin):
    site = opened(KEPT[0], tmp_path / "site", origin)
    query(
        site,
        "INSERT INTO django_migrations (app, name, applied) VALUES ('dashboard', '9999_later', '2100-01-01')",
    )
    assert "from a later release, which added dashboard.9999_later" in refusal(site, "serve", "--port=0")
