from datetime import timedelta

from django.utils import timezone

from dashboard.fleet.presence import note_worker
from dashboard.history.storage import report_of
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.models import Alert, Job, Run
from dashboard.pipeline import claims
from dashboard.pipeline.ingest import ingest
from tests.support.figures import config_text, kernel, report
from tests.support.team import BAD, CONFIG


def taken(team, **fields):
    claim = claims.claim(team.worker(**fields))
    return claim and claim.build


def test_a_job_waits_for_a_worker_with_its_image_and_new_enough_for_its_toolkit(team):
    builds = ('name = "a"\nimage = "old"', 'name = "b"\ncuda = "12.9"', 'name = "c"')
    team.commit(config="".join(map(config_text, builds)))
    team.track().look()
    assert [taken(team), taken(team)] == ["c", None]
    assert [taken(team, config_format=3), taken(team, config_format=3)] == ["b", None]
    assert taken(team, config_format=3, images=["old"]) == "a"


def test_an_older_worker_builds_a_worked_out_config_only_where_no_newer_one_could(team):
    team.commit(config=config_text('architectures = ["sm_90"]'))
    team.track().look()
    note_worker(team.worker(worker="new", config_format=3), None)
    assert taken(team) is None
    note_worker(team.worker(worker="new", config_format=3, queues=["other"]), None)
    assert taken(team) == "default"


def test_a_config_in_a_subfolder_is_the_commits_own(team):
    team.repo.commit({"gpu/boundwatch.toml": CONFIG, "Makefile": "k:\n\tnvcc k.cu"})
    team.track().look()
    config = claims.claim(team.worker(config_format=3)).config
    assert ('folder = "gpu"' in config, "block = 1024" in config) == (True, True)


def test_a_partial_build_resolves_no_alert(team):
    team.commit(BAD)
    team.track().work()
    team.commit()
    team.look()
    job = Job.objects.get(pk=claims.claim(team.worker()).job)
    ingest(job, report(kernel("other"), error="The link failed."), "")
    assert (team.statuses()[-1], Alert.objects.get().state) == ("error", "open")


def test_a_scheduled_rebuild_starts_clean_and_reports_a_difference(team):
    sha = team.commit()
    team.track().work()
    Run.objects.update(created_at=timezone.now() - timedelta(hours=25))
    plan_due_rebuilds()
    claim, team.extra_registers = claims.claim(team.worker()), 2
    run = ingest(Job.objects.get(pk=claim.job), team.report(sha), "")
    assert claim.is_clean
    assert "in 1 kernel, such as k. The compilers are the same" in report_of(run).notes[0]


def test_advice_is_not_taken_back_for_a_job_that_its_worker_cannot_build(team):
    note_worker(team.worker(), None)
    team.commit(BAD)
    team.track().work(jobs=1)
    advice = claims.claim(team.worker())
    team.commit(config=config_text('image = "old"'))
    team.look()
    Job.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    claims.preempt_advice()
    assert (advice.task, Job.objects.get(pk=advice.job).state) == ("advise", "running")


def test_the_paths_of_a_config_in_a_subfolder_are_those_beside_it(team):
    team.repo.commit(
        {"gpu/boundwatch.toml": config_text('paths = ["src"]'), "gpu/src/k.cu": "", "src/k.cu": ""}
    )
    team.track().look()
    assert '"gpu/src"' in claims.claim(team.worker(config_format=3)).config
