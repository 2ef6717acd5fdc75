"""Alerts' states, and the mail and webhooks that tell of them."""

import hashlib
import hmac
import re
import threading
from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.accounts.people import set_role
from dashboard.alerts.actions import act
from dashboard.fleet.presence import note_worker
from dashboard.hooks.addresses import is_allowed
from dashboard.hooks.sending import add_hook, deliver_hooks, deliver_to_hook, due_hooks
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.lanes import Lanes
from dashboard.mail.outbox import deliver_due
from dashboard.mail.readers import subscribe
from dashboard.models import Alert, Delivery, Hook, Mail, Run
from dashboard.site.environment import Smtp
from tests.support.http import Server
from tests.support.services import Inbox, wait_for
from tests.support.team import BAD, GOOD


@pytest.fixture
def passing(team):
    team.commit()
    return team.track(notify=["dev@example.invalid"]).work()


@pytest.fixture
def receiver(settings):
    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    with Server() as server:
        yield server


def push(team, kernels, **options):
    team.commit(kernels, **options)
    return team.work()


def member(team, name, level=None, email=None):
    user = User.objects.create_user(name, email or f"{name}@example.invalid")
    set_role(team.project, user, "viewer")
    if level:
        subscribe(team.project, user, level)
    return user


def recipients():
    found = sorted(it.partition("@")[0] for it in Mail.objects.values_list("recipient", flat=True))
    Mail.objects.all().delete()
    return found


def story(alert):
    return [(it.kind, it.actor) for it in alert.events.order_by("pk")]


def test_each_change_of_state_keeps_who_and_why_and_outlasts_later_commits(passing, admin_user):
    alert = push(passing, BAD).project.alerts.get()
    with pytest.raises(ConfigError, match="Say why"):
        act(passing.project, [alert.pk], "resolve", admin_user, " ")
    for action, state in (("acknowledge", "acknowledged"), ("resolve", "resolved"), ("reopen", "open")):
        assert act(passing.project, [alert.pk], action, admin_user, f"to {action}") == 1
        assert (push(passing, BAD).statuses()[-1], Alert.objects.get().state) == ("fail", state)
    push(passing, GOOD)
    assert story(alert) == [
        ("opened", ""),
        *((it, "admin") for it in ("acknowledged", "resolved", "reopened")),
        ("resolved", ""),
    ]
    assert (act(passing.project, [alert.pk], "reopen", admin_user, ""), Mail.objects.count()) == (0, 2)
    assert story(push(passing, BAD).project.alerts.get(state="open")) == [("reopened", "")]


def test_the_mail_has_text_and_html_and_its_fix_is_in_the_same_thread(passing, settings):
    with Inbox() as inbox:
        settings.SMTP = Smtp("127.0.0.1", inbox.port, "", "", False, False)
        push(push(passing, {"k<script>": BAD}, subject="<img src=x> é"), {"k<script>": GOOD})
        deliver_due()
    alarm, fix = inbox.messages
    html = alarm.get_body("html").get_content()
    assert ("k&lt;script&gt; on h100" in html, "<img" in html) == (True, False)
    assert "<img src=x> é" in alarm.get_body("plain").get_content()
    assert (fix["In-Reply-To"], fix["Subject"]) == (
        alarm["Message-ID"],
        "[project] Fixed: k<script> (registers)",
    )
    assert "These are fixed" in fix.get_body("plain").get_content()
    # As a mail program reads it: with no cookie, and from the header's raw text.
    link = re.fullmatch(r"\s*<(\S+)>", dict(alarm.raw_items())["List-Unsubscribe"])[1]
    path, browser = urlsplit(link).path, Client(enforce_csrf_checks=True)
    assert (browser.get(path).status_code, browser.post(f"{path}x").status_code) == (200, 404)
    assert recipients() == ["dev", "dev"]
    assert browser.post(path, {"List-Unsubscribe": "One-Click"}).status_code == 200
    push(passing, BAD)
    assert recipients() == [""]


def test_subscribers_get_the_severity_that_they_chose(passing):
    for level in ("nothing", "failures", "warnings", "everything"):
        member(passing, level, level)
    push(passing, {"k": GOOD, "other": 32})
    assert recipients() == []
    push(passing, {"k": 60, "other": 32})  # near the limit
    assert recipients() == ["everything"]
    push(passing, {"k": 60, "other": 128})  # its largest block falls
    assert recipients() == ["everything", "warnings"]
    push(passing, {"k": BAD, "other": 200})
    assert recipients() == ["dev", "everything", "failures", "warnings"]


