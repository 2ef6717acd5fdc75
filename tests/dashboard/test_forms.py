"""A form changes what its user changed, says what happened, and can be sent twice."""

import re
import subprocess
from html import unescape

import pytest
from django.contrib.auth.models import User
from django.test import Client

from collectors.upload.message import BuildReport, CiUpload, CommitReports
from dashboard.accounts.tokens import create_token
from dashboard.models import Job, Project, Token
from dashboard.pages.sign_in import sign_in_link
from tests.support.figures import kernel, report
from tests.support.tabs import Tab, signed_in
from tests.support.team import BAD, CONFIG, GOOD
from workers.protocol import pack

P, SETTINGS, REPOSITORY = "/p/project/", "/p/project/settings/", "/p/project/settings/repository/"
PASSWORD = "correct horse battery"


@pytest.fixture
def root(team, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return signed_in()


@pytest.fixture
def measured(team):
    team.sha = team.commit()
    return team.track(is_public=True).work()


def queued():
    return Job.objects.filter(state="queued", task="measure").count()


def test_an_older_tab_does_not_make_a_private_project_public_again(measured, root):
    older = Tab(root, SETTINGS)
    Tab(root, SETTINGS).press("Save", is_public=False)
    answer = older.press("Save", whole_push="7")
    assert Project.objects.values_list("is_public", "whole_push").get() == (False, 7)
    assert "Somebody changed “Anybody may read it”" in answer.message


def test_a_refused_form_does_not_bring_old_values_back_either(measured, root):
    older = Tab(root, SETTINGS)
    Tab(root, SETTINGS).press("Save", is_public=False)
    refused = older.press("Save", notify="nobody")
    refused.press("Save", notify="team@example.invalid")
    assert Project.objects.values_list("is_public", "notify").get() == (False, ["team@example.invalid"])


def test_two_changes_of_one_field_are_shown_before_one_replaces_the_other(measured, root):
    older = Tab(root, SETTINGS)
    Tab(root, SETTINGS).press("Save", whole_push="3")
    refused = older.press("Save", whole_push="7", poll_seconds="5")
    assert (refused.status, "changed this to “3”" in refused.text) == (409, True)
    assert Project.objects.values_list("whole_push", "poll_seconds").get() == (3, 60)
    refused.press("Save")
    assert Project.objects.values_list("whole_push", "poll_seconds").get() == (7, 5)


def test_an_older_tab_does_not_promote_or_enable_a_person_again(root):
    User.objects.create_user("vera", is_superuser=True)
    older = Tab(root, "/people/?name=vera")
    Tab(root, "/people/?name=vera").press("Save", is_administrator=False, is_active=False)
    older.press("Save", email="vera@example.invalid")
    vera = User.objects.get(username="vera")
    assert (vera.is_superuser, vera.is_active, vera.email) == (False, False, "vera@example.invalid")


def test_track_keeps_what_was_saved_during_its_fetch(measured, monkeypatch):
    note_fetch = Project.note_fetch
    monkeypatch.setattr(
        Project, "note_fetch", lambda own: (Project.objects.update(is_public=False), note_fetch(own))
    )
    measured.track(poll_seconds=5)
    assert Project.objects.values_list("is_public", "poll_seconds").get() == (False, 5)


@pytest.mark.parametrize(("button", "typed"), [("Backfill", {}), ("Measure", {"ref": "main"})])
def test_a_cancelled_commit_can_be_queued_again(team, root, button, typed):
    sha = team.commit()
    team.track()
    Tab(root, f"{P}c/{sha}/").press("Cancel")
    assert queued() == 0
    answer = Tab(root, f"{P}history/").press(button, **typed)
    assert (queued(), answer.message[:7], team.work().statuses()) == (1, "1 build", ["pass"])


def test_track_queues_a_cancelled_commit_that_it_is_asked_for(team, root):
    sha = team.commit()
    team.track()
    Tab(root, f"{P}c/{sha}/").press("Cancel")
    assert team.track(commits=[sha]).work().statuses() == ["pass"]


def test_a_mistyped_branch_is_refused_when_a_repository_is_added(team, root):
    team.commit()
    answer = Tab(root, "/new/").press("Add it", source=str(team.repo.path), branch="mian")
    assert 'has no branch "mian". Did you mean "main"?' in answer.text
    assert not Project.objects.exists()


def test_a_moved_repository_is_not_shown_as_passed_and_its_url_can_be_edited(measured, root):
    old, new = measured.repo.path, measured.repo.path.with_name("moved")
    measured.repo.path = old.rename(new)
    measured.look()
    assert [word in Tab(root, "/").text for word in ("Passed", "Cannot fetch")] == [False, True]
    assert ">stale<" in root.get(f"{P}badge.svg").text
    measured.commit(BAD)
    form = Tab(root, P).follow("change its URL")
    assert form.press("Test and save", url=f"{new}-not").status == 400
    assert form.press("Test and save", url=str(new), branch="mian").status == 400
    assert Project.objects.get().url == str(old)
    form.press("Test and save", url=str(new))
    assert (measured.work().statuses(), Project.objects.get().fetch_error) == (["pass", "fail"], "")


def test_credentials_can_be_replaced_and_deleted_and_go_to_no_other_host(measured, root, monkeypatch):
    urls = [f"https://{place}.git" for place in ("a.invalid/one", "a.invalid/two", "b.invalid/two")]
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(urls)))
    for number, url in enumerate(urls):  # git finds each of them in the test's own folder
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", f"url.{measured.repo.path}.insteadOf")
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", url)
    steps = [
        ({"url": urls[0].replace("//", "//ada:first@")}, "ada:first"),
        ({"credentials": "ada:second"}, "ada:second"),
        ({"url": urls[1]}, "ada:second"),
        ({"url": urls[2]}, ""),
        ({"credentials": "ada:third"}, "ada:third"),
        ({"forgets_credentials": True}, ""),
    ]
    for typed, stored in steps:
        form = Tab(root, REPOSITORY)
        assert form.status == 200
        answer = form.press("Test and save", **typed)
        assert (answer.claims_success, Project.objects.get().credentials) == (True, stored)
        assert "ada:" not in answer.html


