"""Pull requests on a real Gitea, built by nvcc, and told through a real SMTP server."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.fleet.gitea import PASSWORD, REPOSITORY
from tests.deploy.files import DEPLOY
from tests.support.command import boundwatch
from tests.support.gitea import gitea
from tests.support.services import Inbox, wait_for
from tests.support.site import Site, browser_page
from tests.support.tools import need
from workers.sandbox import why_no_sandbox

BRANCH = "boundwatch/branch"


@pytest.fixture
def forge(repo, nvcc):
    with gitea() as forge:
        forge.call("POST", "/user/repos", name="kernels", private=True, default_branch="main")
        forge.call("PUT", f"{REPOSITORY}/collaborators/outsider", permission="read")
        repo.commit_case("regs-double", "good", without="run")
        repo.git("push", forge.remote(), "main")
        yield forge


def connected(tmp_path, forge, *arguments, **env):
    """With a token that has only the scopes that the manual asks for."""
    scopes = ["write:repository", "write:issue"]
    site = Site(tmp_path, **env)
    site.token = forge.call("POST", "/users/team/tokens", name="boundwatch", scopes=scopes)["sha1"]
    url = f"{forge.url}/team/kernels.git".replace("//", f"//team:{site.token}@")
    site.track(url, "--public", "--notify", "dev@example.invalid", *arguments)
    result = boundwatch(
        "connect", "kernels", "--kind=gitea", env=site.env | {"BOUNDWATCH_FORGE_TOKEN": site.token}
    )
    assert result.returncode == 0, result.stderr
    secret = re.search(r"Secret: (\S+)", result.stdout)[1]
    config = {"url": f"{site.url}/hooks/kernels/", "content_type": "json", "secret": secret}
    events = ["push", "pull_request", "pull_request_sync"]
    forge.call("POST", f"{REPOSITORY}/hooks", type="gitea", active=True, events=events, config=config)
    return site


def push(repo, remote, branch, side=None, start=None):
    if start:
        repo.git("switch", "--create", branch, start)
    sha = repo.commit_case("regs-double", side, without="run") if side else repo.commit({branch: "text"})
    repo.git("push", remote, branch)
    return sha


def comment_with(forge, number, text):
    wait_for(lambda: any(text in it["body"].replace("\\", "") for it in forge.comments(number)))
    (comment,) = forge.comments(number)
    return comment


def test_the_life_of_pull_requests_driven_by_webhooks_alone(tmp_path, repo, forge):
    need(why_no_sandbox() is None, "a working bubblewrap")
    with Inbox() as inbox:
        site = connected(tmp_path, forge, "--poll=0", BOUNDWATCH_EMAIL_URL=inbox.url)
        with site.serving(), browser_page(site) as page:
            assert forge.result(repo.git("rev-parse", "main"), BRANCH)["status"] == "success"

            # A fault turns it red, and the status leads to the cause and to a fix that was compiled.
            bad = push(repo, forge.remote(), "double", "bad", start="main")
            number = forge.open_pull("double")
            red = forge.result(bad)
            assert (forge.statuses(bad)[0]["status"], red["status"]) == ("pending", "failure")
            first = comment_with(forge, number, "__launch_bounds__(1024")
            assert all(it in first["body"] for it in ("advance_chain<double>", "h100", "main.cu"))
            page.goto(red["target_url"])
            card = page.locator(".finding").inner_text()
            assert all(it in card for it in ("h100", "launched with 1024", "__launch_bounds__(1024"))
            source = page.locator(".finding a.path").first.get_attribute("href")
            assert source.startswith(f"{forge.url}/team/kernels/src/commit/{bad}/main.cu#L")
            page.get_by_role("link", name="advance_chain<double>").first.click()
            page.wait_for_selector("#chart .scatterlayer .point")

            # A fix turns it green, in the same comment.
            fixed = push(repo, forge.remote(), "double", "good")
            assert forge.result(fixed)["status"] == "success"
            assert comment_with(forge, number, fixed[:7])["id"] == first["id"]
            assert "What fixes it" not in forge.comments(number)[0]["body"]

            # A fork waits for approval.
            forge.call("POST", f"{REPOSITORY}/forks", "outsider", name="kernels")
            forked = push(repo, forge.remote("outsider"), "gift", "bad", start="main")
            number = forge.open_pull("outsider:gift", "outsider")
            (waiting,) = wait_for(lambda: forge.statuses(forked))
            assert (waiting["status"], "approv" in waiting["description"]) == ("pending", True)
            assert site.get(f"/api/v1/projects/kernels/commits/{forked}").json()["runs"] == []
            page.goto(site.sign_in_link)
            page.goto(waiting["target_url"])
            page.get_by_role("button", name="Approve").click()
            assert forge.result(forked)["status"] == "failure"
            assert inbox.messages == []

            # Merged all the same, it is mailed once.
            merged = forge.merge(number)
            assert forge.result(merged, BRANCH)["status"] == "failure"
            mail = wait_for(lambda: inbox.messages)[0]
            assert "advance_chain<double>" in mail["Subject"]
            assert "__launch_bounds__(1024" in mail.get_body("plain").get_content()

            # A red base does not redden the next one.
            repo.git("fetch", forge.remote(), "main")
            innocent = push(repo, forge.remote(), "readme", start="FETCH_HEAD")
            number = forge.open_pull("readme")
            assert (forge.result(innocent)["status"], forge.comments(number)) == ("success", [])
    assert len(inbox.messages) == 1
    stored = [path for path in site.home.rglob("*") if path.is_file()]
    assert not [path for path in stored if site.token.encode() in path.read_bytes()]
    assert site.token not in site.output


@pytest.mark.thorough
def test_all_arrives_once_after_the_forge_and_the_mail_server_have_been_down(tmp_path, repo, forge):
    inbox = Inbox()
    site = connected(tmp_path, forge, "--poll=1", BOUNDWATCH_EMAIL_URL=inbox.url)
    proposed = push(repo, forge.remote(), "double", "bad", start="main")
    number = forge.open_pull("double")
    repo.git("switch", "main")
    repo.commit({"notes": "so that the next commit is not the pull request's"})
    landed = push(repo, forge.remote(), "main", "bad")
    with site.serving("--no-worker"):  # its webhooks were missed, so polling finds them
        wait_for(lambda: forge.statuses(proposed) and forge.statuses(landed, BRANCH))
    forge.stop()
    with site.serving():
        assert site.statuses("kernels", 4)[-1] == "fail"
        assert site.items("kernels", "pulls")[0]["status"] == "fail"
        wait_for(lambda: "Mail queued" in site.output and "ForgeWrite queued" in site.output)
        forge.start()
        with inbox:
            assert forge.result(proposed)["status"] == forge.result(landed, BRANCH)["status"] == "failure"
            comment_with(forge, number, "__launch_bounds__(1024")
            wait_for(lambda: inbox.messages)
    assert (len(inbox.messages), len(forge.comments(number))) == (1, 1)


def test_a_shallow_clone_in_existing_ci_uploads_and_gets_the_status(tmp_path, repo, forge):
    site = connected(tmp_path, forge, "--builder=ci")
    bad = push(repo, forge.remote(), "double", "bad", start="main")
    number = forge.open_pull("double")
    repo.git("clone", "--depth=1", "--branch=double", forge.remote(), clone := tmp_path / "ci")
    made = boundwatch("token", "create", "--scope=upload", "--project=kernels", "--name=ci", env=site.env)
    with site.serving("--no-worker"):
        env = {
            "BOUNDWATCH_TOKEN": made.stdout.strip(),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        env |= {"BOUNDWATCH_CI_URL": site.url, "BOUNDWATCH_CI_BASE": "main", "BOUNDWATCH_CI_INSTALL": "false"}
        command = ["bash", DEPLOY / "ci/check.sh", tmp_path]
        result = subprocess.run(command, cwd=clone, env=os.environ | env, capture_output=True, text=True)
        assert result.returncode == 1, result.stderr
        assert forge.result(bad)["status"] == "failure"
        comment_with(forge, number, "advance_chain<double>")
        assert forge.result(repo.git("rev-parse", "main"), BRANCH)["status"] == "success"


def test_signing_in_through_giteas_openid_connect_gives_an_account_with_no_role(tmp_path, forge):
    site = Site(tmp_path, BOUNDWATCH_OIDC_URL=forge.url, BOUNDWATCH_OIDC_NAME="Gitea")
    back = [f"{site.url}/sign-in/provider/return/"]
    app = forge.call(
        "POST", "/user/applications/oauth2", name="b", redirect_uris=back, confidential_client=True
    )
    site.env |= {f"BOUNDWATCH_OIDC_CLIENT_{it.upper()}": app[f"client_{it}"] for it in ("id", "secret")}
    site.track(forge.remote())
    with site.serving("--no-worker"), httpx.Client(trust_env=False, follow_redirects=True) as browser:

        def submit(page, path, **fields):
            hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))
            return browser.post(forge.url + path, data=hidden | fields)

        assert "with Gitea" in browser.get(f"{site.url}/sign-in/").text
        page = browser.get(f"{site.url}/sign-in/provider/?next=/account/")
        page = submit(page, "/user/login", user_name="outsider", password=PASSWORD)
        page = submit(page, "/login/oauth/grant", granted="true")
        assert (str(page.url), "outsider" in page.text) == (f"{site.url}/account/", True)
        assert browser.get(f"{site.url}/p/kernels/").status_code == 404
        assert boundwatch("user", "outsider", "--viewer=kernels", env=site.env).returncode == 0
        assert browser.get(f"{site.url}/p/kernels/").status_code == 200
        assert browser.get(page.history[-1].url).status_code == 403  # its code is good once
