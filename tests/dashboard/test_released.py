"""Calls that programs may have been written against."""

import pytest
from django.contrib.auth.models import AnonymousUser
from django.http import Http404
from ninja.pagination import LimitOffsetPagination

from dashboard.api import public
from dashboard.history.changes import changes_between
from dashboard.history.storage import assessment_of
from dashboard.models.history import Change, ChangedKey, key_digest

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
    assert [it.model_dump() for it in commit.findings] == answer["findings"]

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
