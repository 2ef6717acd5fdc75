import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.base.environment import Smtp
from dashboard.mail.notice import message_id, one_line
from dashboard.mail.readers import unsubscribe
from dashboard.models import Mail, Project
from tests.support.background import send_mail
from tests.support.services import Inbox


@pytest.fixture
def inbox(db, settings):
    inbox = Inbox()
    settings.SMTP = Smtp("127.0.0.1", inbox.port, "", "", False, False)
    return inbox


def write(subject="Subject", notify=("dev@example.invalid",)):
    project = Project.objects.create(slug="p", notify=list(notify))
    for reader in notify or [""]:
        project.mail.create(
            recipient=reader, subject=one_line(subject), body="k<float> → fails", message_id=message_id()
        )


def retry():
    Mail.objects.update(due_at=timezone.now())
    send_mail()


def test_each_recipient_gets_the_mail_once(inbox):
    write(notify=["a@example.invalid", "b@example.invalid"])
    with inbox:
        send_mail()
        retry()
    assert [message["To"] for message in inbox.messages] == ["a@example.invalid", "b@example.invalid"]
    assert inbox.messages[0].get_content().strip() == "k<float> → fails"


def test_an_outage_only_delays_it(inbox):
    write()
    send_mail()
    assert (Mail.objects.get().state, Mail.objects.get().due_at > timezone.now()) == ("queued", True)
    with inbox:
        inbox.reply = "451 Try later"
        retry()
        inbox.reply = "250 OK"
        retry()
    assert (len(inbox.messages), Mail.objects.get().state) == (1, "sent")


def test_a_permanent_refusal_is_recorded_and_not_tried_again(inbox):
    write()
    with inbox:
        inbox.reply = "554 No thanks"
        send_mail()
        retry()
    mail = Mail.objects.get()
    assert (mail.state, mail.tries, "No thanks" in mail.note) == ("failed", 1, True)


def test_a_name_cannot_add_a_header(inbox):
    write("k\r\nBcc: other@example.invalid")
    with inbox:
        send_mail()
    assert (inbox.messages[0]["Subject"], inbox.messages[0]["Bcc"]) == ("k Bcc: other@example.invalid", None)


def test_with_no_mail_server_it_is_kept_and_shown_to_those_signed_in(db, client, admin_client):
    write()
    send_mail()
    page = admin_client.get("/mail/").text
    assert "k&lt;float&gt; → fails" in page
    assert "BOUNDWATCH_EMAIL_URL is not set" in page
    assert client.get("/mail/").status_code == 302


@pytest.mark.parametrize(("stage", "what"), [("recipient_reply", "recipient"), ("reply", "message")])
def test_mail_that_a_setting_keeps_out_waits_for_it_to_be_mended(inbox, stage, what):
    write()
    with inbox:
        setattr(inbox, stage, "554 5.7.1 Relay access denied")
        send_mail()
        note = Mail.objects.get().note
        setattr(inbox, stage, "250 OK")
        retry()
    assert len(inbox.messages) == 1
    assert note.startswith(
        f"127.0.0.1 refused the {what}: 554 5.7.1 Relay access denied. Check BOUNDWATCH_EMAIL_URL"
    )


def test_a_server_that_is_away_is_described_in_words(inbox):
    write()
    send_mail()
    assert Mail.objects.get().note == "127.0.0.1 cannot be reached: Connection refused."


def test_mail_that_was_given_up_can_be_sent_again_but_only_once(inbox, admin_client):
    write()
    address = f"/mail/{Mail.objects.get().pk}/resend/"
    with inbox:
        inbox.recipient_reply = "550 5.1.1 No such user"
        send_mail()
        assert (Mail.objects.get().state, address in admin_client.get("/mail/").text) == ("failed", True)
        inbox.recipient_reply = "250 OK"
        admin_client.post(address)
        send_mail()
        assert admin_client.post(address).status_code == 400
        retry()
    assert (len(inbox.messages), Mail.objects.get().tries) == (1, 2)


def test_mail_is_not_sent_again_to_who_has_unsubscribed_since(inbox, admin_client):
    write(notify=["a@example.invalid", "b@example.invalid"])
    Mail.objects.update(state="failed", note="It was refused.")
    unsubscribe(Project.objects.get(), "a@example.invalid")
    assert admin_client.post("/api/v1/mail/resend").json() == {"queued": 1, "left": 1}
    with inbox:
        send_mail()
    assert [message["To"] for message in inbox.messages] == ["b@example.invalid"]


@pytest.mark.parametrize(("has_account", "hint"), [(True, "gets no mail until"), (False, "gets mail again")])
def test_listing_an_address_that_has_unsubscribed_gives_a_hint(db, admin_client, has_account, hint):
    project = Project.objects.create(slug="p", is_public=True)
    if has_account:
        User.objects.create_user("dev", "dev@example.invalid")
    unsubscribe(project, "dev@example.invalid")
    given = {"notify": ["Dev@example.invalid", "other@example.invalid"]}
    (warning,) = admin_client.patch("/api/v1/projects/p/settings", given, "application/json").json()[
        "notify_warnings"
    ]
    assert (warning.startswith("Dev@example.invalid"), hint in warning) == (True, True)
    assert hint in admin_client.get("/p/p/settings/").text
