import pytest

from dashboard.models.jobs import Job
from dashboard.pipeline.ingest import ingest
from dashboard.projects.tracking import Tracking, track
from tests.support.figures import config_text, kernel, launch_text, report
from tests.support.forges import GitHub, GitLab
from tests.support.team import Team

CONFIG = config_text(launch_text(block=1024))


class History:
    """A real repository, tracked for real, whose builds' reports the test supplies."""

    def __init__(self, repo):
        self.repo, self.shas = repo, []

    def grow(self, count, subject="Commit", **options):
        for _ in range(count):
            self.shas.append(self.repo.commit({"boundwatch.toml": CONFIG}, f"{subject} {len(self.shas)}"))
        return self.track(**options)

    def track(self, **options):
        self.project, self.synced = track(Tracking(source=str(self.repo.path), **options))
        return self

    def measure(self, position, result):
        """`result` is a report, the registers of one kernel, or None for a broken build."""
        if isinstance(result, int):
            result = report(kernel(registers=result))
        job = Job.objects.get(commit__project=self.project, commit__sha=self.shas[position], state="queued")
        return ingest(job, result or report(error="The build failed."), "the log")

    def measure_all(self, results, order=None, start=0):
        for position in order or reversed(range(len(results))):
            self.measure(start + position, results[position])
        return self

    def commit(self, position):
        return self.project.commits.get(sha=self.shas[position])

    def statuses(self):
        return [commit.status for commit in self.project.branch_commits().reverse()]

    def alerts(self):
        """Each alert's kernel and state, and the positions of its first commit and of its fix."""
        return sorted(
            (
                it.subject,
                it.state,
                self.shas.index(it.first_commit.sha),
                it.fix_commit and self.shas.index(it.fix_commit.sha),
            )
            for it in self.project.alerts.all()
        )


@pytest.fixture
def history(db, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / "home"))
    return History(repo)


@pytest.fixture
def team(history):
    return Team(history.repo)


@pytest.fixture
def lab():
    with GitLab() as forge:
        yield forge


@pytest.fixture
def hub():
    with GitHub() as forge:
        yield forge


@pytest.fixture
def green(team, lab):
    """A connected project whose branch passes."""
    team.commit()
    return team.track(is_public=True).connect(lab).work()
