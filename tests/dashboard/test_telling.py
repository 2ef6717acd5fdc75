"""Alerts' states, and the mail and webhooks that tell of them."""

import base64
import hashlib
import hmac
import re
from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.accounts.people import set_role
from dashboard.base.environment import Smtp
from dashboard.fleet.presence import note_worker
from dashboard.hooks.addresses import is_allowed
from dashboard.hooks.events import ping
from dashboard.hooks.sending import add_hook, deliver_to_hook, due_hooks
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.mail.readers import subscribe
from dashboard.models import Alert, Delivery, Hook, Mail, Run
from dashboard.pipeline.alert_actions import act
from tests.support.background import call_webhooks, send_mail
from tests.support.figures import config_text, launch_text
from tests.support.http import Server
from tests.support.services import Inbox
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


@pytest.fixture
def inbox(settings):
    with Inbox() as server:
        settings.SMTP = Smtp("127.0.0.1", server.port, "", "", False, False)
        yield server


def news(inbox):
    """Send what is due, and return the start of each subject so far."""
    send_mail()
    return [re.match(r"\S+ (\w+( again)?)", message["Subject"])[1] for message in inbox.messages]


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


def test_the_mail_has_text_and_html_and_its_fix_is_in_the_same_thread(passing, inbox):
    push(push(passing, {"k<script>": BAD}, subject="<img src=x> é"), {"k<script>": GOOD})
    send_mail()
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


def test_a_revert_does_not_overtake_the_mail_that_waits_for_advice(passing, inbox):
    note_worker(passing.worker(), None)
    passing.commit(BAD)
    passing.work(jobs=1).commit(GOOD)
    assert news(inbox) == []
    passing.work(jobs=1)
    assert (Alert.objects.get().state, news(inbox)) == ("resolved", ["Failing", "Fixed"])


def test_mail_that_is_put_off_holds_back_later_news_of_its_alert_and_no_other(passing, inbox):
    inbox.reply = "451 Try later"
    push(passing, BAD)
    assert news(inbox) == []
    inbox.reply = "250 OK"
    Mail.objects.update(due_at=timezone.now() + timedelta(minutes=5))
    push(push(passing, GOOD), BAD)
    passing.commit({"k": BAD, "other": BAD}, config_text(launch_text("*", block=1024)))
    passing.work()
    assert (news(inbox), "other" in inbox.messages[0]["Subject"]) == (["Failing"], True)
    Mail.objects.update(due_at=timezone.now())
    assert news(inbox)[1:] == ["Failing", "Fixed", "Failing again"]


def test_resending_a_fix_sends_its_failure_first_and_a_failure_never_follows_its_fix(
    passing, inbox, admin_client
):
    inbox.reply = "554 No thanks"
    push(push(passing, BAD), GOOD)
    assert news(inbox) == []
    inbox.reply = "250 OK"
    admin_client.post(f"/mail/{Mail.objects.latest('pk').pk}/resend/")
    assert news(inbox) == ["Failing", "Fixed"]
    Mail.objects.filter(subject__contains="Failing").update(state="failed", note="It was refused.")
    assert "has had later news" in admin_client.post(f"/mail/{Mail.objects.earliest('pk').pk}/resend/").text


def test_a_relapse_is_named_in_its_mail_and_linked_with_the_earlier_alert(passing, admin_client):
    push(push(push(passing, BAD), GOOD), BAD)
    (first, second), (alarm, _, again) = Alert.objects.order_by("pk"), Mail.objects.order_by("pk")
    assert ("Failing again since" in again.subject, again.references) == (True, alarm.message_id)
    assert f"{first.fix_commit} had fixed it" in again.body
    for one, other in ((first, second), (second, first)):
        assert f'href="{other.get_absolute_url()}"' in admin_client.get(one.get_absolute_url()).text


