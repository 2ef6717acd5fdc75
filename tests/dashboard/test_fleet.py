import io
import tarfile
from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from collectors.report import Gpu, Tool
from dashboard.accounts.tokens import create_token, revoke
from dashboard.fleet.presence import note_worker, why_it_waits
from dashboard.jobs.followups import ask_for_tuning, offer_advice
from dashboard.models import Job, Run
from dashboard.pipeline import claims, job_actions
from dashboard.pipeline.pull_lifecycle import approve
from tests.support.figures import H100, config_text, launch_text
from tests.support.repository import Repository
from tests.support.team import BAD, CONFIG, Team
from workers.protocol import ATTEMPT_HEADER

WITH_PATHS = config_text('paths = ["kernels.json", "*.toml"]\n' + launch_text(block=1024))


def post(client, secret, path, body=b"", **headers):
    return client.post(
        f"/api/v1/worker/{path}",
        body,
        "application/json",
        headers={"Authorization": f"Bearer {secret}", **headers},
    )


def test_a_node_joins_with_its_token_shows_its_log_and_is_shut_out_once_that_is_revoked(
    team, client, admin_client
):
    sha = team.commit()
    token, secret = create_token("node", "worker")
    team.track()
    assert "No worker serves the queue “default”" in admin_client.get("/workers/").text
    claim = post(client, secret, "claim", msgspec.json.encode(team.worker())).json()
    beat = (f"jobs/{claim['job']}/heartbeat", b'{"log_tail": "nvcc is at work"}')
    assert post(client, secret, *beat, **{ATTEMPT_HEADER: "another's"}).status_code == 409
    assert post(client, secret, *beat, **{ATTEMPT_HEADER: claim["attempt"]}).status_code == 204
    assert all(part in admin_client.get("/workers/").text for part in ("Busy", "nvcc 13.0", sha[:7]))
    assert "nvcc is at work" in admin_client.get(f"/p/project/c/{sha}/").text
    assert (
        client.get("/api/v1/projects/project", headers={"Authorization": f"Bearer {secret}"}).status_code
        == 404
    )
    revoke(token)
    assert post(client, secret, *beat, **{ATTEMPT_HEADER: claim["attempt"]}).status_code == 401


def test_a_newer_worker_is_told_why_not_and_an_older_one_gets_only_what_it_can_do(team, client, settings):
    old, _ = team.commit(), team.commit(config=WITH_PATHS)
    team.track()
    response = post(client, settings.WORKER_TOKEN, "claim", msgspec.json.encode(team.worker(protocol=99)))
    assert (response.status_code, "Upgrade the site first" in response.text) == (426, True)
    assert team.work(protocol=1).built == [("measure", old)]


def test_projects_take_turns(team, tmp_path):
    other = Team(Repository(tmp_path / "other"))
    for one in (team, other):
        for _ in range(3):
            one.commit()
        one.track()
    assert [claims.claim(team.worker()).project for _ in range(6)] == ["project", "other"] * 3


def test_a_commit_that_changes_none_of_the_paths_reuses_its_bases_result(team, client):
    team.commit(config=WITH_PATHS, README="1")
    team.commit(config=WITH_PATHS, README="2")
    team.track(is_public=True).work()
    docs = team.commit(config=WITH_PATHS, README="3")
    assert (team.look().statuses(), len(team.built)) == (["pass"] * 3, 1)
    assert "It was not built" in client.get(f"/p/project/c/{docs}/").text
    team.commit(BAD, WITH_PATHS)
    assert (team.work().statuses()[-1], len(team.built)) == ("fail", 2)
    job_actions.rerun(team.project.commits.get(sha=docs))
    assert team.work().built[-1] == ("measure", docs)


def test_a_path_that_matches_nothing_reuses_nothing(team):
    for registers in (40, BAD):
        team.commit(registers, WITH_PATHS.replace("kernels.json", "kernel.json"))
    assert (team.track().work().statuses(), Run.objects.exclude(reused_from=None).count()) == (
        ["pass", "fail"],
        0,
    )


def test_a_fork_cannot_declare_paths_to_go_unbuilt(green):
    sha = green.push(1, BAD, config_text('paths = ["*.toml"]\n' + launch_text(block=1024)), is_fork=True)
    approve(green.look().pull(), sha, "maintainer")
    assert (green.work().pull().status, green.built[-1]) == ("fail", ("measure", sha))


@pytest.mark.parametrize("is_fork", [False, True])
def test_a_member_may_add_a_submodule_and_a_fork_may_not(green, tmp_path, client, settings, is_fork):
    private = Repository(tmp_path / "private")
    private.commit({"secret.txt": "for members"})
    green.repo.git("submodule", "add", private.path, "private")
    sha = green.push(1, config=CONFIG, is_fork=is_fork)
    approve(green.look().pull(), sha, "maintainer")
    claim = claims.claim(green.worker())
    headers = {"Authorization": f"Bearer {settings.WORKER_TOKEN}", ATTEMPT_HEADER: claim.attempt}
    response = client.get(f"/api/v1/worker/jobs/{claim.job}/source", headers=headers)
    if is_fork:
        assert (response.status_code, "A fork may not add" in response.text) == (422, True)
    else:
        with tarfile.open(fileobj=io.BytesIO(response.getvalue())) as snapshot:
            assert snapshot.getnames()[-1].endswith("/private")


def test_advice_makes_way_for_a_build_that_a_status_waits_for(team):
    note_worker(team.worker(), None)
    team.commit(BAD)
    team.track().work(jobs=1)
    assert claims.claim(team.worker()).task == "advise"
    sha = team.commit()
    team.look()
    Job.objects.update(created_at=timezone.now() - timedelta(seconds=10))
    claims.preempt_advice()
    assert [claims.claim(team.worker()).task, claims.claim(team.worker()).task] == ["measure", "advise"]
    assert Job.objects.get(commit__sha=sha).faults == 0


def test_only_a_worker_with_an_nvidia_gpu_tunes(team):
    team.commit(config=CONFIG.replace("devices", 'run = "./app"\ndevices'))
    team.track().work()
    job, amd = ask_for_tuning(Run.objects.get(), "k"), team.worker(gpus=[Gpu("MI300X", "gfx942", 304, 1, "")])
    assert (claims.claim(amd), "has an NVIDIA GPU" in why_it_waits(job, [amd])) == (None, True)
    assert claims.claim(team.worker(gpus=[H100])).task == "tune"


def test_advice_is_offered_for_what_a_worker_can_see_in_one_commit(team):
    team.commit()
    note_worker(team.track().work().worker(), None)
    assert not offer_advice(Run.objects.get(), ["max-block-fell", "occupancy", "no-image"])
    assert offer_advice(Run.objects.get(), ["budget"])


def test_a_job_waits_for_certain_compilers_only_while_their_node_is_fit_and_says_so(team):
    own, other = team.worker(), team.worker(worker="other", tools=[Tool("nvcc", "12.9", "")])
    note_worker(own, None)
    team.commit(BAD)
    team.track().work(jobs=1)
    reason = why_it_waits(Job.objects.get(task="advise"), [own, other])
    assert (reason.endswith("(nvcc 13.0), so it waits for its turn on node."), claims.claim(other)) == (
        True,
        None,
    )
    note_worker(team.worker(trouble="the disk is full"), None)
    claims.forget_absent_tools()
    assert claims.claim(other).task == "advise"
