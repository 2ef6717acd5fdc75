"""The patch on a page applies, and is proved again when it goes stale."""

import difflib
import subprocess

import pytest
from django.test import Client

from dashboard.fleet.presence import note_worker
from dashboard.models import Job, Worker
from tests.support.tabs import Tab, signed_in
from tests.support.team import BAD, GOOD

SOURCE = "// One\n// Two\n__global__ void k() {}\n"


@pytest.fixture
def failing(team, request):
    """Its worker writes a patch for the source of the commit that it is given."""

    def advice(job):
        show = ["git", "-C", team.repo.path, "show", f"{job.commit.sha}:k.cu"]
        before = subprocess.check_output(show).decode().splitlines(keepends=True)
        after = [line.replace("void k", "void __launch_bounds__(1024) k") for line in before]
        patch = "".join(difflib.unified_diff(before, after, "a/k.cu", "b/k.cu"))
        return [type(team).advice(team, job)[0] | {"patch": patch}]

    team.advice, team.source = advice, SOURCE.replace("\n", getattr(request, "param", "\r\n"))
    note_worker(team.worker(), None)
    team.commit(GOOD)
    team.fault = team.commit(BAD, **{"k.cu": team.source})
    team.alert = team.track(is_public=True).work().project.alerts.get().get_absolute_url()
    return team


def applies(team, tab):
    assert "Download the patch" in tab.text
    download = Client().get(tab.link("Download the patch"))
    assert download["Content-Disposition"].endswith('.patch"')
    return (
        subprocess.run(["git", "apply", "--check"], input=download.content, cwd=team.repo.path).returncode
        == 0
    )


@pytest.mark.parametrize("failing", ["\n", "\r\n"], ids=["LF", "CRLF"], indirect=True)
def test_the_patch_is_a_file_that_applies(failing):
    assert applies(failing, Tab(Client(), failing.alert))


def test_a_stale_patch_is_proved_again_for_the_tip(failing):
    failing.commit(BAD, **{"notes.txt": ""})
    assert "the files that it edits are the same" in Tab(Client(), failing.work().alert).text
    assert Job.objects.filter(task="advise").count() == 1
    tip = failing.commit(BAD, **{"k.cu": failing.source.replace("Two", "Three")})
    failing.work()
    for path in (failing.alert, f"/p/project/c/{failing.fault}/"):
        tab = Tab(Client(), path)
        assert (f"A rebuild of {tip[:7]} has proved" in tab.text, applies(failing, tab)) == (True, True)


def test_a_stale_patch_says_so_and_can_be_renewed_by_hand(failing):
    Worker.objects.all().delete()
    failing.commit(BAD, **{"k.cu": failing.source.replace("Two", "Three")})
    tab = Tab(signed_in(), failing.work().alert)
    assert ("out of date" in tab.text, "has proved" in tab.text) == (True, False)
    tab.press("Prove it again")
    assert applies(failing, Tab(Client(), failing.work().alert))