def test_a_commits_own_config_is_to_be_mended_by_a_commit(team, root):
    team.commit(config="[[build]]\ncomand = 1")
    team.track()
    overview = Tab(root, P).text
    assert ("by a commit" in overview, "can be kept in the settings" in overview) == (True, False)
    assert "No commit uses it" in Tab(root, SETTINGS).press("Save", config=CONFIG).message


def test_the_uploads_page_gives_a_command_that_passes_the_kept_config(team, root, tmp_path):
    sha = team.repo.commit({"k.cu": ""})
    (tmp_path / "kept.toml").write_text(f"# CONFIG\n# $HOME `id`\n{CONFIG}")
    team.track(config=tmp_path / "kept.toml")
    secret = create_token("ci", "upload", project=team.project)[1]

    def upload(config):
        body = pack(CiUpload(CommitReports(sha, config, [BuildReport(report(kernel()))])))
        return Client().post(
            "/api/v1/uploads", body, "application/zstd", headers={"Authorization": f"Bearer {secret}"}
        )

    assert f"{P}settings/uploads/" in upload('[[build]]\ncommand = "nvcc k.cu"').json()["detail"]

    command = unescape(
        re.search(r"<pre[^>]*>(.*?)</pre>", Tab(root, f"{SETTINGS}uploads/").html, re.DOTALL)[1]
    )
    shell = f'boundwatch() {{ [ "$4" = --config ] && cat "$5"; }}\n{command}'
    passed = subprocess.check_output(
        ["sh", "-c", shell], text=True, env={"TMPDIR": tmp_path, "PATH": "/usr/bin:/bin"}
    )
    assert ("$HOME `id`" in passed, upload(passed).json()["status"]) == (True, "pass")


def test_adding_twice_gives_one_project_and_leads_to_it(team, root):
    team.commit()
    form, other = Tab(root, "/new/"), Tab(root, "/new/")
    answers = [tab.press("Add it", source=str(team.repo.path)) for tab in (form, form, other)]
    assert ([answer.path for answer in answers], Project.objects.count()) == ([P] * 3, 1)
    assert [answer.claims_success for answer in answers] == [True, False, False]


def test_reloading_a_new_tokens_page_makes_no_second_token(root):
    form = Tab(root, "/account/")
    first, again = (form.press("Make a token", name="laptop").find('id="secret">(.*?)<') for _ in range(2))
    assert (first == again, Token.objects.count()) == (True, 1)
    assert Client().get("/api/v1/workers", headers={"Authorization": f"Bearer {first[0]}"}).status_code == 200
    assert Tab(root, "/account/").press("Make a token", name="laptop").find('id="secret">(.*?)<') != first


def test_a_form_that_is_sent_twice_is_acted_on_once(team, root):
    for _ in range(4):
        team.commit()
    team.track(last=1).work()
    form = Tab(root, f"{P}history/")
    form.press("Backfill", count="1")
    again = form.press("Backfill", count="1")
    assert (queued(), again.message) == (1, "That form was sent before, and did this: 1 build queued.")
    again.press("Backfill", count="1")
    assert queued() == 2


