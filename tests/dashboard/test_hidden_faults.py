"""No sequence of changes that only hides a fault gets a plain pass, a resolved alert or word of a fix.

Each commit is built by the real compilers. BOUNDWATCH_TEST_SEEDS=0,1,2 tries more sequences.
"""

import json
import os
import random

import pytest
from msgspec.structs import replace

from collectors.check import CheckOptions, check
from collectors.facts.observed import Trace
from dashboard.mail.writing import release_held
from dashboard.models import Job, Mail
from dashboard.pipeline.ingest import ingest
from tests.collectors.launches.simulation.test_reported import prepare
from tests.collectors.test_cases import environment_for
from tests.support.figures import H100
from tests.support.hiding import CHANGES, FAILING, FaultyProject
from tests.support.marks import first_and_thorough

SEEDS = os.environ.get("BOUNDWATCH_TEST_SEEDS", "0").split(",")


def side_of(case, side, scratch):
    folder = FAILING[case]
    if folder.parent.name == "cases":
        return FaultyProject(folder / side, has_gpu=False)
    expected = json.loads((folder / "expected.json").read_text())
    prepared = prepare(case, side, scratch / side, expected.get("fails_with_args", []))
    return FaultyProject(prepared, has_gpu=expected["from_host_code"] != "fail")


def checked(repo, project, base):
    """A simulation stands in for the node's GPU."""
    options = CheckOptions(base=base, use_gpu=False, simulate=project.has_gpu, in_place=project.is_in_place)
    if project.is_in_place:
        check(repo.path, replace(options, base=None))
    result = check(repo.path, options)
    repo.git("clean", "--force", "-dx")
    return result


def as_from_a_gpu(report):
    if [it.device for it in report.simulations] != ["h100"] or not report.simulations[0].launches:
        return report
    return replace(report, gpu=H100, trace=Trace(report.simulations[0].launches), simulations=[])


def measure(history, reports, rng):
    jobs = list(Job.objects.filter(task="measure", state="queued", commit__sha__in=reports))
    for job in rng.sample(jobs, len(jobs)):
        ingest(job, as_from_a_gpu(reports[job.commit.sha]), "the log")
    release_held(history.project)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", first_and_thorough(dict.fromkeys([*list(FAILING)[::3], *FAILING]), 8))
def test_a_hidden_fault_is_never_passed_or_called_fixed(history, tmp_path, monkeypatch, case, seed):
    expected = json.loads((FAILING[case] / "expected.json").read_text())
    for name, value in environment_for({"toolchain": "nvcc"} | expected).items():
        monkeypatch.setenv(name, value)
    rng, repo = random.Random(f"{case} {seed}"), history.repo
    reports = {}
    for side in ("good", "bad"):
        (project := side_of(case, side, tmp_path)).write(repo)
        sha = repo.commit()
        reports[sha] = checked(repo, project, None).builds[0].assessment.report
    good, base = reports
    measure(history.track(notify=["team@example.invalid"]), reports, rng)
    alerts = set(history.project.alerts.values_list("pk", flat=True))
    assert alerts and Mail.objects.exists()

    changes, needs_a_run = rng.sample(CHANGES, rng.randint(2, 4)), project.has_gpu
    split = rng.randint(1, len(changes))
    for step in filter(None, (changes[:split], changes[split:])):
        print("A commit with", ", ".join(change.__name__ for change in step))
        for change in step:
            change(project)
        project.write(repo)
        if project.is_rewritten:
            repo.git("reset", "--soft", base := good)
        sha, is_last = repo.commit(), changes[-1] in step
        result = checked(repo, project, base if is_last else None)
        reports[sha] = result.builds[0].assessment.report
        if is_last or rng.random() < 0.5:
            measure(history.track(), reports, rng)
            assert history.project.branch_commits().first().status != "pending"
            assert alerts <= set(history.project.alerts.filter(state="open").values_list("pk", flat=True))
            assert not Mail.objects.filter(body__iregex=r"\b(fixed|removed|waived)\b").exists()

    is_told = result.status != "pass" or any(it.severity == "fail" for it in result.findings)
    # With no GPU, neither side shows what only a run can. The verdict then says what it left out.
    is_left_out = any("was not run" in note for note in result.builds[0].verdict.notes)
    is_left_out = is_left_out or result.tally.judged < result.tally.total or result.findings
    assert is_told or (needs_a_run and not project.has_gpu and is_left_out)
