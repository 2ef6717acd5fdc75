"""The patches that advice and tuning have proved, and whether one still holds at a later commit."""

from functools import lru_cache
from typing import NamedTuple

from collectors.checkouts.git import git
from collectors.errors import GitError
from collectors.grouping import group_by
from dashboard.jobs.followups import ADVISABLE, advice_of, alert_advice, offer_advice, tuning_of
from dashboard.models.alerts import Alert
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit, Project


class Patch(NamedTuple):
    job: Job  # it was proved at this job's commit
    position: int  # among the job's patches
    text: str
    target: Commit  # where somebody would apply it

    @property
    def is_stale(self) -> bool:
        """Whether a file that it edits has changed since."""
        proved = self.job.commit
        try:
            return proved != self.target and _touches(proved.project, proved.sha, self.target.sha, self.text)
        except GitError:  # what cannot be checked is not promised
            return True


def patches_of(job: Job) -> list[str]:
    found = filter(None, [tuning_of(job)]) if job.task == Job.Task.TUNE else advice_of(job)
    return list(dict.fromkeys(result.patch for result in found if result.patch))


def patch_for(target: Commit, job: Job | None, text: str | None) -> Patch | None:
    return Patch(job, patches_of(job).index(text), text, target) if job and text else None


def renew_stale_patches(project: Project) -> None:
    """Have a worker prove an open alert's patch again, once its branch has changed the files that it edits."""
    live = project.alerts.filter(state__in=(Alert.State.OPEN, Alert.State.ACKNOWLEDGED), rule__in=ADVISABLE)
    rows = list(live.order_by("first_commit__depth").values_list("last_commit", "build", "pk", "subject"))
    tips = {tip.pk: tip for tip in project.tips()} if rows else {}
    for (commit_id, build), own in group_by(rows, lambda row: row[:2]).items():
        tip = tips.get(commit_id)
        # A job that somebody cancelled is not brought back.
        if tip and not tip.jobs.filter(task=Job.Task.ADVISE, build=build).exists():
            job, _ = alert_advice(project.alerts.get(pk=own[0][2]))
            _renew(job, tip, {row[3] for row in own})


def _renew(job: Job | None, tip: Commit, failing: set[str]) -> None:
    wanted = [
        advice for advice in advice_of(job) if advice.patch and (advice.key or advice.kernel) in failing
    ]
    patches = filter(None, (patch_for(tip, job, text) for text in {advice.patch for advice in wanted}))
    if any(patch.is_stale for patch in patches):
        for run in tip.runs.filter(build=wanted[0].build, is_current=True):
            offer_advice(run, [advice.rule for advice in wanted])


@lru_cache(maxsize=256)
def _touches(project: Project, proved_sha: str, target_sha: str, text: str) -> bool:
    project.mirror_with(proved_sha)
    mirror = project.mirror_with(target_sha)
    changed = git(mirror, "diff-tree", "-r", "-z", "--name-only", proved_sha, target_sha).split(b"\0")[:-1]
    counts = git(mirror, "apply", "--numstat", "-z", stdin=text.encode()).split(b"\0")[:-1]
    edited = [line.split(b"\t", 2)[-1] for line in counts]
    # A changed submodule is named by its folder.
    return any(path == name or path.startswith(name + b"/") for path in edited for name in changed)
