"""Calls that programs may have been written against."""

import importlib
import threading

import pytest
from dashboard.forges.outbox import deliver_writes
from dashboard.lanes import Lanes
from dashboard.operations.leases import Leases
from dashboard.sweeper import poll_due, settle_leftovers
from django.apps import apps
from django.contrib.auth.models import AnonymousUser
from django.http import Http404
from django.utils import timezone
from ninja.pagination import LimitOffsetPagination

from dashboard.api import public
from dashboard.history.changes import changes_between
from dashboard.history.storage import assessment_of
from dashboard.models import Job
from dashboard.models.history import Change, ChangedKey, key_digest
from dashboard.pipeline import claims
from tests.support.figures import config_text
from tests.support.services import wait_for

GOOD, BAD = 40, 80


@pytest.fixture
def stranger(rf):
    request = rf.get("/")
    request.user = AnonymousUser()
    return request


def test_the_apis_schemas_read_what_its_functions_return(history, stranger, client):
    slug = history.grow(2, is_public=True).measure_all([GOOD, BAD]).project.slug
    page = {"ninja_pagination": LimitOffsetPagination.Input(limit=1)}

    commit = public.CommitDetailOut.from_orm(public.get_commit(stranger, slug, history.shas[1][:8]))
    assert (commit.status, commit.errors, commit.findings[0].rule) == ("fail", [], "registers")
    answer = client.get(f"/api/v1/projects/{slug}/commits/{commit.sha}").json()
    assert [it.model_dump() for it in commit.findings] == [
        {name: finding[name] for name in public.FindingOut.model_fields} for finding in answer["findings"]
    ]

    commits = public.list_commits(stranger, slug=slug, **page)
    assert (commits["count"], [public.CommitOut.from_orm(it).sha for it in commits["items"]]) == (
        2,
        [commit.sha],
    )
    (alert,) = map(public.AlertOut.from_orm, public.list_alerts(stranger, slug=slug, **page)["items"])
    assert [alert.last_good_sha, alert.first_sha, alert.fix_sha] == [*history.shas, None]
    (project,) = map(public.ProjectOut.from_orm, public.list_projects(stranger, **page)["items"])
    assert project == public.ProjectOut(slug=slug, branch="main", is_public=True)


def test_the_apis_functions_hide_a_private_project(history, stranger):
    slug = history.grow(1).project.slug
    assert public.list_projects(stranger, ninja_pagination=LimitOffsetPagination.Input())["count"] == 0
    with pytest.raises(Http404):
        public.get_commit(stranger, slug, history.shas[0])


def test_a_change_keeps_its_keys_however_it_is_saved(history):
    run = history.grow(2).measure_all([GOOD, BAD]).commit(1).runs.get()
    Change.objects.all().delete()
    ChangedKey.objects.all().delete()

    Change.objects.bulk_create(changes_between(run, assessment_of(run.base), assessment_of(run), {"k": "k"}))
    run.changes.create(kind="renamed", key="new", base_key="old", before={}, after={}, weight=0)
    assert sorted(run.changes.values_list("base_key", "key")) == [("k", "k"), ("old", "new")]

    change = Change.objects.get(key="new")
    change.key = "newer"
    change.save()
    assert Change.objects.get(digest=key_digest("newer")).key == "newer"


def test_no_lease_runs_out_while_the_site_cannot_hear_a_heartbeat(team):
    team.commit()
    claims.claim(team.track().worker())
    answers = iter([True, False, True, True])
    leases, states = Leases(lambda: next(answers)), []
    leases.tend()
    for _ in range(3):
        Job.objects.update(lease_until=timezone.now())
        leases.tend()
        states += Job.objects.values_list("state", "faults")
    assert states == [("running", 0), ("running", 0), ("queued", 1)]


def test_a_receiver_that_hangs_keeps_one_thread_and_the_others_take_turns_on_the_rest():
    answers, served = threading.Event(), []

    def work(key):
        served.append(key)
        if key == 1:
            answers.wait(60)

    lanes = Lanes("webhooks", lambda: [1, 2, 3], work, most=2)
    wait_for(lambda: lanes.start_due() or len(served) >= 5)
    answers.set()
    assert (served.count(1), [it for it in served if it != 1][:4]) == (1, [2, 3, 2, 3])


def test_the_sweepers_functions_still_poll_and_deliver(green):
    sha = green.commit(BAD)
    green.project.ask_for_fetch()
    poll_due(), settle_leftovers(), deliver_writes()
    assert green.forge.states(sha, "boundwatch/branch") == ["pending"]


def test_stored_alerts_and_commits_get_their_endings_and_their_lack_of_a_verdict(team):
    team.commit(BAD), team.commit(GOOD), team.commit(GOOD, config_text())
    team.track().work().project.alerts.update(ending="")
    team.project.commits.update(kernels_judged=None, kernels_to_judge=None)
    migration = importlib.import_module("dashboard.migrations.0012_earlier_endings")
    migration.name_endings(apps, None), migration.mark_unjudged_commits(apps, None)
    assert team.project.alerts.get().ending == "fixed"
    assert [commit.coverage for commit in team.project.branch_commits()] == ["0 of 1 kernel judged", "", ""]