def test_a_commits_author_is_told_only_if_a_member(passing):
    author = User.objects.create_user("author", "TEST@example.invalid")
    push(push(passing, BAD), GOOD)
    assert recipients() == ["dev", "dev"]
    set_role(passing.project, author, "viewer")
    push(passing, BAD)
    assert recipients() == ["TEST", "dev"]


def test_a_rebuild_does_not_mail_the_same_warning_again(passing):
    member(passing, "careful", "everything")
    push(passing, 60)
    assert "1 new warning" in Mail.objects.get().subject
    Run.objects.update(created_at=timezone.now() - timedelta(hours=25))
    plan_due_rebuilds()
    assert (passing.work().built[-1][0], Mail.objects.count()) == ("rebuild", 1)


def test_who_leaves_a_private_project_gets_no_more_of_its_mail(passing):
    set_role(passing.project, member(passing, "gone", "failures"), None)
    push(passing, BAD)
    assert recipients() == ["dev"]


def test_mail_waits_a_little_for_advice_and_then_holds_it(passing, admin_client):
    note_worker(passing.worker(), None)
    passing.commit(BAD)
    assert (passing.work(jobs=1).statuses()[-1], Mail.objects.get().due_at > timezone.now()) == ("fail", True)
    passing.work()
    mail = Mail.objects.get()
    assert (mail.due_at <= timezone.now(), "Add the bound." in mail.body, "Add the bound." in mail.html) == (
        True,
    ) * 3
    assert "__launch_bounds__(1024)" in admin_client.get(Alert.objects.get().get_absolute_url()).text


def test_a_webhook_gets_signed_events_and_one_can_be_sent_again(passing, receiver, admin_client):
    hook = add_hook(passing.project, f"{receiver.url}/in", "json")
    push(push(passing, BAD), GOOD)
    deliver_hooks()
    assert [it.json["event"] for it in receiver.requests] == ["ping", "alerts.opened", "alerts.resolved"]
    request = receiver.requests[1]
    signed = f"{request.headers['Boundwatch-Timestamp']}.".encode() + request.body
    assert (
        request.headers["Boundwatch-Signature"]
        == f"sha256={hmac.new(hook.secret.encode(), signed, hashlib.sha256).hexdigest()}"
    )
    assert request.json["data"]["groups"][0]["kernel"] == "k"
    admin_client.post(
        f"/p/project/settings/deliveries/{Delivery.objects.get(event='alerts.opened').pk}/resend/"
    )
    deliver_hooks()
    assert [it.body for it in receiver.requests[3:]] == [request.body]


def test_each_receiver_has_its_own_deliveries(passing, receiver):
    first, second = (add_hook(passing.project, f"{receiver.url}/{it}", "json").pk for it in (1, 2))
    assert due_hooks() == [first, second]
    deliver_to_hook(second)
    assert (due_hooks(), [it.path for it in receiver.requests]) == ([first], ["/2"])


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


def test_a_name_cannot_call_a_slack_channel(passing, receiver):
    add_hook(passing.project, receiver.url, "slack")
    push(passing, {"k<!channel>": BAD})
    deliver_hooks()
    message = receiver.requests[-1].json
    assert "k&lt;!channel&gt;" in message["text"]
    assert {it["text"]["type"] for it in message["blocks"] if "channel" in str(it)} == {"plain_text"}


@pytest.mark.parametrize(
    ("status", "state"), [(503, "queued"), (429, "queued"), (404, "failed"), (302, "failed")]
)
def test_a_refused_delivery_is_logged_and_a_redirect_is_not_followed(passing, receiver, status, state):
    receiver.faults.append((status, {"Location": f"{receiver.url}/elsewhere"}))
    add_hook(passing.project, receiver.url, "json")
    deliver_hooks()
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.note, len(receiver.requests)) == (state, f"It answered {status}.", 1)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_unless_the_administrator_allows_it(passing, receiver, settings, host):
    url = f"http://{host}:{receiver.port}/"
    add_hook(passing.project, receiver.url, "json")
    settings.WEBHOOK_NETWORKS = []
    with pytest.raises(ConfigError, match="private address"):
        add_hook(passing.project, url, "json")
    Hook.objects.update(url=url)  # as when a name comes to mean another address
    deliver_hooks()
    assert (receiver.requests, Delivery.objects.get().state) == ([], "failed")


def test_which_addresses_count_as_private():
    """Only their text is judged here."""
    private = [
        "10.1.2.3",
        "192.168.0.1",
        "100.64.0.1",
        "169.254.0.9",
        "0.0.0.0",
        "::1",
        "fd00::1",
        "64:ff9b::a00:1",
    ]
    assert [it for it in private if is_allowed(it)] == []
    assert is_allowed("198.41.0.4")
