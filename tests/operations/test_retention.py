import random
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from dashboard.base.retention_policy import Policy
from dashboard.fleet.presence import note_worker
from dashboard.history.storage import load_report
from dashboard.models import Alert, Blob, Change, Commit, ForgeWrite, Job, Mail, Pull, Run, Worker
from dashboard.operations.retention.logs import REMOVED_LOG
from dashboard.operations.retention.pruning import Pruned, prune
from dashboard.pipeline import job_actions
from tests.operations.driving import refusal, shell, site_in, succeed
from tests.support.figures import config_text, launch_text
from tests.support.team import BAD, GOOD, Team

TIMES = {
    Run: "created_at",
    Job: "created_at",
    Pull: "updated_at",
    Mail: "due_at",
    ForgeWrite: "due_at",
    Worker: "seen_at",
}


def let_pass(days):
    for model, field in TIMES.items():
        model.objects.update(**{field: F(field) - timedelta(days=days)})


def branch_history():
    runs = Run.objects.filter(commit__on_branch=True).order_by("pk")
    return [
        list(Commit.objects.filter(on_branch=True).order_by("pk").values()),
        [{**row, "log_id": None} for row in runs.values()],
        list(Change.objects.filter(run__in=runs).order_by("pk").values()),
        list(Alert.objects.order_by("pk").values()),
        [load_report(run.names_id, run.figures_id) for run in runs],
    ]


def shas():
    return set(Commit.objects.values_list("sha", flat=True))


def test_an_old_closed_pull_request_goes_with_all_its_heads_and_the_branch_stays_whole(green, client):
    green.commit(BAD), green.commit(GOOD)
    heads = [green.push(1, BAD)]
    heads.append(green.work().push(1, 41))
    still_open, merged = green.push(2, BAD), green.push(3, 42)
    green.work().close(1)
    green.repo.git("merge", "--ff-only", merged)
    green.close(3, "merged")
    green.work()

    let_pass(179)
    assert prune(Policy(logs=0, outbox=0)).pulls == 0
    let_pass(2)
    before, known = branch_history(), shas()
    pruned = prune(Policy())
    assert (pruned.pulls, pruned.commits, shas()) == (2, 2, known - set(heads))
    assert pruned.blobs > 0
    assert branch_history() == before
    assert [
        client.get(f"/p/project/{it}/").status_code for it in ("pulls/1", "pulls/2", f"c/{still_open}")
    ] == [404, 200, 200]
    assert (prune(Policy()), green.look().project.pulls.count()) == (Pruned(), 1)

    green.close(1, "open")
    assert green.work().pull(1).status == "pass"


def test_a_commit_stays_while_something_that_stays_leans_on_it(green):
    parent = green.push(1, 41)
    green.work().push(2, 42, start=parent)
    by_hand = green.push(3, 43)
    green.work().close(1), green.close(3)
    job_actions.rerun(green.work().project.commits.get(sha=by_hand))
    green.work()
    let_pass(200)
    known = shas()
    assert (prune(Policy()).pulls, shas()) == (2, known)

    green.close(2)
    green.work()
    let_pass(200)
    assert (prune(Policy()).commits, by_hand in shas(), parent in shas()) == (2, True, False)


def test_a_run_that_the_branch_reused_stays(green):
    config = config_text('paths = ["kernels.json"]\n' + launch_text(block=1024))
    head = green.push(1, 41, config)
    green.look().commit(41, config)
    green.work().close(1, "merged")
    green.work()
    let_pass(200)
    assert Run.objects.get(commit__on_branch=True, reused_from__isnull=False).reused_from.commit.sha == head
    before = branch_history()
    assert (prune(Policy()).commits, branch_history()) == (0, before)


def test_old_logs_go_but_for_those_still_in_view(green, client):
    old, first_bad, between, tip = (green.commit(it) for it in (41, BAD, BAD, BAD))
    head = green.push(1, 42)
    green.work()
    let_pass(91)
    assert prune(Policy(logs=0)).logs == 0
    prune(Policy())
    logs = [client.get(f"/p/project/c/{sha}/log/").content for sha in (old, between, first_bad, tip, head)]
    assert logs == [REMOVED_LOG] * 2 + [b"the log"] * 3


def test_a_blob_stays_while_a_difference_needs_it(green):
    text = random.randbytes(30_000)
    whole = Blob.store(text)
    Run.objects.update(log=(difference := Blob.store(text + b"more", like=whole)))
    prune(Policy())
    assert (Blob.objects.get(pk=difference).whole_id, Blob.load(difference)) == (whole, text + b"more")
    Run.objects.update(log=Blob.store(b"another"))
    assert (prune(Policy()).blobs, Blob.objects.filter(pk__in=[whole, difference]).count()) == (2, 0)


def test_what_is_unsent_or_still_shown_by_the_forge_stays(green):
    earlier = green.project.branch_commits().get().sha
    tip, head = green.commit(), green.push(1, {"k": BAD})
    note_worker(green.work().worker(), None)
    for state in Mail.State.values:
        green.project.mail.create(state=state)
    for key, days in (("expired", -1), ("live", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    assert ForgeWrite.objects.filter(target__startswith=earlier).exists()
    let_pass(91)
    note_worker(green.worker(worker="here"), None)
    prune(Policy())
    assert {it.target.split()[0] for it in ForgeWrite.objects.all()} == {tip, head, "#1"}
    assert [
        list(it.objects.values_list(field, flat=True))
        for it, field in ((Mail, "state"), (Session, "pk"), (Worker, "name"))
    ] == [["queued"], ["live"], ["here"]]


RACE = """
import threading
from django.db import connection, transaction
from dashboard.operations.retention.blobs import remove_orphans

Blob.store(b"unused")
Blob.store(b"found again")
removed = []
with transaction.atomic():
    digest = Blob.store(b"found again")
    sweep = threading.Thread(target=lambda removed=removed, sweep=remove_orphans: removed.append(sweep()))
    sweep.start()
    sweep.join(0.6)
    Job.objects.update(config=digest)
sweep.join()
print(Blob.load(digest).decode(), Blob.objects.count(), removed[0][1])
"""


def test_on_postgresql_a_blob_that_an_ingest_has_just_found_is_not_removed(tmp_path, repo, postgres_url):
    site = site_in(tmp_path, BOUNDWATCH_DATABASE_URL=postgres_url)
    Team(repo).commit()
    site.track(repo.path)
    assert shell(site, RACE) == "found again 1 True"
    assert succeed(site, "prune").stdout == "Removed nothing.\n"
    assert "BOUNDWATCH_KEEP_LOGS_DAYS must be" in refusal(site, "prune", BOUNDWATCH_KEEP_LOGS_DAYS="-1")