def test_the_author_of_a_merged_commit_is_told_as_well_as_who_merged_it(passing):
    (
        member(passing, "merger", email="test@example.invalid"),
        member(passing, "ada"),
        member(passing, "bystander"),
    )
    passing.repo.git("switch", "--create", "topic")
    passing.commit(BAD)
    passing.repo.git("commit", "--amend", "--no-edit", "--author=Ada <ada@example.invalid>")
    passing.repo.git("switch", "main")
    passing.repo.git("merge", "--no-ff", "--no-edit", "topic")
    passing.work()
    assert "It merges commits by Ada." in Mail.objects.first().body
    assert recipients() == ["ada", "dev", "test"]


def test_a_webhook_hears_of_a_failure_before_its_fix_whatever_is_put_off(passing, receiver):
    hook = add_hook(passing.project, receiver.url, "json")
    call_webhooks()
    receiver.faults.append((503, {"Retry-After": 300}))
    push(push(passing, BAD), GOOD)
    ping(hook)
    call_webhooks()
    Delivery.objects.update(due_at=timezone.now())
    call_webhooks()
    events = [it.json["event"] for it in receiver.requests[2:]]
    assert events == ["ping", "alerts.opened", "alerts.resolved"]


def test_resending_a_delivery_leaves_its_record_as_it_was(passing, receiver, admin_client):
    receiver.faults.append((404, {}))
    add_hook(passing.project, receiver.url, "json")
    call_webhooks()
    admin_client.post(f"/p/project/settings/deliveries/{Delivery.objects.get().pk}/resend/")
    call_webhooks()
    log = Delivery.objects.order_by("pk").values_list("state", "note")
    assert list(log) == [("failed", "It answered 404."), ("sent", "")]
    assert len({it.headers["Boundwatch-Delivery"] for it in receiver.requests}) == 1


def test_a_webhook_with_a_bracket_in_its_password_is_listed_and_sent_to(passing, receiver, admin_client):
    add_hook(passing.project, receiver.url.replace("//", "//me:pass[word@"), "json")
    call_webhooks()
    assert (
        receiver.requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:pass[word').decode()}"
    )
    for path in ("/p/project/settings/hooks/", "/api/v1/projects/project/hooks"):
        text = admin_client.get(path).text
        assert (f"127.0.0.1:{receiver.port}" in text, "pass[word" in text) == (True, False)


def test_webhooks_of_one_host_can_be_told_apart_and_keep_their_secret_paths(passing, receiver, admin_client):
    for ending in ("1234", "5678"):
        add_hook(passing.project, f"{receiver.url}/services/hidden{ending}?key=hidden", "slack")
    page = admin_client.get("/p/project/settings/hooks/").text
    assert ("/…1234" in page, "/…5678" in page, "/hidden" in page, "key=" in page) == (
        True,
        True,
        False,
        False,
    )


def test_a_webhook_gets_signed_events_and_one_can_be_sent_again(passing, receiver, admin_client):
    hook = add_hook(passing.project, f"{receiver.url}/in", "json")
    push(push(passing, BAD), GOOD)
    call_webhooks()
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
    call_webhooks()
    assert [it.body for it in receiver.requests[3:]] == [request.body]


def test_each_receiver_has_its_own_deliveries(passing, receiver):
    first, second = (add_hook(passing.project, f"{receiver.url}/{it}", "json").pk for it in (1, 2))
    assert due_hooks() == [first, second]
    deliver_to_hook(second)
    assert (due_hooks(), [it.path for it in receiver.requests]) == ([first], ["/2"])


def test_a_name_cannot_call_a_slack_channel(passing, receiver):
    add_hook(passing.project, receiver.url, "slack")
    push(passing, {"k<!channel>": BAD})
    call_webhooks()
    message = receiver.requests[-1].json
    assert "k&lt;!channel&gt;" in message["text"]
    assert {it["text"]["type"] for it in message["blocks"] if "channel" in str(it)} == {"plain_text"}


@pytest.mark.parametrize(
    ("status", "state"), [(503, "queued"), (429, "queued"), (404, "failed"), (302, "failed")]
)
def test_a_refused_delivery_is_logged_and_a_redirect_is_not_followed(passing, receiver, status, state):
    receiver.faults.append((status, {"Location": f"{receiver.url}/elsewhere"}))
    add_hook(passing.project, receiver.url, "json")
    call_webhooks()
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
    call_webhooks()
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
