"""A worker's token can be limited to projects and queues, and any token can expire."""

import pytest
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.accounts.tokens import create_token
from dashboard.fleet.presence import present_workers, why_it_waits
from dashboard.models import Job, Token
from dashboard.projects.settings import remove_project
from tests.support.figures import config_text


@pytest.fixture
def two(team):
    team.commit(config=config_text('name = "a"\n[[build]]\nname = "b"\ncommand = "make"\nqueue = "hopper"'))
    return [team.track(name=name).project for name in ("open", "secret")]


def ask(client, secret, **said):
    said = {"worker": "node", "queues": ["default", "hopper"], **said}
    return client.post(
        "/api/v1/worker/claim", said, "application/json", headers={"Authorization": f"Bearer {secret}"}
    )


def claimed(client, secret, **said):
    jobs = []
    while (answer := ask(client, secret, **said)).status_code == 200:
        jobs.append((answer.json()["project"], answer.json()["build"]))
    return jobs


def test_it_gets_only_the_jobs_of_its_projects_and_queues_whatever_it_claims_to_be(two, client):
    _, secret = create_token("node", "worker", projects=two[:1], queues=["hopper"])
    assert claimed(client, secret, project_ids=[project.pk for project in two]) == [("open", "b")]
    waiting = Job.objects.get(commit__project=two[1], build="b")
    assert (
        why_it_waits(waiting, present_workers())
        == "No worker of the queue “hopper” has a token for this project."
    )
    refused = ask(client, secret, queues=["default"])
    assert (refused.status_code, "only for the queues hopper" in refused.text) == (426, True)


def test_removing_its_only_project_does_not_widen_it(two, client):
    _, secret = create_token("node", "worker", project=two[0])
    remove_project(two[0])
    assert claimed(client, secret) == []


def test_an_expired_token_and_a_shared_one_that_is_turned_off_are_refused(two, client, settings, admin_user):
    _, node = create_token("node", "worker", days=1)
    _, reader = create_token("reader", "read", admin_user, days=30)

    def statuses():
        api = client.get("/api/v1/projects", headers={"Authorization": f"Bearer {reader}"})
        return [
            ask(client, node).status_code,
            api.status_code,
            ask(client, settings.WORKER_TOKEN).status_code,
        ]

    assert statuses() == [200, 200, 200]
    Token.objects.update(expires_at=timezone.now())
    settings.ACCEPTS_SHARED_TOKEN = False
    assert statuses() == [401, 401, 401]


def test_the_page_and_the_api_make_and_show_limited_tokens(two, admin_client):
    form = {"name": "node", "scope": "worker", "projects": "open, secret", "queues": "hopper", "days": "7"}
    assert admin_client.post("/tokens/", form).status_code == 200
    assert "worker, for open, secret, on hopper" in admin_client.get("/workers/").text
    body = {"name": "other", "scope": "worker", "projects": ["open"], "expires_in_days": 1}
    assert admin_client.post("/api/v1/tokens", body, "application/json").status_code == 200
    listed = admin_client.get("/api/v1/tokens").json()["items"]
    assert [(one["projects"], one["queues"], bool(one["expires_at"])) for one in listed] == [
        (["open", "secret"], ["hopper"], True),
        (["open"], None, True),
    ]


@pytest.mark.parametrize(
    ("scope", "options", "cause"),
    [
        ("metrics", {"queues": ["a"]}, "Only a worker's token"),
        ("worker", {"queues": ["a b"]}, "no name of a queue"),
        ("worker", {"days": 0}, "from 1 to 3,650 days"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(db, scope, options, cause):
    with pytest.raises(ConfigError, match=cause):
        create_token("name", scope, **options)
    assert not Token.objects.exists()