def test_a_stale_form_gets_a_page_of_ours_and_signing_in_goes_on(root):
    User.objects.create_user("vera", password=PASSWORD)
    form = Tab(Client(enforce_csrf_checks=True), "/sign-in/?next=/account/")
    form.client.cookies.clear()
    again = form.press("Sign in", username="vera", password=PASSWORD)
    assert (again.status, "out of date" in again.text) == (403, True)
    assert again.press("Sign in", password=PASSWORD).path == "/account/"
    assert "That form is out of date" in root.post("/tokens/", {"name": "x"}).text


def test_a_rerun_that_queues_nothing_claims_no_success(team, root):
    sha = team.commit(config="[[build]]\ncomand = 1")
    team.track()
    answer = Tab(root, f"{P}c/{sha}/").press("Rerun")
    assert (answer.claims_success, answer.message[:19]) == (False, "Nothing was queued.")


def test_cancelling_what_has_ended_claims_no_success(team, root):
    sha = team.commit()
    team.track()
    older = Tab(root, f"{P}c/{sha}/")
    team.work()
    answer = older.press("Cancel")
    assert (answer.claims_success, answer.message) == (False, "It has no job left to cancel.")


def test_acting_on_an_alert_that_a_commit_has_fixed_claims_no_success(measured, root):
    measured.commit(BAD)
    older = Tab(root, measured.work().project.alerts.get().get_absolute_url())
    measured.commit(GOOD)
    measured.work()
    answer = older.press("Acknowledge")
    assert (answer.claims_success, answer.message) == (False, "No alert changed: a commit has ended it.")


def test_saving_nothing_and_giving_a_role_twice_claim_no_success(measured, root):
    User.objects.create_user("vera")
    roles = [Tab(root, f"{SETTINGS}members/").press("Save", username="vera", role="viewer") for _ in range(2)]
    answers = [*roles, Tab(root, SETTINGS).press("Save")]
    assert [answer.claims_success for answer in answers] == [True, False, False]


def test_giving_up_ones_own_rights_is_reported_as_done(root):
    User.objects.create_user("vera", is_superuser=True)
    answer = Tab(root, "/people/?name=root").press("Save", is_administrator=False)
    assert (answer.status, "Nothing was changed" in answer.text) == (200, False)
    assert "no longer an administrator" in answer.message


def test_a_disabled_accounts_sessions_and_links_do_not_come_back(root):

    vera = signed_in("vera", is_superuser=False)
    link = sign_in_link(User.objects.get(username="vera"))
    for is_active in (False, True):
        Tab(root, "/people/?name=vera").press("Save", is_active=is_active)
    assert Tab(vera, "/account/").path.startswith("/sign-in/")
    assert Client().get(link).status_code == 403


def test_an_administrator_revokes_another_persons_token(root):
    create_token("her laptop", "read", User.objects.create_user("vera"))
    people = Tab(root, "/people/")
    assert "her laptop vera read" in people.text
    assert (people.press("Revoke").path, Token.objects.filter(revoked_at=None).count()) == ("/people/", 0)


def test_an_administrator_makes_a_sign_in_link(root):
    User.objects.create_user("ada")
    people = Tab(root, "/people/")
    assert "Sign-in link" in people.text
    (link,) = people.press("Sign-in link").find('id="link">(.*?)<')
    (ada := Client()).get(link)
    assert Tab(ada, "/account/").find("<h1>(.*?)<") == ["ada"]


@pytest.mark.parametrize(("name", "spelling"), [("Vera", "vera"), ("émile", "Émile")])
def test_a_name_in_another_case_is_the_same_person(root, name, spelling):
    Tab(root, "/people/").press("Save", username=name, password=PASSWORD)
    assert f'an account "{name}" already' in Tab(root, "/people/").press("Save", username=spelling).text
    form = Tab(Client(), "/sign-in/?next=/account/")
    assert form.press("Sign in", username=spelling, password=PASSWORD).find("<h1>(.*?)<") == [name]


def test_a_stopped_worker_is_not_shown_as_idle(root, settings):
    def hello(**said):
        headers = {"Authorization": f"Bearer {settings.WORKER_TOKEN}"}
        body = {"worker": "node", "queues": ["default"], "protocol": 2, **said}
        assert (
            Client().post("/api/v1/worker/hello", body, "application/json", headers=headers).status_code
            == 204
        )
        return Tab(root, "/workers/").find(r'<span class="status \w+">(.*?)<')

    assert [hello(), hello(has_stopped=True), hello()] == [["Idle"], ["Stopped"], ["Idle"]]
